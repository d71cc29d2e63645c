"""One file of a review: its hunks, and how much of each has been seen.

A mark goes by a hunk's id, so it lasts until the hunk's lines change. It also holds those lines. A
later hunk in the same place is then shown against them, and not against the base:

    base   x = 1        kept   x = 2        disk   x = 3        shown   -x = 2  +x = 3

A hunk that is kept in part is shown against exactly what a commit would hold of it.

A moved file has its new path, and the base is what its old path held. Its first hunk is the move.
"""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnback.engine.review.placed_marks import MarkPlacer, Placed
from turnback.engine.review.seen_parts import HunkText, SeenPart
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.diff import diff_between, diff_of
from turnback.storage.text.hunks import Hunk, move_hunk, with_hunks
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
from turnback.storage.text.white_space import Visible, less_white_space
from turnback.storage.workspace.review_notes import NOWHERE, Seen

HunkState = Literal["new", "kept", "partly", "changed"]
_MOST_REMEMBERED = 200_000  # bytes of a hunk
_GENERATED_ENDINGS = (".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".map")
_GENERATED_MARKS = (b"@generated", b"DO NOT EDIT")


class Picked(NamedTuple):
    """Part of a file's change. A hunk with no lines, such as a move, is picked by its id."""

    lines: frozenset[Line] = frozenset()
    wholes: frozenset[str] = frozenset()

    def plus(self, other: "Picked") -> "Picked":
        return Picked(self.lines | other.lines, self.wholes | other.wholes)


class ReviewedFile:
    """`whole` is its diff from the base, and `shown` has the same hunks less what was seen."""

    def __init__(
        self, store: Scratch, change: Change, marks: Sequence[Seen], moved_from: str = ""
    ) -> None:
        self.store, self.change, self.path = store, change, change.path
        self.moved_from = moved_from
        self.move_id = move_hunk(moved_from, self.path).id if moved_from else None
        self.whole = diff_of(store, change, moved_from)
        self.hunks = {hunk.id: hunk for hunk in self.whole.hunks}
        has_lines = any(hunk.edits for hunk in self.whole.hunks)
        self.texts = Texts.read(store, change.before, change.after) if has_lines else None
        self.old, self.new = self.texts.lines if self.texts else ([], [])
        self.base = change.before.blob if change.before else ""
        self.placer = MarkPlacer(store, change, self.whole.hunks, (self.old, self.new))
        self._as_seen: dict[str, SeenPart] = {}
        self._shown_starts: dict[str, int] = {}  # by hunk, where `shown` differs from `whole`
        self.states = self._states_by(marks)
        self.shown, self.shown_change = self.whole, change
        if self._as_seen:
            self._show_only_the_rest()

    @property
    def verb(self) -> Literal["added", "modified", "deleted", "renamed"]:
        if self.moved_from:
            return "renamed"
        _, before, after = self.change
        return "modified" if before and after else "added" if after else "deleted"

    @property
    def is_generated(self) -> bool:
        head = b"".join(self.new[:5])
        is_named = os.path.basename(self.path).endswith(_GENERATED_ENDINGS)
        return is_named or any(mark in head for mark in _GENERATED_MARKS)

    @cached_property
    def less_white_space(self) -> dict[str, Visible]:
        """What is left of each hunk of `shown`. Ask first in a thread."""
        return less_white_space(self.shown)

    @property
    def unread(self) -> list[str]:
        return [name for name, state in self.states.items() if state != "kept"]

    def pick(self, ids: Collection[str]) -> Picked:
        hunks = [self.hunks[name] for name in ids if name and name in self.hunks]
        lines = lines_of(edit for hunk in hunks for edit in hunk.edits)
        return Picked(frozenset(lines), frozenset(hunk.id for hunk in hunks if not hunk.edits))

    @property
    def kept(self) -> Picked:
        whole = self.pick([name for name, state in self.states.items() if state == "kept"])
        return whole._replace(lines=whole.lines.union(*map(self.kept_in_part, self._as_seen)))

    def kept_in_part(self, name: str) -> frozenset[Line]:
        """The kept lines of a hunk that is partly kept. Of any other, none."""
        return self._as_seen[name].kept if self.states[name] == "partly" else frozenset()

    def state_with(self, picked: Picked) -> State | None:
        """The base, with that much of the change."""
        if not any(picked):
            return self.change.before
        edits = [edit for hunk in self.whole.hunks for edit in hunk.edits]
        ids = {h.id for h in self.whole.hunks if h.edits and picked.lines >= {*lines_of(h.edits)}}
        if self.pick(ids).lines == picked.lines and (ids or not picked.lines):
            return with_hunks(self.store, self.change, ids | picked.wholes)
        assert self.texts
        before, after = self.change.before, self.change.after
        like = after if picked.wholes - {self.move_id} or not before else before
        assert like
        content = with_lines(self.old, self.new, edits, picked.lines)
        return like._replace(blob=self.texts.save(self.store, content))

    def paths_with(self, picked: Picked, *, is_moved: bool) -> dict[str, State | None]:
        """What each of its paths holds with that much of the change, before or after its move."""
        state = self.state_with(picked)
        if not self.moved_from:
            return {self.path: state}
        if is_moved:
            return {self.moved_from: None, self.path: state}
        return {self.moved_from: state, self.path: None}

    def mark(self, name: str, *, kept: bool, only: Collection[Line] = ()) -> Seen:
        """A note that the hunk was seen. With `only`, those of its shown lines are kept as well."""
        lines = self._kept_after_picking(name, only) if only else frozenset()
        return self.mark_lines(name, lines, kept=kept)

    def mark_lines(self, name: str, lines: Collection[Line], *, kept: bool = True) -> Seen:
        """A note about exactly those lines of `whole`, or with none about all of the hunk."""
        hunk = self.hunks[name]
        mark = Seen(self.path, name, self.base, 0, 0, None, kept, time=time.time())
        if not hunk.edits:
            return replace(mark, start=NOWHERE, end=NOWHERE) if hunk.is_move else mark
        text = HunkText(self.old, self.new, hunk)
        mark = replace(mark, start=hunk.extent.old_start, end=hunk.extent.old_end)
        if lines:
            part = text.kept_in_part(lines)
            if part.lines != text.new_lines:
                return text.noted_in(mark, part)
        content = b"".join(text.new_lines)
        is_short = len(content) <= _MOST_REMEMBERED
        return replace(mark, lines=content.decode("latin-1")) if is_short else mark

    def _states_by(self, marks: Sequence[Seen]) -> dict[str, HunkState]:
        states: dict[str, HunkState] = dict.fromkeys(self.hunks, "new")
        earlier = defaultdict[str, list[Placed]](list)
        own: dict[str, Seen] = {}
        for placed in self.placer.place(marks):  # oldest first
            if placed.is_own:
                own[placed.hunk] = placed.mark
            else:
                earlier[placed.hunk].append(placed)
        for name, mark in own.items():
            states[name] = self._place_own(self.hunks[name], mark)
        for name in earlier.keys() - own.keys():
            # Marks that were set on different bases can overlap, so only the latest base counts.
            base = earlier[name][-1].stored.base
            latest = [placed.mark for placed in earlier[name] if placed.stored.base == base]
            states[name] = self._place_earlier(self.hunks[name], latest)
        return states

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
        if part.lines == text.new_lines:  # only its id is new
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
        return self._shown_starts.get(name, self.hunks[name].extent.old_start)

    def _show_only_the_rest(self) -> None:
        assert self.texts
        parts, shift = [], 0
        for hunk in (hunk for hunk in self.whole.hunks if hunk.edits):
            start, end = hunk.extent.old_start, hunk.extent.old_end
            self._shown_starts[hunk.id] = start + shift
            if part := self._as_seen.get(hunk.id):
                parts.append(Replacement(start, end, tuple(part.lines)))
                shift += len(part.lines) - (end - start)
        content = with_byte_order_mark(replaced(self.old, parts), self.old, self.new)
        hunks = [self._as_shown(hunk) if hunk.edits else hunk for hunk in self.whole.hunks]
        like = self.change.before or self.change.after
        assert like
        before = like._replace(blob=self.texts.save(self.store, content))
        self.shown = diff_between(content, b"".join(self.new), hunks)
        self.shown_change = self.change._replace(before=before)

    def _as_shown(self, hunk: Hunk) -> Hunk:
        start = self._shown_start(hunk.id)
        if seen := self._as_seen.get(hunk.id):
            return hunk._replace(edits=_moved(seen.rest, by=start))
        return hunk._replace(edits=_moved(hunk.edits, by=start - hunk.extent.old_start))


def _moved(edits: Sequence[Edit], by: int) -> tuple[Edit, ...]:
    """The same edits, that many lines further down in the old text."""
    return tuple(e._replace(old_start=e.old_start + by, old_end=e.old_end + by) for e in edits)
