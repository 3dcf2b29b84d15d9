"""The live editor's widgets and colours: a source view and a picture. No OpenCL runs here."""

import re
from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QImage,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from jocl import Diagnostic

PAPER, PANEL, RULE, INK, FAINT = "#12151d", "#191d28", "#2a3040", "#d3d9e8", "#667089"
GREEN, AMBER, RED, BLUE, VIOLET = "#5fe0a0", "#f0c674", "#ff6b7f", "#7ab7ff", "#c79bff"
SEVERITY_COLOURS = {"error": RED, "warning": AMBER, "note": BLUE}

STYLE = f"""
QWidget {{ background: {PANEL}; color: {INK}; selection-background-color: #31436b; }}
QPlainTextEdit {{ background: {PAPER}; border: none; }}
QListWidget {{ border: none; padding: 6px; outline: none; }}
QListWidget::item {{ padding: 2px; }}
QListWidget::item:disabled {{ color: {FAINT}; background: none; }}
QListWidget::item:selected, QListWidget::item:hover {{ background: {RULE}; }}
QComboBox {{ background: {RULE}; border: none; border-radius: 4px; padding: 5px 12px; }}
QComboBox {{ combobox-popup: 0; }}
QComboBox QAbstractItemView {{ border: 1px solid {FAINT}; outline: none; }}
QComboBox QAbstractItemView::item {{ padding: 6px 10px; }}
QComboBox QAbstractItemView::item:selected {{ background: #31436b; }}
QSplitter::handle {{ background: {RULE}; }}
QScrollBar {{ background: {PAPER}; border: none; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {RULE}; border-radius: 4px; min-width: 30px; min-height: 30px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page, QAbstractScrollArea::corner {{ background: {PAPER}; }}
"""

_KEYWORDS = (
    "break case const constant continue default do else enum false for global goto if inline "
    "kernel local private restrict return sizeof static struct switch true typedef union "
    "volatile while"
)
_TOKEN_COLOURS = {  # the first that matches wins
    r"//.*|/\*.*?(?:\*/|$)": FAINT,
    r'"(?:\\.|[^"\\])*"?': GREEN,
    r"^\s*#\s*\w+": AMBER,
    rf"\b(?:__)?(?:{'|'.join(_KEYWORDS.split())})\b": VIOLET,
    r"\b(?:(?:u?(?:char|short|int|long)|half|float|double)\d*|bool|void|unsigned|\w+_t)\b": GREEN,
    r"\.?\b\d(?:[eE][-+]|[\w.])*": "#ffa97a",
    r"\b\w+(?=\s*\()": BLUE,
}
_TOKEN = re.compile("|".join(f"({pattern})" for pattern in _TOKEN_COLOURS))
_INDENT = "    "


def _tinted(colour: str, alpha: int) -> QColor:
    tint = QColor(colour)
    tint.setAlpha(alpha)
    return tint


def _qt_length(text: str) -> int:
    """Qt counts UTF-16 units, so an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class _Highlighter(QSyntaxHighlighter):
    """A block's state is 1 if it ends inside a comment."""

    def highlightBlock(self, text: str) -> None:
        opener = "/* " if self.previousBlockState() == 1 else ""
        text = opener + text
        colours = list(_TOKEN_COLOURS.values())
        self.setCurrentBlockState(0)
        for match in _TOKEN.finditer(text):
            start, end = (max(_qt_length(text[:at]) - len(opener), 0) for at in match.span())
            self.setFormat(start, end - start, QColor(colours[(match.lastindex or 1) - 1]))
            if match[0].startswith("/*") and not match[0][2:].endswith("*/"):
                self.setCurrentBlockState(1)


class _Gutter(QWidget):
    def __init__(self, view: "SourceView") -> None:
        super().__init__(view)
        self._view = view

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._view.paint_gutter(painter, self.rect())


