"""Making only some lines of a change.

old  a b      edit: b → B C      picked: +C       a b C
                                 picked: -b +B    a B
"""

from collections.abc import Container, Iterable, Iterator

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.lines import Replacement, Texts, replaced

Line = tuple[int, int]  # 0 and a removed line's index in the old text, or 1 and an added one's


def lines_of(edits: Iterable[Edit]) -> Iterator[Line]:
    for old_start, old_end, new_start, new_end in edits:
        yield from ((0, at) for at in range(old_start, old_end))
        yield from ((1, at) for at in range(new_start, new_end))


def with_lines(
    old: list[bytes], new: list[bytes], edits: Iterable[Edit], picked: Container[Line]
) -> bytes:
    """Old and new lines are taken in pairs, so that each stays where its partner is."""
    parts = []
    for old_start, old_end, new_start, new_end in edits:
        lines = []
        for step in range(max(old_end - old_start, new_end - new_start)):
            if old_start + step < old_end and (0, old_start + step) not in picked:
                lines.append(old[old_start + step])
            if new_start + step < new_end and (1, new_start + step) in picked:
                lines.append(new[new_start + step])
        ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
        parts.append(Replacement(old_start, old_end, (*ended, *lines[-1:])))
    return replaced(old, parts)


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
