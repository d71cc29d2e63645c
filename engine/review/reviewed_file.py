"""One file of a review: its hunks, and how much of each has been seen.

A mark goes by a hunk's id, so it lasts until the hunk's lines change. It also holds those lines. A
later hunk in the same place is then shown against them, and not against the base:

    base   x = 1        kept   x = 2        disk   x = 3        shown   -x = 2  +x = 3
"""

import io
import os
import time
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from turnback.storage.files import decode_saved
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.strings import split_lines
from turnback.storage.text.diff import diff_of
from turnback.storage.text.hunks import Hunk, with_hunks
from turnback.storage.text.line_diff import Edit, diff_lines, unchanged
from turnback.storage.text.lines import Replacement, Texts, replaced
from turnback.storage.text.picked_lines import Line, lines_of, with_lines
from turnback.storage.workspace.review_notes import Seen

HunkState = Literal["new", "kept", "partly", "changed"]
_MOST_REMEMBERED = 200_000  # bytes of a hunk
_GENERATED_ENDINGS = (".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".map")
_GENERATED_MARKS = (b"@generated", b"DO NOT EDIT")


class Picked(NamedTuple):
    """Part of a file's change. A hunk with no lines, such as a mode, is picked by its id."""

    lines: frozenset[Line] = frozenset()
    wholes: frozenset[str] = frozenset()

    def plus(self, other: "Picked") -> "Picked":
        return Picked(self.lines | other.lines, self.wholes | other.wholes)


class ReviewedFile:
    """`whole` is its diff from the base, and `shown` has the same hunks less what was seen."""

    def __init__(self, store: Scratch, change: Change, marks: Sequence[Seen]) -> None:
        self.store, self.change, self.path = store, change, change.path
        self.whole = diff_of(store, change)
        self.hunks = {hunk.id: hunk for hunk in self.whole.hunks}
        has_lines = any(hunk.edits for hunk in self.whole.hunks)
        self.texts = Texts.read(store, change.before, change.after) if has_lines else None
        self.old, self.new = self.texts.lines if self.texts else ([], [])
        self.base = change.before.blob if change.before else ""
        self.states: dict[str, HunkState] = {}
        self._as_seen: dict[str, list[bytes]] = {}
        for hunk in self.whole.hunks:
            self._place(hunk, marks)
        self.shown, self.shown_change = self.whole, change
        if self._as_seen:
            self._show_only_the_rest()

    @property
    def is_generated(self) -> bool:
        head = b"".join(self.new[:5])
        is_named = os.path.basename(self.path).endswith(_GENERATED_ENDINGS)
        return is_named or any(mark in head for mark in _GENERATED_MARKS)

    @property
    def unread(self) -> list[str]:
        return [name for name, state in self.states.items() if state != "kept"]

    def pick(self, ids: Collection[str]) -> Picked:
        hunks = [hunk for hunk in self.whole.hunks if hunk.id and hunk.id in ids]
        lines = lines_of(edit for hunk in hunks for edit in hunk.edits)
        return Picked(frozenset(lines), frozenset(hunk.id for hunk in hunks if not hunk.edits))

    @property
    def kept(self) -> Picked:
        picked = self.pick([name for name, state in self.states.items() if state == "kept"])
        for name in (name for name, state in self.states.items() if state == "partly"):
            picked = picked.plus(Picked(self._lines_in(self.hunks[name], self._as_seen[name])))
        return picked

    def state_with(self, picked: Picked) -> State | None:
        """The base, with that much of the change."""
        edits = [edit for hunk in self.whole.hunks for edit in hunk.edits]
        ids = {h.id for h in self.whole.hunks if h.edits and picked.lines >= {*lines_of(h.edits)}}
        if self.pick(ids).lines == picked.lines and (ids or not picked.lines):
            return with_hunks(self.store, self.change, ids | picked.wholes)
        assert self.texts
        before, after = self.change.before, self.change.after
        like = after if picked.wholes or not before else before
        assert like
        content = with_lines(self.old, self.new, edits, picked.lines)
        return like._replace(blob=self.texts.save(self.store, content))

    def mark(self, name: str, *, kept: bool, only: Collection[Line] = ()) -> Seen:
        """`only` are lines of the shown hunk."""
        hunk, lines, start, end = self.hunks[name], None, 0, 0
        is_part = False
        if hunk.edits:
            start, end, new_start, new_end = hunk.extent
            lines = whole = b"".join(self.new[new_start:new_end])
            if only:
                shown = next(one for one in self.shown.hunks if one.id == name)
                base = self._as_seen.get(name, self.old[start:end])
                offset = self._shown_start(name)
                edits = [Edit(a - offset, b - offset, c, d) for a, b, c, d in shown.edits]
                picked = {(side, at - offset * (1 - side)) for side, at in only}
                lines = with_lines(base, self.new, edits, picked)
            is_part = lines != whole
        fits = lines is not None and (is_part or len(lines) <= _MOST_REMEMBERED)
        text = lines.decode("latin-1") if lines is not None and fits else None
        return Seen(self.path, name, self.base, start, end, text, kept, is_part, time.time())

    def is_about(self, mark: Seen, name: str) -> bool:
        hunk = self.hunks[name]
        if mark.path != self.path or self._is_of(mark, hunk):
            return mark.path == self.path
        is_anothers = mark.hunk in self.hunks and self._is_of(mark, self.hunks[mark.hunk])
        if mark.base != self.base or is_anothers:
            return False
        if not hunk.edits:
            return len(self.hunks) == 1
        return mark.start <= hunk.extent.old_end and hunk.extent.old_start <= mark.end

    def _is_of(self, mark: Seen, hunk: Hunk) -> bool:
        """The same lines with the same neighbours can be written in another place too."""
        is_elsewhere = hunk.edits and mark.base == self.base and mark.start != hunk.extent.old_start
        return mark.hunk == hunk.id and not is_elsewhere

    def _place(self, hunk: Hunk, marks: Sequence[Seen]) -> None:
        name, about = hunk.id, [mark for mark in marks if self.is_about(mark, hunk.id)]
        if own := next((mark for mark in about if self._is_of(mark, hunk)), None):
            self.states[name] = "new" if not own.kept else "partly" if own.in_part else "kept"
            if own.in_part and own.lines is not None:
                self._as_seen[name] = _split(own.lines.encode("latin-1"))
            return
        self.states[name] = "changed" if about else "new"
        if about and hunk.edits:
            start, end, new_start, new_end = hunk.extent
            parts = [
                Replacement(
                    m.start - start, m.end - start, tuple(_split(m.lines.encode("latin-1")))
                )
                for m in about
                if m.lines is not None and start <= m.start and m.end <= end
            ]
            then = _split(replaced(self.old[start:end], parts))
            if parts and then != self.new[new_start:new_end]:
                self._as_seen[name] = then
            elif parts:  # only its id is new, as when it has got a twin
                self.states[name] = "kept" if all(mark.kept for mark in about) else "new"

    def _shown_start(self, name: str) -> int:
        """Where a hunk begins in the old side of what is shown."""
        start = self.hunks[name].extent.old_start
        for other, lines in self._as_seen.items():
            extent = self.hunks[other].extent
            if extent.old_start < self.hunks[name].extent.old_start:
                start += len(lines) - (extent.old_end - extent.old_start)
        return start

    def _show_only_the_rest(self) -> None:
        assert self.texts
        parts = (Replacement(*self.hunks[n].extent[:2], tuple(s)) for n, s in self._as_seen.items())
        content, hunks = replaced(self.old, parts), []
        for hunk in self.whole.hunks:
            if not hunk.edits:
                hunks.append(hunk)
                continue
            at, (start, _, new_start, new_end) = self._shown_start(hunk.id), hunk.extent
            if (then := self._as_seen.get(hunk.id)) is None:
                edits = [Edit(a - start + at, b - start + at, c, d) for a, b, c, d in hunk.edits]
            else:
                rest = diff_lines(then, self.new[new_start:new_end])
                edits = [Edit(a + at, b + at, c + new_start, d + new_start) for a, b, c, d in rest]
            hunks.append(hunk._replace(edits=tuple(edits)))
        like = self.change.before or self.change.after
        assert like
        before = like._replace(blob=self.texts.save(self.store, content))
        self.shown = self.whole._replace(old=split_lines(decode_saved(content)), hunks=hunks)
        self.shown_change = self.change._replace(before=before)

    def _lines_in(self, hunk: Hunk, part: list[bytes]) -> frozenset[Line]:
        """Those of a hunk's lines that make `part` out of the base."""
        start, end, new_start, new_end = hunk.extent
        old, new = self.old[start:end], self.new[new_start:new_end]
        staying = {(a + n, b + n) for a, b, length in unchanged(old, part) for n in range(length)}
        olds, from_old = {a for a, _ in staying}, {b for _, b in staying}
        removed = {(0, start + at) for at in range(len(old)) if at not in olds}
        pairs = ((a + n, b + n) for a, b, length in unchanged(part, new) for n in range(length))
        added = {(1, new_start + b) for a, b in pairs if a not in from_old}
        return frozenset((removed | added) & {*lines_of(hunk.edits)})


def _split(content: bytes) -> list[bytes]:
    return io.BytesIO(content).readlines()
