"""One file of a review: its hunks, and how much of each has been seen.

A file has two diffs. `whole` runs from the base to the disk, and is what commits are made from.
`shown` has the same hunks less what was already seen, and is what the person reads and rejects.

A mark goes by a hunk's id, so it lasts until the hunk's lines change. It also holds those lines. A
later hunk in the same place is then shown against them, and not against the base:

    base   x = 1
    kept   x = 2
    disk   x = 3      whole is -x = 1 +x = 3      shown is -x = 2 +x = 3

A hunk that is kept in part is shown against exactly what a commit would hold of it. So each hunk is
in one of four states:

    new        not kept, and shown whole
    kept       kept as it is now
    partly     some of its lines are kept, and the rest is shown
    changed    another hunk was seen in its place, and the difference from that is shown

A moved file has its new path, and the base is what its old path held. Its first hunk is the move.
"""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnback.engine.review.placed_marks import MarkPlacer, Placed
from turnback.engine.review.seen_parts import HunkText, SeenPart
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text import white_space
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
from turnback.storage.text.white_space import Visible
from turnback.storage.workspace.review_notes import NOWHERE, Seen

HunkState = Literal["new", "kept", "partly", "changed"]
_MOST_REMEMBERED = 200_000  # bytes of a hunk
_WHOLE_HUNK = frozenset[Line]()  # to `mark_lines`, no lines stand for all
_GENERATED_ENDINGS = (".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".map")
_GENERATED_MARKS = (b"@generated", b"DO NOT EDIT")


class Picked(NamedTuple):
    """Part of a file's change. A hunk with no lines, such as a move, is picked by its id."""

    lines: frozenset[Line] = frozenset()
    wholes: frozenset[str] = frozenset()  # the ids of hunks that have no lines

    def plus(self, other: "Picked") -> "Picked":
        """Returns all that is picked in either of the two."""
        return Picked(self.lines | other.lines, self.wholes | other.wholes)

    def includes(self, other: "Picked") -> bool:
        """Whether all that is picked in `other` is picked here too."""
        return self.lines >= other.lines and self.wholes >= other.wholes


def picked_together(parts: Iterable[tuple[str, Picked]]) -> dict[str, Picked]:
    """Adds up picked parts, each given with its file's path, into one part for each file."""
    total: dict[str, Picked] = {}
    for path, part in parts:
        total[path] = total[path].plus(part) if path in total else part
    return total


class ReviewedFile:
    """A changed file with the person's marks on its hunks.

    `whole` is the diff from the base, and `shown` has the same hunks less what was already seen.
    """

    def __init__(
        self, store: Scratch, change: Change, marks: Sequence[Seen], moved_from: str = ""
    ) -> None:
        """Diffs the change, and places the marks on its hunks to find the state of each."""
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
        self._as_seen: dict[str, SeenPart] = {}  # by hunk, what it is shown against
        self._shown_starts: dict[str, int] = {}  # by hunk, where `shown` differs from `whole`
        self.states = self._place_marks(marks)
        self.shown, self.shown_change = self.whole, change
        if self._as_seen:
            self._show_only_the_rest()

    @property
    def verb(self) -> Literal["added", "modified", "deleted", "renamed"]:
        """What happened to the file, in one word for lists and JSON."""
        if self.moved_from:
            return "renamed"
        if not self.change.after:
            return "deleted"
        return "modified" if self.change.before else "added"

    @property
    def is_generated(self) -> bool:
        """Whether its name or first lines say that a tool wrote the file, so it is collapsed."""
        head = b"".join(self.new[:5])
        is_named = os.path.basename(self.path).endswith(_GENERATED_ENDINGS)
        return is_named or any(mark in head for mark in _GENERATED_MARKS)

    @cached_property
    def less_white_space(self) -> dict[str, Visible]:
        """What is left to show of each hunk, by id, if changes of white space are ignored.

        The first use is slow, so make it in a thread.
        """
        return white_space.less_white_space(self.shown)

    @property
    def unread(self) -> list[str]:
        """The ids of the hunks that are not wholly kept."""
        return [name for name, state in self.states.items() if state != "kept"]

    def pick(self, ids: Collection[str]) -> Picked:
        """Picks all of these hunks, as for a commit. Ids that the file lacks are ignored."""
        hunks = [self.hunks[name] for name in ids if name and name in self.hunks]
        lines = lines_of(edit for hunk in hunks for edit in hunk.edits)
        return Picked(frozenset(lines), frozenset(hunk.id for hunk in hunks if not hunk.edits))

    @property
    def kept(self) -> Picked:
        """All that the person has kept of the file: whole hunks, and lines of partly kept ones."""
        whole = self.pick([name for name, state in self.states.items() if state == "kept"])
        return whole._replace(lines=whole.lines.union(*map(self.kept_in_part, self._as_seen)))

    def kept_in_part(self, name: str) -> frozenset[Line]:
        """Returns the kept lines of a hunk that is partly kept, and none for any other hunk."""
        return self._as_seen[name].kept if self.states[name] == "partly" else frozenset()

    def state_with(self, picked: Picked) -> State | None:
        """Builds the file as a commit would hold it: its old side, with only the picked changes."""
        if not any(picked):
            return self.change.before
        ids = self._hunks_wholly_in(picked)
        is_whole_hunks = self.pick(ids).lines == picked.lines
        if is_whole_hunks:
            return with_hunks(self.store, self.change, ids | picked.wholes)
        return self._state_with_lines(picked)

    def _hunks_wholly_in(self, picked: Picked) -> set[str]:
        """Returns the ids of the hunks that have lines, and whose lines are all picked."""
        with_edits = (hunk for hunk in self.whole.hunks if hunk.edits)
        return {hunk.id for hunk in with_edits if picked.lines.issuperset(lines_of(hunk.edits))}

    def _state_with_lines(self, picked: Picked) -> State:
        """Builds the file's old side with only the picked lines changed, for part of a hunk.

        The file gets its new mode only if that is picked too, or if the file is new.
        """
        assert self.texts
        before, after = self.change.before, self.change.after
        is_mode_picked = bool(picked.wholes - {self.move_id})
        like = after if is_mode_picked or not before else before
        assert like
        edits = [edit for hunk in self.whole.hunks for edit in hunk.edits]
        content = with_lines(self.old, self.new, edits, picked.lines)
        return like._replace(blob=self.texts.save(self.store, content))

    def paths_with(self, picked: Picked, *, is_moved: bool) -> dict[str, State | None]:
        """Returns what a commit of the picked changes holds at each of the file's paths.

        A moved file has two paths, one of them empty. `is_moved` says if the commit has the move.
        """
        state = self.state_with(picked)
        if not self.moved_from:
            return {self.path: state}
        if is_moved:
            return {self.moved_from: None, self.path: state}
        return {self.moved_from: state, self.path: None}

    def mark(self, name: str, *, kept: bool, only: Collection[Line] = ()) -> Seen:
        """Makes the mark to store for the hunk with this id, which was kept or merely seen.

        It covers the whole hunk if `only` is empty. Otherwise it covers just those lines of the
        hunk as it is shown, and any that were kept before.
        """
        lines = self._kept_after_picking(name, only) if only else _WHOLE_HUNK
        return self.mark_lines(name, lines, kept=kept)

    def mark_lines(self, name: str, lines: Collection[Line], *, kept: bool = True) -> Seen:
        """Makes the mark to store for exactly these lines of a hunk. No lines mean all of it.

        The lines count in the file's whole change, and not in what is shown of it. The mark holds
        the text that was seen, unless that is very long, so that a later change can be shown
        against it.
        """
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

    def _place_marks(self, marks: Sequence[Seen]) -> dict[str, HunkState]:
        """Returns the state of each hunk by the stored marks, and notes what was seen of it.

        A hunk's own latest mark decides. Without one, marks of earlier hunks in its place do.
        """
        states: dict[str, HunkState] = dict.fromkeys(self.hunks, "new")
        earlier = defaultdict[str, list[Placed]](list)
        own: dict[str, Seen] = {}
        for placed in self.placer.place(marks):  # oldest first
            if placed.is_own:
                own[placed.hunk] = placed.mark
            else:
                earlier[placed.hunk].append(placed)
        for name, mark in own.items():
            states[name] = self._place_own_mark(self.hunks[name], mark)
        for name in earlier.keys() - own.keys():
            # Marks that were set on different bases can overlap, so only the latest base counts.
            base = earlier[name][-1].stored.base
            latest = [placed.mark for placed in earlier[name] if placed.stored.base == base]
            states[name] = self._place_earlier_marks(self.hunks[name], latest)
        return states

    def _place_own_mark(self, hunk: Hunk, mark: Seen) -> HunkState:
        """Returns the state that a hunk's own mark gives it, and notes any part that is kept.

        A mark is a hunk's own if it was set on these very lines. One that only says "seen" leaves
        the hunk new.
        """
        if not (mark.kept and mark.in_part):
            return "kept" if mark.kept else "new"
        part = HunkText(self.old, self.new, hunk).kept_by(mark)
        if not part.kept:
            return "new"
        self._as_seen[hunk.id] = part
        return "partly"

    def _place_earlier_marks(self, hunk: Hunk, marks: Sequence[Seen]) -> HunkState:
        """Returns a hunk's state by the marks of earlier hunks in its place, and notes their text.

        The hunk has changed since it was seen, unless the marks hold the very text that it has now.
        """
        text = HunkText(self.old, self.new, hunk)
        part = text.seen_earlier(marks) if hunk.edits else None
        if part is None:
            return "changed"
        if part.lines == text.new_lines:  # only its id is new
            return "kept" if all(mark.kept for mark in marks) else "new"
        self._as_seen[hunk.id] = part
        return "changed"

    def _kept_after_picking(self, name: str, shown: Collection[Line]) -> frozenset[Line]:
        """Returns all kept lines of a hunk, once the person also keeps these `shown` lines.

        The person picks from a diff that leaves out what they have seen. Marks count in the file's
        whole change, so each removed line is traced back to its line on the old side of that.
        """
        start, seen = self._shown_start(name), self._as_seen.get(name)
        extent = self.hunks[name].extent
        stands_for = seen.stands_for if seen else range(extent.old_start, extent.old_end)
        in_base = (stands_for[at - start] for side, at in shown if side == OLD)
        removed = {(OLD, at) for at in in_base if at is not None}
        added = {(NEW, at) for side, at in shown if side == NEW}
        return frozenset(removed | added).union(seen.kept if seen else ())

    def _shown_start(self, name: str) -> int:
        """Returns the index at which a hunk begins on the old side of the diff that is shown.

        That side has the text which was already seen in place of earlier hunks, so the hunk may
        begin elsewhere than in the committed file.
        """
        return self._shown_starts.get(name, self.hunks[name].extent.old_start)

    def _show_only_the_rest(self) -> None:
        """Sets `shown` to the diff from what was already seen to the disk.

        The person then reads only what is new to them. The diff's old side is the committed file,
        with the seen text in place of each hunk that has some. That moves the later hunks, so their
        new starts are noted.
        """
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
        """Returns a hunk as the person is shown it: only the edits that they have not yet seen.

        The edits are shifted to their place in the shown diff, whose old side holds what was seen.
        """
        start = self._shown_start(hunk.id)
        if seen := self._as_seen.get(hunk.id):
            return hunk._replace(edits=_shifted(seen.rest, by=start))
        return hunk._replace(edits=_shifted(hunk.edits, by=start - hunk.extent.old_start))


def _shifted(edits: Sequence[Edit], by: int) -> tuple[Edit, ...]:
    """Returns the same edits, `by` lines further down in the old text."""
    return tuple(e._replace(old_start=e.old_start + by, old_end=e.old_end + by) for e in edits)
