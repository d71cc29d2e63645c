"""One file of a review: its hunks, and how much of each has been seen.

A mark goes by a hunk's id, so it lasts until the hunk's lines change. It also holds those lines. A
later hunk in the same place is then shown against them, and not against the base:

    base   x = 1        kept   x = 2        disk   x = 3        shown   -x = 2  +x = 3

A hunk that is kept in part is shown against exactly what a commit would hold of it.
"""

import os
import time
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnback.engine.review.seen_parts import HunkText, SeenPart
from turnback.storage.files import decode_saved
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.strings import split_lines
from turnback.storage.text.diff import diff_of
from turnback.storage.text.hunks import Hunk, with_hunks
from turnback.storage.text.line_diff import Edit
from turnback.storage.text.lines import Replacement, Texts, replaced
from turnback.storage.text.picked_lines import (
    NEW,
    OLD,
    Line,
    lines_of,
    with_byte_order_mark,
    with_lines,
)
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
        self._as_seen: dict[str, SeenPart] = {}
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
            picked = picked.plus(Picked(self._as_seen[name].kept))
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
        """A note that the hunk was seen. With `only`, those of its shown lines are kept as well."""
        hunk = self.hunks[name]
        mark = Seen(self.path, name, self.base, 0, 0, None, kept, time=time.time())
        if not hunk.edits:
            return mark
        text = HunkText(self.old, self.new, hunk)
        mark = replace(mark, start=hunk.extent.old_start, end=hunk.extent.old_end)
        if only:
            part = text.kept_in_part(self._kept_after_picking(name, only))
            if part.lines != text.new_lines:
                return text.noted_in(mark, part)
        content = b"".join(text.new_lines)
        is_short = len(content) <= _MOST_REMEMBERED
        return replace(mark, lines=content.decode("latin-1")) if is_short else mark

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
        about = [mark for mark in marks if self.is_about(mark, hunk.id)]
        if own := next((mark for mark in about if self._is_of(mark, hunk)), None):
            self.states[hunk.id] = self._place_own(hunk, own)
        elif about:
            self.states[hunk.id] = self._place_earlier(hunk, about)
        else:
            self.states[hunk.id] = "new"

    def _place_own(self, hunk: Hunk, mark: Seen) -> HunkState:
        if not (mark.kept and mark.in_part):
            return "kept" if mark.kept else "new"
        part = HunkText(self.old, self.new, hunk).kept_by(mark)
        if not part.kept:
            return "new"
        self._as_seen[hunk.id] = part
        return "partly"

    def _place_earlier(self, hunk: Hunk, marks: Sequence[Seen]) -> HunkState:
        """The marks are of hunks that stood in this one's place."""
        text = HunkText(self.old, self.new, hunk)
        part = text.seen_earlier(marks) if hunk.edits else None
        if part is None:
            return "changed"
        if part.lines == text.new_lines:  # only its id is new, as when it has got a twin
            return "kept" if all(mark.kept for mark in marks) else "new"
        self._as_seen[hunk.id] = part
        return "changed"

    def _kept_after_picking(self, name: str, shown: Collection[Line]) -> frozenset[Line]:
        """Those lines of the shown hunk, and all that were kept before, as lines of `whole`."""
        start, seen = self._shown_start(name), self._as_seen.get(name)
        extent = self.hunks[name].extent
        stands_for = seen.stands_for if seen else range(extent.old_start, extent.old_end)
        removed = (stands_for[at - start] for side, at in shown if side == OLD)
        picked = {(OLD, at) for at in removed if at is not None}
        picked |= {(side, at) for side, at in shown if side == NEW}
        return frozenset(picked).union(seen.kept if seen else ())

    def _shown_start(self, name: str) -> int:
        """Where a hunk begins in the old side of what is shown."""
        start = self.hunks[name].extent.old_start
        for other, part in self._as_seen.items():
            extent = self.hunks[other].extent
            if extent.old_start < self.hunks[name].extent.old_start:
                start += len(part.lines) - (extent.old_end - extent.old_start)
        return start

    def _show_only_the_rest(self) -> None:
        assert self.texts
        parts = []
        for name, part in self._as_seen.items():
            extent = self.hunks[name].extent
            parts.append(Replacement(extent.old_start, extent.old_end, tuple(part.lines)))
        content = with_byte_order_mark(replaced(self.old, parts), self.old, self.new)
        hunks = [self._as_shown(hunk) if hunk.edits else hunk for hunk in self.whole.hunks]
        like = self.change.before or self.change.after
        assert like
        before = like._replace(blob=self.texts.save(self.store, content))
        self.shown = self.whole._replace(old=split_lines(decode_saved(content)), hunks=hunks)
        self.shown_change = self.change._replace(before=before)

    def _as_shown(self, hunk: Hunk) -> Hunk:
        start = self._shown_start(hunk.id)
        if seen := self._as_seen.get(hunk.id):
            return hunk._replace(edits=_moved(seen.rest, by=start))
        return hunk._replace(edits=_moved(hunk.edits, by=start - hunk.extent.old_start))


def _moved(edits: Sequence[Edit], by: int) -> tuple[Edit, ...]:
    """The same edits, that many lines further down in the old text."""
    return tuple(e._replace(old_start=e.old_start + by, old_end=e.old_end + by) for e in edits)
