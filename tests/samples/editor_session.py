"""Uses the live editor as a person would. A program, because Qt takes over its process."""

import sys
import warnings

import live_editor
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from support import all_devices, find_device

from jocl import CLWarning

PATIENCE_MS = 90_000
SHADER = """kernel void shade(global uchar4 *pixels, float time) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    %s
}"""


def wait_for(*signals):
    """The index of the first signal that comes."""
    loop = QEventLoop()
    slots = [lambda *_, code=code: loop.exit(code) for code in range(len(signals))]
    for signal, slot in zip(signals, slots, strict=True):
        signal.connect(slot)
    QTimer.singleShot(PATIENCE_MS, loop, lambda: loop.exit(-1))
    code = loop.exec()
    for signal, slot in zip(signals, slots, strict=True):
        signal.disconnect(slot)
    assert code >= 0, "timed out"
    return code


def replace_statement(statement):
    cursor = window.source.textCursor()
    cursor.setPosition(window.source.document().findBlockByNumber(2).position())
    cursor.select(cursor.SelectionType.LineUnderCursor)
    window.source.setTextCursor(cursor)
    QTest.keyClicks(window.source, statement)


def outcome():
    """The first message, or None if the kernel was accepted."""
    is_rejected = wait_for(window.renderer.accepted, window.renderer.rejected)
    while window.renderer._request.source != window.source.toPlainText():  # an earlier text's
        is_rejected = wait_for(window.renderer.accepted, window.renderer.rejected)
    return window.diagnostics[0] if is_rejected else None


def hurry_an_endless_frame():
    shader = window.renderer.drawing
    if shader and "while" in shader.request.source:
        window.renderer._watchdog.start(0)


def next_colour():
    wait_for(window.renderer.drawn)
    return window.picture.image.pixelColor(5, 5).getRgb()[:3]


warnings.simplefilter("error", CLWarning)
application = QApplication([])
device = find_device(sys.argv[1])
# On a busy machine even a good frame can take longer than the editor allows.
live_editor.FRAME_LIMIT_MS = live_editor.DRIVER_FRAME_LIMIT_MS = PATIENCE_MS
window = live_editor.EditorWindow(SHADER % "pixels[i] = (uchar4)(1, 2, 3, 255);", device)
hurry = QTimer(interval=50, timeout=hurry_an_endless_frame)
hurry.start()
drawn_on = []
window.renderer.drawn.connect(lambda image, seconds, device: drawn_on.append(device))
window.resize(500, 250)
window.show()
assert outcome() is None
assert next_colour() == (1, 2, 3)

for statement, line, words in [
    ("pixels[i] = colour;", 3, "undeclared identifier 'colour'"),
    ("pixels[i + 100000000] = 0;", 3, "out-of-bounds write"),
    ("pixels[i] = pixels[i + 100000000];", 3, "out-of-bounds read"),
    ("while (true) pixels[i].x++;", 0, "endless loop"),
]:
    replace_statement(statement)
    message = outcome()
    assert message and message.line == line and words in message.message, message
    assert words in window.messages.item(0).text()
    marked = {each.cursor.blockNumber() + 1 for each in window.source.extraSelections()[1:]}
    assert marked == {line} - {0}
    assert next_colour() == (1, 2, 3)

replace_statement("pixels[i] = (uchar4)(4, 5, 6, 255);")
assert outcome() is None
assert next_colour() == (4, 5, 6)
assert set(drawn_on) == {device}

window.chooser.setCurrentIndex(all_devices().index(window.renderer.built_in))
replace_statement("pixels[i] = (uchar4)(7, 8, 9, 255);")
assert outcome() is None
assert next_colour() == (7, 8, 9)
assert drawn_on[-1] is window.renderer.built_in

# Closes in mid-build.
window.renderer.show(live_editor.Request(SHADER % "pixels[i].x = tan(time);", (16, 16), device))
application.processEvents()
window.close()
application.processEvents()

# Closes from the slot that shows a frame, and in a pause in the typing. Qt prints what a timer's
# slot raises, which fails the test.
window = live_editor.EditorWindow(SHADER % "pixels[i] = 0;", device)
window.renderer.drawn.connect(lambda *_: (replace_statement("pixels[i] = 1;"), window.close()))
window.show()
wait_for(window.renderer.drawn)
for timer in window.findChildren(QTimer):
    if timer.isActive():
        timer.timeout.emit()
assert window.renderer.drawing is None
print("done")
