"""Making only some lines of a change.

The old and new lines of an edit have one order, in which each new line follows its partner. What is
picked never changes that order. It only says which of the lines are there: the old ones that are
not picked, and the new ones that are.

    edit                its order           with -w = 1 and +w = 10 picked
    -w = 1              +# sizes
    -area = w * 2       -w = 1
    +# sizes            +w = 10             w = 10
    +w = 10             -area = w * 2       area = w * 2
"""

from codecs import BOM_UTF8
from collections.abc import Container, Iterable, Iterator, Sequence

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.line_diff import Edit, Lines, diff_lines
from turnback.storage.text.lines import Texts
from turnback.storage.text.pairing import Pair, paired

Line = tuple[int, int]  # OLD and a removed line's index in the old text, or NEW and an added one's
OLD, NEW = 0, 1


def lines_of(edits: Iterable[Edit]) -> Iterator[Line]:
    """Yield every line that the edits remove or add, in the form in which lines are picked."""
    for old_start, old_end, new_start, new_end in edits:
        yield from ((OLD, at) for at in range(old_start, old_end))
        yield from ((NEW, at) for at in range(new_start, new_end))


def with_lines(old: Lines, new: Lines, edits: Iterable[Edit], picked: Container[Line]) -> bytes:
    """Build the text that results from making only the picked lines of a change.

    That is the old text without the picked removed lines, and with the picked added ones.
    """
    whole = Edit(0, len(old), 0, len(new))
    lines = lines_from(old, new, sources_with(old, new, edits, picked, whole))
    return with_byte_order_mark(b"".join(lines), old, new)


def without_lines(
    store: ObjectStore, change: Change, lines: Container[Line], edits: Iterable[Edit] = ()
) -> State | None:
    """Build the file that results from making all of a text's change except some of its lines.

    `edits` is the diff from which the person picked the lines. With none, the texts are diffed.
    """
    texts = Texts.read(store, change.before, change.after)
    assert texts
    old, new = texts.lines
    edits = list(edits) or diff_lines(old, new)
    staying = {line for line in lines_of(edits) if line not in lines}
    if not staying:
        return change.before
    file = change.after or change.before
    assert file
    return file._replace(blob=texts.save(store, with_lines(old, new, edits, staying)))


def sources_with(
    old: Lines, new: Lines, edits: Iterable[Edit], picked: Container[Line], within: Edit
) -> list[Pair]:
    """List the lines that the stretch `within` holds once only the picked lines are made.

    Each is given by its source: its index in the old text, in the new text, or in both if it is
    unchanged. `lines_from` turns the sources into text.
    """
    sources: list[Pair] = []
    old_at, new_at = within.old_start, within.new_start
    for edit in edits:
        sources += map(Pair, range(old_at, edit.old_start), range(new_at, edit.new_start))
        sources += _sources_in(old, new, edit, picked)
        old_at, new_at = edit.old_end, edit.new_end
    sources += map(Pair, range(old_at, within.old_end), range(new_at, within.new_end))
    return sources


def lines_from(old: Lines, new: Lines, sources: Sequence[Pair]) -> list[bytes]:
    """Fetch the lines that the sources point at, and make them fit to follow each other.

    A line that is no longer the last gets a line end, and one that is no longer the first loses the
    file's byte order mark.
    """
    lines = []
    for place, source in enumerate(sources):
        line = _line(old, new, source)
        if place and _has_the_files_mark(old, source):
            line = line.removeprefix(BOM_UTF8)
        if place < len(sources) - 1 and not line.endswith(b"\n"):
            line += _line_end(old, new)
        lines.append(line)
    return lines


def with_byte_order_mark(content: bytes, old: Lines, new: Lines) -> bytes:
    """Start the content with a byte order mark if both the old and the new text have one.

    Such a mark belongs to the file, whichever line has become the first by picking.
    """
    is_marked = all(lines[0].startswith(BOM_UTF8) for lines in (old, new) if lines)
    return BOM_UTF8 + content.removeprefix(BOM_UTF8) if content and is_marked else content


def edits_left(sources: Sequence[Pair], within: Edit) -> list[Edit]:
    """Find the edits that remain once the picked lines are made, with no new diff.

    They lead from the lines of `sources`, as `sources_with` gave them, to the new text.
    """
    in_both = [(at, source.new) for at, source in enumerate(sources) if source.new is not None]
    edits = []
    old_start, new_start = 0, within.new_start
    for old_end, new_end in (*in_both, (len(sources), within.new_end)):
        if old_start < old_end or new_start < new_end:
            edits.append(Edit(old_start, old_end, new_start, new_end))
        old_start, new_start = old_end + 1, new_end + 1
    return edits


def _sources_in(old: Lines, new: Lines, edit: Edit, picked: Container[Line]) -> list[Pair]:
    """List what one edit leaves when partly made: its unpicked old lines and picked new ones."""
    staying = [Pair(at, None) for at in edit.removed if (OLD, at) not in picked]
    coming = [Pair(None, at) for at in edit.added if (NEW, at) in picked]
    if not (staying and coming):
        return staying or coming
    present = {*staying, *coming}
    return [source for source in _in_order(old, new, edit) if source in present]


def _in_order(old: Lines, new: Lines, edit: Edit) -> Iterator[Pair]:
    """Yield an edit's old and new lines in one order, each new line after the one it replaces."""
    for pair in paired(old, new, edit):
        if pair.old is not None:
            yield Pair(pair.old, None)
        if pair.new is not None:
            yield Pair(None, pair.new)


def _line(old: Lines, new: Lines, source: Pair) -> bytes:
    """Fetch the line that a source points at.

    An unchanged line is read from `new`, since `old` may come from `lines_from`, which alters line
    ends.
    """
    if source.new is not None:
        return new[source.new]
    assert source.old is not None
    return old[source.old]


def _has_the_files_mark(old: Lines, source: Pair) -> bool:
    """Whether a byte order mark on this line would be the file's own, as on a first line.

    A mark that the old text had further down, as `cat` leaves one, is text and must stay.
    """
    if source.new is None:
        return source.old == 0
    return source.new == 0 and not (source.old and old[source.old].startswith(BOM_UTF8))


def _line_end(old: Lines, new: Lines) -> bytes:
    """The line end to give a last line that lacks one: CRLF or LF, as on the last ended line."""
    ended = (line for lines in (old, new) for line in reversed(lines) if line.endswith(b"\n"))
    return b"\r\n" if next(ended, b"").endswith(b"\r\n") else b"\n"
