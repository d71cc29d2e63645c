"""No change is drawn as two lines that look alike."""

import pytest
from textual.app import App

from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.diff import diff_of
from turnback.storage.text.white_space import less_white_space
from turnback.tui.drawing.diffs import DiffDrawing
from turnback.tui.themes import palette_of


@pytest.fixture(scope="module")
def palette():
    return palette_of(App())


def diff(tmp_path, *contents):
    store = Scratch(tmp_path)
    encoded = (text if isinstance(text, bytes) else text.encode() for text in contents)
    return diff_of(store, Change("f", *(State("file", 0o644, store.put(data)) for data in encoded)))


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("a\n", "b\n", ["a", "b"]),
        ("a\n", "\ufeffa\n", ["a", "‹BOM›a"]),
        ("\ufeffa\n", "\ufeffb\n", ["a", "b"]),
        ("a\r\n", "b\r\n", ["a", "b"]),
        ("a\n", "a\r\n", ["a", "a␍"]),
        ("a\r\nb\r\n", "a\r\nb\n", ["b␍", "b"]),
        ("a\n", "a", ["a", "a  (no final newline)"]),
        ("a", "a\nb", ["a  (no final newline)", "a", "b  (no final newline)"]),
        ("a b\n", "a b  \n", ["a b", "a b··"]),
        ("\ta\tb\n", "    a   b\n", ["→   a→  b", "    a   b"]),
        ("a b\n", "a\xa0b\n", ["a b", "a‹NBSP›b"]),
        ("ab\n", "a\u200bb\u2060\n", ["ab", "a‹ZWSP›b‹U+2060›"]),
        ("ab\n", "a\u202eb\u2066\n", ["ab", "a‹U+202E›b‹U+2066›"]),
        ("a\n", "\x1b[0ma\n", ["a", "‹ESC›[0ma"]),
        ("é\n", "e\u0301\n", ["é", "e‹U+0301›"]),
        ("é\n", b"\xe9\n", ["é", "é  (not UTF-8)"]),
    ],
)
def test_the_changed_lines_show_what_changed(tmp_path, palette, old, new, changed):
    drawing = DiffDrawing(diff(tmp_path, old, new), "f.py", palette, {})
    layout = drawing.layout(60)
    drawing.colour(drawing.uncoloured(layout.rows))
    rows = [drawing.row(layout, at, pan=0, width=60).plain for at in range(len(layout.rows))]
    assert [row[5:].rstrip() for row in rows if row[3] in "-+"] == changed


@pytest.mark.parametrize(
    ("old", "new", "edits", "hidden"),
    [
        ("a\nb\n", "\ta \r\nb", [], 2),
        ("a\nb\n", "if x:\n  a\n  c\n", [(0, 0, 0, 1), (1, 2, 2, 3)], 1),
        ("a b\n", "a\xa0b\n", [(0, 1, 0, 1)], 0),
        ("a\n", "\ufeffa\n", [(0, 1, 0, 1)], 0),
        ("é\n", b"\xe9\n", [(0, 1, 0, 1)], 0),
    ],
)
def test_ignoring_white_space_hides_nothing_else(tmp_path, old, new, edits, hidden):
    assert [*less_white_space(diff(tmp_path, old, new)).values()] == [(tuple(edits), hidden)]
