"""A live kernel editor: OpenCL C on the left, its animation on the right. Needs the extra `qt`.

Builds and frames run in the background, and QtDispatcher brings their callbacks to the GUI thread.
A new kernel replaces the picture only after it has drawn a frame on the built-in device, which
checks bounds and can stop an endless loop. So a driver, which can do neither, gets no kernel that
has failed there.
"""

import os
import re
import signal
import sys
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from support import KERNELS, all_devices, make_parser, missing_extra

from jocl import (
    CLBuffer,
    CLCancelledException,
    CLCommandQueue,
    CLContext,
    CLDevice,
    CLEventList,
    CLException,
    CLFrame,
    CLFrameLoop,
    CLKernel,
    CLPlatform,
    CLProgram,
    CLWarning,
    Diagnostic,
    QtDispatcher,
)

try:
    from PySide6 import QtCore, QtGui, QtWidgets
    from support import editor_widgets as widgets
except ImportError as error:
    sys.exit(missing_extra(error, "qt"))

FILE_NAME = "shader.cl"
ENTRY_POINT = "kernel void shade(global uchar4 *pixels, float time)"
TYPING_PAUSE_MS = 200
FRAME_INTERVAL_MS = 16
FRAME_LIMIT_MS = 2000
DRIVER_FRAME_LIMIT_MS = 10_000  # a driver may go on compiling during the first frame


@dataclass(eq=False)
class Request:
    """What the user wants to see."""

    source: str
    size: tuple[int, int]
    device: CLDevice


@dataclass(eq=False)
class Shader:
    """A request, built for one device."""

    request: Request
    queue: CLCommandQueue
    kernel: CLKernel
    pixels: CLBuffer
    diagnostics: list[Diagnostic]


