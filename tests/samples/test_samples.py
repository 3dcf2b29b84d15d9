"""Runs every sample as a program, on every backend, with no screen."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

HERE = Path(__file__).parent
SAMPLES = HERE.parent.parent / "samples"

# A sample's options, and what it prints once its own check has passed.
SELF_CHECKING = {
    "hello_jocl": ("", "All 1,048,576 sums match"),
    "asyncio_builds": ("", "integrates to 3.14159"),
    "compile_and_link": ("", "matches NumPy's"),
    "bitonic_sort": ("--count 5000", "The order matches"),
    "pyopencl_arrays": ("--points 10000", "in the circle matches"),
    "queue_pool": ("", "within 2% of the known one"),
    "bandwidth": ("--megabytes 1", "Every byte came back"),
    "dask_cluster": ("--limit 600000", "There are 49,098 primes"),
}


@pytest.fixture(autouse=True)
def headless(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words, status=0):
    command = [sys.executable, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=250)
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert "CLWarning" not in result.stderr
    return result.stdout + result.stderr


def run_sample(name, device, *options, status=0):
    return run(SAMPLES / f"{name}.py", "--device", device.name, *options, status=status)


def run_session(monkeypatch, name, *words):
    monkeypatch.setenv("PYTHONPATH", str(SAMPLES), prepend=os.pathsep)
    assert run(HERE / name, *words).startswith("done\n")


def test_the_table_lists_every_sample():
    table = (SAMPLES / "README.md").read_text("utf-8")
    assert [path.name for path in SAMPLES.glob("*.py") if f"({path.name})" not in table] == []


@pytest.mark.parametrize("name", SELF_CHECKING)
def test_self_checking_sample(name, device, monkeypatch):
    if name == "dask_cluster":
        pytest.importorskip("distributed")
        # Dask logs a traceback of its own when a worker closes in the middle of a heartbeat.
        monkeypatch.setenv("DASK_LOGGING__DISTRIBUTED", "critical")
    options, verdict = SELF_CHECKING[name]
    assert verdict in run_sample(name, device, *options.split())


def test_an_unknown_device_lists_the_real_ones():
    assert "jocl CPU" in run(SAMPLES / "bandwidth.py", "--device", "abacus", status=2)


def test_build_callbacks(device):
    output = run_sample("build_callbacks", device)
    assert "[jocl-callbacks] build '-DTYPO': BUILD_ERROR" in output
    assert "[jocl-callbacks]   line 6, error" in output
    assert "[jocl-callbacks] context error: build failed" in output
    assert "[jocl-callbacks] build '': BUILD_SUCCESS" in output
    if device.platform.backend == "llvmlite":
        assert "caught: line 8, work-item (7,), 'result'" in output


def test_image_filter_matches_numpy(device):
    pixels = np.random.default_rng(1).integers(256, size=(13, 21, 4), dtype=np.uint8)
    Image.fromarray(pixels).save("in put.png")
    run_sample("image_filter", device, "in put.png", "out.png", "--blur", 1, "--gamma", 2)

    weights = np.exp(-0.5 * np.arange(-3, 4) ** 2)
    alpha = pixels[..., 3:] / 255
    weighted = np.dstack([pixels[..., :3] / 255 * alpha, alpha])
    padded = np.pad(weighted, [(3, 3), (3, 3), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (7, 7), axis=(0, 1))
    blurred = windows @ weights @ weights / weights.sum() ** 2
    expected = np.dstack([np.sqrt(blurred[..., :3] / blurred[..., 3:]), blurred[..., 3:]])
    np.testing.assert_allclose(np.asarray(Image.open("out.png")), 255 * expected, atol=0.7)


def test_image_filter_takes_16_bit_grey_and_refuses_text():
    Image.fromarray(np.full((4, 4), 0x4040, np.uint16)).save("grey.png")
    run(SAMPLES / "image_filter.py", "grey.png", "--blur", 0, "--gamma", 1)
    assert Image.open("filtered.png").getpixel((1, 1)) == (0x40, 0x40, 0x40, 0xFF)
    Path("text.png").write_text("not a picture")
    assert "text.png" in run(SAMPLES / "image_filter.py", "text.png", status=1)


def test_live_editor_draws_its_aurora(device, need_qt, monkeypatch):
    need_qt()
    monkeypatch.setenv("PYTHONPATH", str(SAMPLES), prepend=os.pathsep)
    patient = "import live_editor as e; e.FRAME_LIMIT_MS = e.DRIVER_FRAME_LIMIT_MS = 200_000"
    run("-c", f"{patient}; exit(e.main())", "--device", device.name, "--screenshot", "window.png")
    picture = np.asarray(Image.open("window.png").convert("RGB"))[100:, -400:].astype(int)
    assert np.mean(picture[..., 1] > picture[..., 0] + 40) > 0.05  # it is green


def test_live_editor_survives_its_user(device, monkeypatch, need_qt):
    need_qt()
    run_session(monkeypatch, "editor_session.py", device.name)


def test_photo_editor_follows_its_sliders_and_its_file_and_exports(device, monkeypatch, need_qt):
    need_qt()
    run_session(monkeypatch, "photo_session.py", device.name)


def test_animated_mesh_moves_turns_and_pauses(device, monkeypatch, need_qt, opengl):
    need_qt()
    monkeypatch.delenv("QT_QPA_PLATFORM")
    run_session(monkeypatch, "mesh_session.py", device.name)


def test_mandelbrot_explorer_draws_the_set(device, display):
    run_sample("mandelbrot_explorer", device, "--screenshot", "set.png")
    is_inside = np.asarray(Image.open("set.png").convert("RGB")).sum(axis=2) == 0
    assert is_inside.sum() / 230**2 == pytest.approx(1.5066, rel=0.03)  # the set's known area


def test_mandelbrot_explorer_zooms_and_moves(device, display, monkeypatch):
    run_session(monkeypatch, "explorer_session.py", device.name)
