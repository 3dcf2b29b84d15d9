"""Tuned code moves a read past a write to the same buffer only if the two cannot meet."""

from random import Random

import numpy as np
import pytest
from device_support import Device, upload

ITEMS, OWN = 64, 96
PICKS = np.random.default_rng(2).integers(0, 4, ITEMS * 40, np.int32)
FRAME = """typedef struct { int a, b, list[4]; } Record;
kernel void k(global int *all, global int *alias, global const int *picks, int passes) {
    int i = get_global_id(0), u = picks[i], w = picks[i + 1], sum = 0;
    global int *own = all + 96 * i;
    global Record *records = (global Record *)all + 16 * i;
    BEFORE
    for (int n = 0; n < PASSES; n++) {
        int v = picks[64 * n + i];
        INSIDE
    }
    AFTER
    own[95] = sum;
}"""


def place(random, family, indices):
    index, other = random.choice(indices), random.choice(indices)
    if family == "records":
        field = random.choice(["a", "b", "list[1]", f"list[{other} & 3]"])
        return f"records[{index}].{field}"
    if family == "strides":
        return f"all[96 * i + {random.choice([2, 3, 4, 4, 8])} * ({index}) + {random.randrange(4)}]"
    return random.choice(
        [f"own[({index} & 3) + {random.randrange(9)}]", f"alias[96 * i + {index}]", "own[4]",
         f"((global short *)own)[4 * ({index}) + {random.randrange(4)}]"]
    )  # fmt: skip


def statements(random, family, indices, fixed):
    lines = []
    for _ in range(random.randint(1, 3)):
        to = place(random, family, random.choice([fixed, fixed, indices]))
        x, y = (place(random, family, indices) for _ in range(2))
        guard = random.choice(["", "", f"if ({y} & 1) "])
        lines.append(f"{guard}{to} += ({x} ^ sum) & 63; sum = (3 * sum + {x} + {to}) & 1023;")
    return "\n".join(lines)


def results(monkeypatch, tuning, source):
    monkeypatch.setenv("JOCL_TUNE", tuning)
    device, found = Device(), []
    with device.context:
        program = device.build(source)
        for is_aliased in False, True:
            own, other = (upload(device, np.arange(ITEMS * OWN, dtype=np.int32)) for _ in range(2))
            alias = own if is_aliased else other
            device.run(program, "k", ITEMS, own, alias, upload(device, PICKS), 37)
            found += [device.read(each).tolist() for each in (own, other)]
    return found


def make_source(seed):
    random, family = Random(seed), ("records", "strides", "mixed")[seed % 3]
    outside = ["u", "w", "1"]
    source = FRAME.replace("PASSES", random.choice(["2", "passes", "9 * u"]))
    for name in "BEFORE", "AFTER":
        source = source.replace(name, statements(random, family, outside, ["u"]))
    return source.replace("INSIDE", statements(random, family, [*outside, "v", "n % 4"], ["u"]))


@pytest.mark.parametrize("seed", range(6))
def test_each_item_sees_its_own_writes(monkeypatch, seed):
    source = make_source(seed)
    assert results(monkeypatch, "now:0", source) == results(monkeypatch, "off", source), source


def test_an_index_that_wraps_around_may_meet_another_field(monkeypatch):
    source = """kernel void k(global int *all, global int *_, global const int *picks, int passes) {
        global int *own = all + 96 * get_global_id(0);
        uint third = 0xAAAAAAABu + (picks[0] >> 8), zero = picks[1] >> 8;
        for (int n = 0; n < passes; n++) own[3 * zero + 1] += own[3 * third] & 7;
    }"""
    assert results(monkeypatch, "now:0", source) == results(monkeypatch, "off", source)
