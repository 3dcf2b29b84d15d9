"""Draws each workload's speed against the faster peer: chart.py OUT.svg JSON..."""

from __future__ import annotations

import json
import math
import statistics
import sys
from pathlib import Path

ROW, LEFT, OCTAVE, TOP = 20, 190, 80, 40
GAIN, LOSS, INK, RULE = "#2f7ec7", "#d1603d", "#333333", "#dddddd"


def ratios(path: Path) -> dict[str, float]:
    record = json.loads(path.read_text())
    found = {}
    for name, row in record["workloads"].items():
        times = {
            driver: statistics.median(result["samples"]["run"]) for driver, result in row.items()
        }
        ours = times.pop(record["subject"])
        found[name] = min(times.values()) / ours
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{INK}">{words}</text>'


def draw(groups: list[dict[str, float]]) -> str:
    octaves = math.ceil(math.log2(max(max(group.values()) for group in groups)))
    width = LEFT + OCTAVE * octaves + 60
    height = TOP + ROW * (sum(map(len, groups)) + len(groups))
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    shapes.append(
        text(width / 2, 16, "jocl's speed against the faster of PoCL and Intel", "middle")
    )
    for octave in range(octaves + 1):
        x = LEFT + OCTAVE * octave
        shapes.append(f'<path d="M{x} {TOP}V{height - ROW}" stroke="{RULE if octave else INK}"/>')
        shapes.append(text(x, TOP - 6, f"{2**octave}x", "middle"))
    y = TOP
    for group in groups:
        for name, ratio in group.items():
            end = LEFT + OCTAVE * math.log2(ratio)
            colour = GAIN if ratio >= 1 else LOSS
            shapes.append(
                f'<path d="M{LEFT} {y + 10}H{end:.0f}" stroke="{colour}" stroke-width="13"/>'
            )
            shapes.append(text(LEFT - 60, y + 14, name, "end"))
            shapes.append(text(max(end, LEFT) + 5, y + 14, f"{ratio:.1f}", "start"))
            y += ROW
        y += ROW
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(draw([ratios(Path(name)) for name in sys.argv[2:]]))