class Renderer(QtCore.QObject):
    """Turns requests into frames, one at a time. Every method runs on the GUI thread."""

    drawn = QtCore.Signal(QtGui.QImage, float, object)  # and the kernel's seconds, and its device
    accepted = QtCore.Signal(object)  # with the diagnostics, as is the next
    rejected = QtCore.Signal(object)

    def __init__(self, parent: QtCore.QObject) -> None:
        super().__init__(parent)
        self.built_in = CLPlatform.list_platforms(backend="llvmlite")[0].list_devices()[0]
        self.drawing: Shader | None = None
        self._dispatcher = QtDispatcher(self)
        self._opener = ThreadPoolExecutor(1)  # a GPU's context can take a second to make
        self._queues: dict[CLDevice, Future[CLCommandQueue]] = {}
        self._frames: dict[CLCommandQueue, CLFrameLoop] = {}
        self._lost: set[CLDevice] = set()
        self._request: Request | None = None
        self._program: CLProgram | None = None
        self._candidate: Shader | None = None
        self._last_good: Shader | None = None
        self._start = time.monotonic()
        self._pace = QtCore.QTimer(self, singleShot=True, timeout=self._draw)
        self._watchdog = QtCore.QTimer(self, singleShot=True, timeout=self._give_up)

    def show(self, request: Request) -> None:
        """Drops whatever is still being done for the request before."""
        self._request, self._candidate = request, None
        if self._program is not None:
            self._program.release()  # cancels its build; kernels made from it live on
        self._prepare(request, self.built_in)

    def close(self) -> None:
        self._dispatcher.shutdown()  # so no later request is built
        self._candidate = self._last_good = None  # a slot may close while its frame is ending
        self._pace.stop()
        self._watchdog.stop()
        for opening in self._queues.values():
            opening.add_done_callback(release_context)

    @property
    def is_driver_busy(self) -> bool:
        device = self.drawing.queue.device if self.drawing else self.built_in
        return bool(self._lost) or device is not self.built_in

    def _prepare(self, request: Request, device: CLDevice) -> None:
        if device in self._lost:
            self.rejected.emit([problem(f"{device.name} is still stuck; choose another device")])
            return
        if device not in self._queues:
            self._queues[device] = self._opener.submit(self._open, device)
        self._queues[device].add_done_callback(
            partial(self._dispatcher.submit, self._build, request)
        )

    def _open(self, device: CLDevice) -> CLCommandQueue:
        """The one method that runs on another thread."""
        context = CLContext.create(device, dispatcher=self._dispatcher)
        queue = context.create_command_queue(device, CLCommandQueue.Mode.PROFILING_MODE)
        self._frames[queue] = CLFrameLoop(queue, self._enqueue, partial(self._on_drawn, device))
        return queue

    def _build(self, request: Request, opening: Future[CLCommandQueue]) -> None:
        if request is not self._request:
            return
        try:
            queue = opening.result()
            self._program = queue.context.create_program([(FILE_NAME, request.source)])
            self._program.build(callback=partial(self._on_built, request, queue))
        except CLException as error:
            self.rejected.emit([problem(error.message)])

    def _on_built(self, request: Request, queue: CLCommandQueue, program: CLProgram) -> None:
        if request is not self._request:
            return
        if not program.is_executable:
            self.rejected.emit(program.diagnostics)
            return
        try:
            width, height = request.size
            pixels = queue.context.create_buffer((height, width, 4), dtype=np.uint8)
            kernel = program.create_kernel("shade").set_args(pixels, 0.0)
        except (CLException, CLWarning) as error:
            hint = Diagnostic("", 0, 0, "note", f"the editor launches {ENTRY_POINT}")
            self.rejected.emit([problem(error.args[0]), hint])
            return
        self._candidate = Shader(request, queue, kernel, pixels, program.diagnostics)
        if self.drawing and self.drawing is not self._last_good and self._can_cancel():
            self.drawing.queue.cancel()  # a stale candidate, and perhaps an endless one
        self._draw()

    def _draw(self) -> None:
        shader = self._candidate or self._last_good
        if shader is None or self.drawing:
            return
        self.drawing = shader
        self._pace.start(FRAME_INTERVAL_MS)
        self._watchdog.start(FRAME_LIMIT_MS if self._can_cancel() else DRIVER_FRAME_LIMIT_MS)
        self._frames[shader.queue].request(shader)

    def _enqueue(self, queue: CLCommandQueue, shader: Shader) -> CLEventList:
        events = CLEventList()
        shader.kernel.set_arg(1, time.monotonic() - self._start)
        queue.put_nd_range_kernel(shader.kernel, shader.request.size, events=events)
        queue.put_read_buffer(shader.pixels, blocking=False)
        return events

    def _on_drawn(self, device: CLDevice, frame: CLFrame) -> None:
        shader = self.drawing
        if shader is None or device in self._lost:  # a driver that was given up has come back
            self._lost.discard(device)
            return
        if frame.exception:
            endless = f"stopped after {FRAME_LIMIT_MS / 1000:g} s on one frame: an endless loop?"
            is_stopped = isinstance(frame.exception, CLCancelledException)
            self._end_frame(shader, endless if is_stopped else frame.exception.args[0])
            return

        if shader is self._candidate:
            self._candidate = None
            if device is shader.request.device:
                self._last_good = shader
                self.accepted.emit(shader.diagnostics)
            else:
                self._prepare(shader.request, shader.request.device)
        if shader is self._last_good:
            image = QtGui.QImage(
                shader.pixels.array, *shader.request.size, QtGui.QImage.Format_RGBX8888
            )
            self.drawn.emit(image.copy(), frame.result[0].duration, device)
        self._end_frame(shader)

    def _end_frame(self, shader: Shader, failure: str | None = None) -> None:
        self.drawing = None
        self._watchdog.stop()
        if failure is not None:
            if shader is self._candidate:
                self._candidate = None
            if shader is self._last_good:
                self._last_good = None  # its latest frame stays up
            if shader.request is self._request:
                self.rejected.emit([problem(failure), *shader.diagnostics])
        if not self._pace.isActive():
            self._pace.start(0)

    def _can_cancel(self) -> bool:
        return self.drawing is not None and self.drawing.queue.device is self.built_in

    def _give_up(self) -> None:
        assert self.drawing
        queue = self.drawing.queue
        if self._can_cancel():
            queue.cancel()
        else:
            self._lost.add(queue.device)
            if self._last_good and self._last_good.queue is queue:
                self._last_good = None
            self._end_frame(self.drawing, f"{queue.device.name} is stuck, and cannot be stopped")