class SourceView(QPlainTextEdit):
    """OpenCL C with colours, line numbers, and each message beside the line that it is about."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setStyleHint(QFont.StyleHint.Monospace)
        font.setPixelSize(13)
        self.setFont(font)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance(_INDENT))
        self.setViewportMargins(self.fontMetrics().horizontalAdvance("0") * 7, 0, 0, 0)
        self._highlighter = _Highlighter(self.document())
        self._highlighter.rehighlight()  # now, as later it would count as an edit
        self._gutter = _Gutter(self)
        self._marks: list[tuple[QTextCursor, Diagnostic]] = []  # a cursor follows the edits
        self.updateRequest.connect(lambda: self._gutter.update())
        self.cursorPositionChanged.connect(self._decorate)
        self._decorate()

    def mark(self, diagnostics: Sequence[Diagnostic]) -> None:
        placed = [each for each in diagnostics if each.line]
        self._marks = [(self._word_at(each), each) for each in placed]
        self._decorate()

    def go_to(self, diagnostic: Diagnostic) -> None:
        if diagnostic.line:
            cursor = self._word_at(diagnostic)
            cursor.setPosition(cursor.selectionStart())
            self.setTextCursor(cursor)
            self.centerCursor()
        self.setFocus()

    def _word_at(self, diagnostic: Diagnostic) -> QTextCursor:
        block = self.document().findBlockByNumber(min(diagnostic.line, self.blockCount()) - 1)
        text = block.text()
        start = max(min(diagnostic.column, len(text)) - 1, 0)
        word = re.compile(r"\w+|.|").match(text, start)
        assert word
        cursor = QTextCursor(block)
        cursor.setPosition(block.position() + _qt_length(text[:start]))
        end = block.position() + _qt_length(text[: word.end()])
        cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _decorate(self) -> None:
        def selection(cursor: QTextCursor, style: QTextCharFormat) -> QTextEdit.ExtraSelection:
            result = QTextEdit.ExtraSelection()
            result.cursor, result.format = cursor, style
            return result

        def band(cursor: QTextCursor, colour: QColor) -> QTextEdit.ExtraSelection:
            style = QTextCharFormat()
            style.setBackground(colour)
            style.setProperty(QTextFormat.Property.FullWidthSelection, True)
            return selection(QTextCursor(cursor.block()), style)

        selections = [band(self.textCursor(), _tinted(INK, 12))]
        for cursor, diagnostic in self._marks:
            colour = SEVERITY_COLOURS[diagnostic.severity]
            wave = QTextCharFormat()
            wave.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
            wave.setUnderlineColor(QColor(colour))
            selections += band(cursor, _tinted(colour, 34)), selection(cursor, wave)
        self.setExtraSelections(selections)
        self.viewport().update()

    def _visible_lines(self) -> list[tuple[QTextBlock, QRectF, Diagnostic | None]]:
        first_marks = {cursor.blockNumber(): mark for cursor, mark in reversed(self._marks)}
        lines = []
        block = self.firstVisibleBlock()
        while block.isValid():
            box = self.blockBoundingGeometry(block).translated(self.contentOffset())
            if box.top() > self.height():
                break
            box.setHeight(block.layout().boundingRect().height())
            lines.append((block, box, first_marks.get(block.blockNumber())))
            block = block.next()
        return lines

    def paint_gutter(self, painter: QPainter, area: QRect) -> None:
        painter.fillRect(area, QColor(PAPER))
        painter.setFont(self.font())
        for block, box, mark in self._visible_lines():
            cell = QRectF(0, box.top(), area.width() - 10, box.height())
            plain = INK if block == self.textCursor().block() else "#454e66"
            painter.setPen(QColor(SEVERITY_COLOURS[mark.severity] if mark else plain))
            painter.drawText(cell, Qt.AlignmentFlag.AlignRight, str(block.blockNumber() + 1))
            if mark:
                painter.drawText(cell, Qt.AlignmentFlag.AlignLeft, " ●")

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            for block, box, mark in self._visible_lines() if self._marks else ():
                if mark:
                    box.setLeft(box.left() + block.layout().lineAt(0).naturalTextWidth() + 24)
                    box.setRight(self.viewport().width() - 6)
                    painter.setPen(QColor(SEVERITY_COLOURS[mark.severity]))
                    text = self.fontMetrics().elidedText(
                        mark.message, Qt.TextElideMode.ElideRight, int(box.width())
                    )
                    painter.drawText(box, Qt.AlignmentFlag.AlignLeft, text)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._gutter.setGeometry(0, 0, self.viewportMargins().left(), self.height())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Tab and not self.textCursor().hasSelection():
            self.insertPlainText(_INDENT)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            cursor = self.textCursor()
            line = cursor.block().text()[: cursor.positionInBlock()]
            indent = line[: len(line) - len(line.lstrip())]
            self.insertPlainText("\n" + indent + _INDENT * line.endswith("{"))
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)


class Picture(QWidget):
    """Fills itself with the latest frame, whatever size that has."""

    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.setMinimumSize(QSize(160, 160))
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def show_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.image.isNull():
                painter.fillRect(self.rect(), QColor("black"))
                return
            size = self.image.size()
            if size.width() < self.width() or size.height() < self.height():
                size = size.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatioByExpanding)
            target = QRect(QPoint(), size)
            target.moveCenter(self.rect().center())
            painter.drawImage(target, self.image)

    def resizeEvent(self, event: QEvent) -> None:
        self.resized.emit()
