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
    for old_start, old_end, new_start, new_end in edits:
        yield from ((OLD, at) for at in range(old_start, old_end))
        yield from ((NEW, at) for at in range(new_start, new_end))


def with_lines(old: Lines, new: Lines, edits: Iterable[Edit], picked: Container[Line]) -> bytes:
    """The old text, less the removed lines that are picked, and with the added ones that are."""
    whole = Edit(0, len(old), 0, len(new))
    lines = lines_from(old, new, sources_with(old, new, edits, picked, whole))
    return with_byte_order_mark(b"".join(lines), old, new)


def without_lines(
    store: ObjectStore, change: Change, lines: Container[Line], edits: Iterable[Edit] = ()
) -> State | None:
    """`change.after`, less some lines of a text's change. `edits` are as they were shown."""
    texts = Texts.read(store, change.before, change.after)
    assert texts
    edits = list(edits) or diff_lines(*texts.lines)
    staying = {line for line in lines_of(edits) if line not in lines}
    if not staying:
        return change.before
    like = change.after or change.before
    assert like
    old, new = texts.lines
    return like._replace(blob=texts.save(store, with_lines(old, new, edits, staying)))


def sources_with(
    old: Lines, new: Lines, edits: Iterable[Edit], picked: Container[Line], within: Edit
) -> list[Pair]:
    """Where each line comes from that stands in `within` once the picked lines are made."""
    sources: list[Pair] = []
    was, now = within.old_start, within.new_start
    for edit in edits:
        sources += map(Pair, range(was, edit.old_start), range(now, edit.new_start))
        sources += _sources_in(old, new, edit, picked)
        was, now = edit.old_end, edit.new_end
    return sources + list(map(Pair, range(was, within.old_end), range(now, within.new_end)))


def lines_from(old: Lines, new: Lines, sources: Sequence[Pair]) -> list[bytes]:
    """Those lines, made fit to follow each other.

    One that is no longer the last gets a line end, and one that is no longer the first loses its
    byte order mark.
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
    """A mark that both versions have is the file's, whichever line has become the first."""
    is_marked = all(lines[0].startswith(BOM_UTF8) for lines in (old, new) if lines)
    return BOM_UTF8 + content.removeprefix(BOM_UTF8) if content and is_marked else content


def edits_left(sources: Sequence[Pair], within: Edit) -> list[Edit]:
    """What was not picked, as edits from the lines of `sources` to the new text."""
    in_both = [(at, source.new) for at, source in enumerate(sources) if source.new is not None]
    edits, was, now = [], 0, within.new_start
    for old_end, new_end in (*in_both, (len(sources), within.new_end)):
        if was < old_end or now < new_end:
            edits.append(Edit(was, old_end, now, new_end))
        was, now = old_end + 1, new_end + 1
    return edits


def _sources_in(old: Lines, new: Lines, edit: Edit, picked: Container[Line]) -> list[Pair]:
    olds, news = range(edit.old_start, edit.old_end), range(edit.new_start, edit.new_end)
    staying = [Pair(at, None) for at in olds if (OLD, at) not in picked]
    coming = [Pair(None, at) for at in news if (NEW, at) in picked]
    if not (staying and coming):
        return staying or coming
    there = {*staying, *coming}
    in_order = ((Pair(pair.old, None), Pair(None, pair.new)) for pair in paired(old, new, edit))
    return [source for partners in in_order for source in partners if source in there]


def _line(old: Lines, new: Lines, source: Pair) -> bytes:
    """A line of both is read in `new`, since `old` may be lines that were made fit."""
    if source.new is not None:
        return new[source.new]
    assert source.old is not None
    return old[source.old]


def _has_the_files_mark(old: Lines, source: Pair) -> bool:
    """Whether a mark on that line is the file's. One further down, as `cat` leaves, is text."""
    if source.new is None:
        return source.old == 0
    return source.new == 0 and not (source.old and old[source.old].startswith(BOM_UTF8))


def _line_end(old: Lines, new: Lines) -> bytes:
    """The one that the file uses near its end."""
    ended = (line for lines in (old, new) for line in reversed(lines) if line.endswith(b"\n"))
    return b"\r\n" if next(ended, b"").endswith(b"\r\n") else b"\n"
