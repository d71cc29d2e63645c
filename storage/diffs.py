"""Line diffs of two texts."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import Literal, NamedTuple

from turnback.storage.files import decode_saved, saved_encoding

MAX_DIFF_BYTES = 8 * 2**20
_SMALL = 200  # lines; past this, starting git is quicker than difflib, which can be quadratic
_HUNK_HEAD = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Edit(NamedTuple):
    """Old lines [old_start, old_end) became new lines [new_start, new_end)."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


class Diff(NamedTuple):
    old: list[str]
    new: list[str]
    edits: list[Edit]


def as_text(data: bytes) -> str | Literal[False]:
    """The text of a file, or False for a binary one."""
    if b"\0" in data[:8000] and saved_encoding(data) != "utf-16":
        return False
    return decode_saved(data)


def split_lines(text: str) -> list[str]:
    """Split at newlines alone, as git does."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def diff_texts(old_text: str, new_text: str) -> Diff:
    old, new = split_lines(old_text), split_lines(new_text)
    return Diff(old, new, diff_lines(old, new))


def diff_lines(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    """Only the part between the first and the last difference is compared, which is often small."""
    head = _same_at_start(old, new)
    tail = _same_at_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    edits: list[Edit] | None = None
    if not old or not new:
        edits = [Edit(0, len(old), 0, len(new))] if old or new else []
    elif len(old) + len(new) > _SMALL:
        edits = _edits_by_git(old, new)
    if edits is None:
        edits = _edits_by_difflib(old, new)
    return [Edit(*(at + head for at in edit)) for edit in edits]


def signs(edits: Sequence[Edit], within: Edit) -> Iterator[tuple[str, int, int]]:
    """The lines of a unified diff: each one's sign, its side (0 is the old) and its index there."""
    at = within.old_start
    for edit in edits:
        yield from ((" ", 0, index) for index in range(at, edit.old_start))
        yield from (("-", 0, index) for index in range(edit.old_start, edit.old_end))
        yield from (("+", 1, index) for index in range(edit.new_start, edit.new_end))
        at = edit.old_end
    yield from ((" ", 0, index) for index in range(at, within.old_end))


def _same_at_start(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def count_changes(old_text: str, new_text: str) -> tuple[int, int]:
    """A quick count of lines added and removed, which takes a moved line as unchanged."""
    old, new = Counter(split_lines(old_text)), Counter(split_lines(new_text))
    return (new - old).total(), (old - new).total()


def _edits_by_difflib(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    from difflib import SequenceMatcher

    codes = SequenceMatcher(None, old, new, autojunk=len(new) > _SMALL).get_opcodes()
    return [Edit(*code[1:]) for code in codes if code[0] != "equal"]


def _edits_by_git(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit] | None:
    from turnback.storage.git.running import git_on_contents, has_git

    if not has_git():
        return None
    numbers: dict[Hashable, int] = {}  # so that every byte of a line counts, whatever its encoding
    contents = [
        b"".join(b"%d\n" % numbers.setdefault(line, len(numbers)) for line in lines)
        for lines in (old, new)
    ]
    patch = git_on_contents(["diff", "--no-index", "--text", "-U0"], contents).stdout
    edits = []
    for old_line, old_count, new_line, new_count in _HUNK_HEAD.findall(patch):
        removed, added = int(old_count or 1), int(new_count or 1)
        old_start, new_start = int(old_line) - bool(removed), int(new_line) - bool(added)
        edits.append(Edit(old_start, old_start + removed, new_start, new_start + added))
    return edits
