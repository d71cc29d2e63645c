"""Working out a plan against the disk as it is now."""

import os
from collections.abc import Iterable
from functools import partial

from turnback.storage.git.running import git_says
from turnback.storage.notices import Kind, Notice, by_urgency
from turnback.storage.snapshots.state import (
    ANY_MODE,
    Change,
    State,
    parents_of,
    same,
)
from turnback.storage.strings import count, one_line
from turnback.storage.text.merge import keeping_mode, merge
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Mark, Write
from turnback.storage.workspace.kinds import TRAITS, OperationKind
from turnback.storage.workspace.paths import Disk
from turnback.storage.workspace.plan import Choice, Offer, Plan

_MAY_PASS = (Kind.NAME_TAKEN, Kind.NO_PERMISSION)  # so a later rewind tries those paths again


def _gives_way(path: str, lost: list[bytes]) -> Notice:
    if not lost:
        return Kind.REWRITE_STAYS.about(path)
    sample = one_line(next(filter(bytes.strip, lost), b"").decode(errors="replace"), 40)
    which = "" if not sample else f": “{sample}”" if len(lost) == 1 else f", from “{sample}” on"
    return Kind.LINES_GIVE_WAY.about(path, lines=count(len(lost), "edited line") + which)


class Planner:
    """Takes changes in the order they should be made, merging each into the ones before."""

    def __init__(self, workspace: Workspace, choice: Choice, journal: Journal) -> None:
        self.workspace = workspace
        self.choice = choice
        self.journal = journal
        self.notices: list[Notice] = []
        self.marks: list[Mark] = []
        self.pickable: dict[str, Change] = {}
        self.concerns_git = False
        self._disk = Disk(workspace)
        self._result: dict[str, State | None] = {}
        self._conflicts: dict[str, str] = {}
        self._respelled: dict[str, str] = {}  # what the disk calls the paths that were added
        self._unjoinable: set[str] = set()
        self._overlapping: dict[str, list[bytes]] = {}  # with the lines that would give way
        self._wished: dict[str, State | None] = {}  # what it would hold if nobody had edited it
        self._unattributed: dict[str, Write] = {}

    def add(self, change: Change) -> None:
        """Take a path from `change.before` to `change.after`."""
        if self._disk.is_part_of_database(change.path):
            return
        if change.path not in self._result:
            self._respelled[change.path] = self._disk.edited_by(change)
            change = change._replace(path=self._respelled[change.path])
        path = change.path
        if objection := self._disk.objection_to(change):
            self.notices.append(objection)
            return
        self._wished[path] = change.after
        current = self._result.get(path, self._disk[path])
        merging = partial(merge, self.workspace.store, current, change.before, change.after)
        merged = merging("lines")
        self._result[path] = merged.state
        if not merged.conflict:
            return
        self._conflicts.setdefault(path, merged.conflict)
        if not merged.by_lines:
            self._unjoinable.add(path)
            return
        if merged.overlaps:
            self._overlapping.setdefault(path, []).extend(merged.lost)
        # While it is undecided, the merge by lines is shown, since it singles out those that clash.
        if path in self.choice.both:
            self._result[path] = merging("both").state
        elif not self.choice.joins(path) and self.choice.for_conflict(path) != "stop":
            self._result[path] = keeping_mode(change.after, current)

    def offer(self, change: Change) -> bool:
        """List a change of unknown author. Returns whether the person chose to make it."""
        if change.path in self.choice.also:
            self.add(change)
        earlier = self._unattributed.get(change.path, change)
        self._unattributed[change.path] = Write(change.path, earlier.before, change.after)
        return change.path in self.choice.also

    def is_settled(self, path: str) -> bool:
        """Whether the disk already has what was asked for this path."""
        clean = path in self._result and path not in self._conflicts
        return clean and same(self._result[path], self._disk[path])

    def finish(
        self, kind: OperationKind, title: str, branches: Iterable[str], reverses: int | None = None
    ) -> Plan:
        choice = self.choice
        conflicts = {p: why for p, why in self._conflicts.items() if p not in choice.skip}
        joined = {p for p in conflicts.keys() - self._unjoinable if choice.joins(p)}
        unmoved = {path for path in joined if same(self._result[path], self._disk[path])}
        held = {p for p in conflicts.keys() - joined if choice.for_conflict(p) != "overwrite"}
        kept = sorted(unmoved | {path for path in held if choice.for_conflict(path) == "keep"})
        wanted = {
            path: self._settled(path, state)
            for path, state in self._result.items()
            if not same(state, self._disk[path]) or path in conflicts
        }
        final = {p: state for p, state in wanted.items() if p not in choice.skip and p not in held}
        hindrances = self._disk.make_writable(final, self._result)
        self.notices += hindrances
        wanted |= final
        hindered = {path for n in hindrances if n.kind in _MAY_PASS for path in n.paths}
        steps = [
            Write(p, self._disk[p], final[p]) for p in sorted(final) if final[p] != self._disk[p]
        ]
        self.notices += [
            Kind.OUTSIDE_WORKSPACE.about(s.path) for s in steps if os.path.isabs(s.path)
        ]
        mixed = (joined & choice.both) - unmoved
        self.notices += [Kind.BOTH_SIDES.about(path) for path in sorted(mixed)]
        overlapping = sorted((joined & self._overlapping.keys()) - unmoved - mixed)
        losses = [_gives_way(path, self._overlapping[path]) for path in overlapping]
        if lost := sorted(conflicts.keys() - held - joined):
            losses.insert(0, Kind.OVERWRITTEN.about(*lost))
        self.notices += [Kind.KEPT.about(path, why=conflicts[path]) for path in kept]
        # An undo that writes nothing has taken nothing out. Only a person's choice is worth noting.
        has_effect = steps or kept or self.concerns_git or TRAITS[kind].counts_without_writes
        return Plan(
            root=self.workspace.root,
            kind=kind,
            title=title,
            branches=tuple(branches),
            steps=tuple(steps),
            offers=tuple(self._offers(wanted, steps, conflicts)),
            marks=tuple(self._marks({*kept, *hindered}, mixed)) if has_effect else (),
            undecided=tuple(sorted(held.difference(kept))),
            notices=by_urgency(losses + self.notices),
            follows=self.journal.length,
            reverses=reverses,
            picked=choice.picks,
            pickable=self.pickable,
            merged=tuple(s.path for s in steps if s.path not in conflicts and self._is_merge(s)),
        )

    def _is_merge(self, step: Write) -> bool:
        wished = self._wished.get(step.path)
        return bool(wished and step.after and wished.blob != step.after.blob)

    def _marks(self, kept: set[str], mixed: set[str]) -> Iterable[Mark]:
        """A change that stays in the file, whole or beside other lines, is marked as kept."""
        in_use = {p for n in self.notices if n.kind is Kind.DATABASE_IN_USE for p in n.paths}
        for mark in self.marks:
            path = self._respelled.get(mark.path, mark.path)
            if path in self.choice.skip or path in in_use:
                continue
            stays = path in kept or path in mixed
            if stays and mark.undone and mark.subject in ("change", "kept"):
                yield Mark(mark.turn, mark.path, True, "kept")
            elif path not in kept:
                yield mark

    def _settled(self, path: str, state: State | None) -> State | None:
        state = keeping_mode(state, self._disk[path])
        if not state or state.mode != ANY_MODE:
            return state
        # The file is gone and its record has no mode, so only git can tell a script.
        asked = ["-C", self.workspace.root, "--literal-pathspecs", "ls-tree", "HEAD", "--", path]
        return state._replace(mode=0o755 if git_says(asked, "/").startswith("100755") else 0o644)

    def _offers(
        self, wanted: dict[str, State | None], steps: list[Write], conflicts: dict[str, str]
    ) -> Iterable[Offer]:
        planned = {step.path for step in steps}
        implied = {p for path in (*wanted, *self._unattributed) for p in parents_of(path)}
        for path in sorted(wanted):
            step = Write(path, self._disk[path], wanted[path])
            if path in conflicts:
                joinable = path not in self._unjoinable
                yield Offer(step, "conflict", path in planned, conflicts[path], joinable)
            elif path in self.choice.skip:
                yield Offer(step, "skipped", False)
            elif path in planned and path not in implied:
                chosen = path in self.choice.also
                yield Offer(step, "unattributed" if chosen else "planned", True)
        for path, step in sorted(self._unattributed.items()):
            if path not in self.choice.also and path not in implied:
                yield Offer(step, "unattributed", False)