def release_context(opening: Future[CLCommandQueue]) -> None:
    if opening.exception() is None:
        opening.result().context.release(cancel=True, wait=False)


def problem(text: str) -> Diagnostic:
    """An error at run time, in the form of a compiler's. A fault's text starts with its place."""
    if match := re.match(r"(.*?):(\d+):(\d+): (?:kernel '\w+': )?(.*)", text):
        return Diagnostic(match[1], int(match[2]), int(match[3]), "error", match[4])
    return Diagnostic("", 0, 0, "error", text)


class EditorWindow(QtWidgets.QWidget):
    def __init__(self, source: str, device: CLDevice) -> None:
        super().__init__(windowTitle="jocl live editor", styleSheet=widgets.STYLE)
        self.source = widgets.SourceView(source)
        self.messages = QtWidgets.QListWidget(wordWrap=True)
        self.picture = widgets.Picture()
        self.status, self.frame_time = QtWidgets.QLabel(), QtWidgets.QLabel()
        self.devices = all_devices()
        self.chooser = QtWidgets.QComboBox(focusPolicy=QtCore.Qt.FocusPolicy.NoFocus)
        self.chooser.setView(QtWidgets.QListView())  # one that heeds the style sheet
        self.chooser.addItems([device.name for device in self.devices])
        self.chooser.setCurrentIndex(self.devices.index(device))
        self._lay_out()

        self.diagnostics: list[Diagnostic] = []
        self._kernel_seconds: list[float] = []
        self._counted_since = time.monotonic()
        self.renderer = Renderer(self)
        self.renderer.drawn.connect(self._show_frame)
        self.renderer.accepted.connect(self._show_running)
        self.renderer.rejected.connect(self._show_rejected)

        pause = QtCore.QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS, timeout=self._submit)
        for changed in (
            self.source.textChanged,
            self.picture.resized,
            self.chooser.currentIndexChanged,
        ):
            changed.connect(lambda *_: pause.start())
        self.messages.itemClicked.connect(
            lambda item: self.source.go_to(self.diagnostics[self.messages.row(item)])
        )
        QtGui.QShortcut(QtGui.QKeySequence.StandardKey.Save, self, self._save)
        QtGui.QShortcut(QtGui.QKeySequence("Ctrl+Q"), self, self.close)

    def _lay_out(self) -> None:
        bar = QtWidgets.QHBoxLayout(spacing=16)
        bar.setContentsMargins(14, 8, 10, 8)
        bar.addWidget(self.status, stretch=1)
        bar.addWidget(self.frame_time)
        bar.addWidget(self.chooser)
        left = QtWidgets.QSplitter(QtCore.Qt.Orientation.Vertical, handleWidth=1)
        left.addWidget(self.source)
        left.addWidget(self.messages)
        left.setStretchFactor(0, 1)
        left.setSizes([600, 76])
        halves = QtWidgets.QSplitter(handleWidth=2, childrenCollapsible=False)
        halves.addWidget(left)
        halves.addWidget(self.picture)
        halves.setSizes([700, 580])
        column = QtWidgets.QVBoxLayout(self, spacing=0)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(bar)
        column.addWidget(halves, stretch=1)
        self.resize(1280, 720)

    def _submit(self) -> None:
        # Round up, so that the device can choose a good size for its work-groups.
        width, height = (side + -side % 16 for side in self.picture.size().toTuple())
        device = self.devices[self.chooser.currentIndex()]
        self._set_status(widgets.AMBER, "Building…")
        self.renderer.show(Request(self.source.toPlainText(), (width, height), device))

    def _save(self) -> None:
        name, _ = QtWidgets.QFileDialog.getSaveFileName(self, "Save the kernel", FILE_NAME)
        try:
            if name:
                Path(name).write_text(self.source.toPlainText(), "utf-8")
        except OSError as error:
            QtWidgets.QMessageBox.warning(self, "Not saved", str(error))

    def _set_status(self, colour: str, text: str) -> None:
        self.status.setText(f'<font color="{colour}">●</font>&nbsp; {text}')

    def _show_running(self, diagnostics: list[Diagnostic]) -> None:
        self._set_status(widgets.GREEN, "Running")
        self._show_diagnostics(diagnostics)

    def _show_rejected(self, diagnostics: list[Diagnostic]) -> None:
        kept = "" if self.picture.image.isNull() else ", so the last good picture stays"
        self._set_status(widgets.RED, f"Failed{kept}")
        self._show_diagnostics(diagnostics)

    def _show_diagnostics(self, diagnostics: list[Diagnostic]) -> None:
        self.diagnostics = [  # a line of an included file is not one of the editor's
            each if each.file in (FILE_NAME, "") else replace(each, line=0, message=str(each))
            for each in diagnostics
        ]
        self.source.mark(self.diagnostics)
        self.messages.clear()
        for each in self.diagnostics:
            place = f"Line {each.line}:  " if each.line else ""
            item = QtWidgets.QListWidgetItem(place + each.message, self.messages)
            item.setForeground(QtGui.QColor(widgets.SEVERITY_COLOURS[each.severity]))
        if not diagnostics:
            QtWidgets.QListWidgetItem("No problems", self.messages).setFlags(QtCore.Qt.NoItemFlags)

    def _show_frame(self, image: QtGui.QImage, seconds: float, device: CLDevice) -> None:
        self.picture.show_image(image)
        self._kernel_seconds.append(seconds)
        elapsed = time.monotonic() - self._counted_since
        if elapsed > 0.5:
            is_chosen = device is self.devices[self.chooser.currentIndex()]
            self.frame_time.setText(
                f"{image.width()} \N{MULTIPLICATION SIGN} {image.height()}   ·   "
                f"{1e3 * np.mean(self._kernel_seconds):.1f} ms a frame   ·   "
                f"{len(self._kernel_seconds) / elapsed:.0f} fps"
                + ("" if is_chosen else f"   ·   still on {device.name}")
            )
            self._kernel_seconds, self._counted_since = [], time.monotonic()

    def closeEvent(self, event: QtGui.QCloseEvent) -> None:
        self.renderer.close()


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=KERNELS / "aurora.cl",
        help=f"a source that has `{ENTRY_POINT}`",
    )
    parser.add_argument("--screenshot", metavar="PNG", help="save the first result, and exit")
    options = parser.parse_args()
    try:
        source = options.file.read_text("utf-8-sig", "replace")
    except OSError as error:
        parser.error(str(error))

    warnings.simplefilter("error", CLWarning)  # a read out of bounds can crash a driver too
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop is deaf to KeyboardInterrupt
    application = QtWidgets.QApplication(sys.argv[:1])
    application.setStyle("Fusion")
    window = EditorWindow(source, options.device)

    def save_and_exit(status: int) -> None:
        application.sendPostedEvents()  # lays out the labels that have just changed
        is_saved = window.grab().save(options.screenshot, "PNG")
        window.close()
        application.exit(status if is_saved else 1)

    if options.screenshot:
        window.renderer.drawn.connect(lambda *_: save_and_exit(0))
        window.renderer.rejected.connect(lambda *_: save_and_exit(1))
    window.show()
    status = application.exec()
    if window.renderer.is_driver_busy:
        os._exit(status)  # some drivers wait for their kernels at exit, endless or not
    return status


if __name__ == "__main__":
    sys.exit(main())
