"""The longest stall of the photo editor's GUI thread, from an empty cache.

    xvfb-run python benchmarks/host/photo_editor_stalls.py

It needs the extra `samples`. A timer ticks every millisecond, and a stall is the time between two
ticks, which includes Qt's painting.
"""

from __future__ import annotations

import itertools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PySide6 import QtCore, QtWidgets

from jocl import CLContext, CLPlatform

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
DRAG_SECONDS = 3


def watch(title: str, is_over: Callable[[], bool]) -> None:
    loop, ticks = QtCore.QEventLoop(), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if is_over():
            loop.quit()

    timer = QtCore.QTimer(interval=1, timerType=QtCore.Qt.TimerType.PreciseTimer, timeout=tick)
    timer.start()
    loop.exec()
    timer.stop()
    longest = max(later - earlier for earlier, later in itertools.pairwise(ticks))
    print(f"{title:22}{ticks[-1] - ticks[0]:6.2f} s, longest stall {longest * 1e3:5.1f} ms")


def main(folder: Path) -> None:
    os.environ["JOCL_CACHE_DIR"] = str(folder / "cache")
    sys.path.insert(0, str(SAMPLES))
    from photo_editor import PhotoEditor

    source = Path(shutil.copy(SAMPLES / "kernels" / "photo.cl", folder))
    application = QtWidgets.QApplication([])
    with CLContext.create(CLPlatform.find_device("jocl")) as context:
        window, steps, exports = PhotoEditor(context, None, source), itertools.count(), []
        window.exported.connect(lambda: exports.append(True))
        window.show()
        application.processEvents()
        watch("building", window.button.isEnabled)

        slider = window.sliders["Exposure"]
        dragger = QtCore.QTimer(interval=8, timeout=lambda: slider.setValue(next(steps) % 100))
        dragger.start()
        end = time.perf_counter() + DRAG_SECONDS
        watch("dragging", lambda: time.perf_counter() > end)

        before = window.kernels
        source.write_text(source.read_text().replace("0.5f", "0.51f"))
        watch("dragging and reloading", lambda: window.kernels is not before)

        window.export(folder / "edited.jpg")
        watch("dragging and exporting", lambda: bool(exports))
        dragger.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
