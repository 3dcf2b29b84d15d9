"""What kernels print."""

import struct

import pytest
from device_support import Device

import jocl
from jocl.backend.cpu.runtime import printf


def word(value):
    if isinstance(value, float):
        return struct.unpack("=Q", struct.pack("=d", value))[0]
    return value % 2**64


@pytest.mark.parametrize(
    ("template", "values", "expected"),
    [
        ("%d %i %u", [2**32 - 5, 7, 2**32 - 5], "-5 7 4294967291"),
        ("%hhd %hu %ld %lu", [200, 65537, -1, -1], "-56 1 -1 18446744073709551615"),
        ("[%5d][%-5d][%05d][%+d][% d]", [42, 42, -42, 42, 42], "[   42][42   ][-0042][+42][ 42]"),
        ("[%.4d][%08.3d][%.0d]", [42, 42, 0], "[0042][     042][]"),
        ("%x %#X %#x %#o %#06x", [255, 255, 0, 8, 255], "ff 0XFF 0 010 0x00ff"),
        ("%f %.2f %08.2f %#.0f", [1.5, 2.675, -1.5, 3.0], "1.500000 2.67 -0001.50 3."),
        ("%e %G %g %.f", [1234.5, 1e-10, 100000.0, 2.5], "1.234500e+03 1E-10 100000 2"),
        (
            "%f %F %05f %f",
            [float("inf"), float("nan"), -float("inf"), -0.0],
            "inf NAN  -inf -0.000000",
        ),
        (
            "%a %.1a %A %a %.0a",
            [1.5, 1.97, 255.0, 0.0, 1.5],
            "0x1.8p+0 0x2.0p+0 0X1.FEP+7 0x0p+0 0x2p+0",
        ),
        ("%v4hld|%#v2hhx", [1, 2, 2**32 - 3, 4, 250, 251], "1,2,-3,4|0xfa,0xfb"),
        ("%5.1v2hlf", [1.0, 2.5], "  1.0,  2.5"),
        ("%c%3c 100%% %*d", [104, 105, -3, 1], "h  i 100% 1  "),
        ("%d %d", [1], "%d %d"),
        ("%y %s", [0], "%y (null)"),
    ],
)
def test_formats_are_those_of_c(template, values, expected):
    assert printf.format_record(template, list(map(word, values)), ()) == expected


@pytest.fixture(scope="module")
def device():
    made = Device()
    with made.context:
        yield made


@pytest.fixture(scope="module")
def program(device):
    return device.build(r"""
    kernel void greet(float x) {
        if (get_global_id(0) == 1) printf("%s, %.3s: %v3hld %g\n", "héllo", "world", (int3)(1, -2, 3), x);
    }
    kernel void choose(int n) { printf(n == 1 ? "%d item\n" : "%d items\n", n); printf(""); }
    kernel void count() { printf("%d\n", (int)get_global_id(0)); }
    """)  # noqa: E501


def test_strings_vectors_and_floats(device, program, capsys):
    device.run(program, "greet", 4, 0.5)
    assert capsys.readouterr().out == "héllo, wor: 1,-2,3 0.5\n"


def test_a_format_chosen_at_run_time(device, program, capsys):
    for count in (1, 2):
        device.run(program, "choose", 1, count)
    assert capsys.readouterr().out == "1 item\n2 items\n"


def test_every_work_item_is_heard(device, program, capsys):
    device.run(program, "count", 5000)
    assert sorted(map(int, capsys.readouterr().out.split())) == list(range(5000))


def test_too_much_output_is_cut_with_a_warning(device, program, capsys, monkeypatch):
    monkeypatch.setattr(printf, "BUFFER_BYTES", 1000)
    with pytest.warns(jocl.CLWarning, match="printf in kernel 'count'"):
        device.run(program, "count", 5000)
    assert 0 < len(capsys.readouterr().out.split()) <= 1000 // 24
