"""Working out a plan against the disk as it is now.

Each change is merged into what its path would hold after the changes before it, beginning with the
disk. So edits that are none of the plan's business stay. To undo two turns in a file of five lines:

    the disk        A b X d E    turn 1 wrote A, turn 2 wrote E, and the person wrote X
    E back to e     A b X d e
    A back to a     a b X d e    the plan's one step goes from the first row to this one

Where a change meets such an edit, the path is in conflict, and the person's `Choice` settles it.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from turnback.storage.git.running import git_says
from turnback.storage.notices import Kind, Notice, by_urgency
from turnback.storage.snapshots.state import ANY_MODE, Change, State, parents_of, same
from turnback.storage.text.merge import keeping_mode, merge
from turnback.storage.workspace.conflicts import Conflicts, Settlement
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Mark, Write
from turnback.storage.workspace.kinds import TRAITS, OperationKind
from turnback.storage.workspace.paths import Disk, States
from turnback.storage.workspace.plan import Choice, Offer, Plan


class Planner:
    """Builds one plan: `add` the changes in the order they should be made, and then `finish`.

    Callers put their own notices, marks and pickable changes into the public fields.
    """

    def __init__(self, workspace: Workspace, choice: Choice, journal: Journal) -> None:
        """Begin an empty plan for a workspace. It holds only while `journal` gains no entry."""
        self.workspace = workspace
        self.choice = choice
        self.journal = journal
        self.notices: list[Notice] = []
        self.marks: list[Mark] = []
        self.pickable: dict[str, Change] = {}
        self.concerns_git = False  # whether it settles what a turn did to git, and so has an effect
        self._disk = Disk(workspace)
        self._result: States = {}  # what each path would hold after the changes so far
        self._conflicts = Conflicts()
        self._respelled: dict[str, str] = {}  # what the disk calls the paths that were added
        self._unmerged: States = {}  # what each path would hold if nobody had edited it
        self._unattributed: dict[str, Write] = {}

    def add(self, change: Change) -> None:
        """Merge a change into what the plan will write at its path, keeping others' edits there.

        A clash is noted as a conflict. A path that may not be written gets a notice instead.
        """
        if self._disk.is_part_of_database(change.path):
            return
        if change.path not in self._result:
            self._respelled[change.path] = self._disk.edited_by(change)
            change = change._replace(path=self._respelled[change.path])
        path = change.path
        if objection := self._disk.objection_to(change):
            self.notices.append(objection)
            return
        self._unmerged[path] = change.after
        current = self._result.get(path, self._disk[path])
        merging = partial(merge, self.workspace.store, current, change.before, change.after)
        merged = merging("lines")
        self._result[path] = merged.state
        if not merged.conflict:
            return
        self._conflicts.add(path, merged)
        if not merged.by_lines:
            return
        # While it is undecided, the merge by lines is shown, since it singles out those that clash.
        if path in self.choice.both:
            self._result[path] = merging("both").state
        elif not self.choice.joins(path) and self.choice.for_conflict(path) != "stop":
            self._result[path] = keeping_mode(change.after, current)

    def offer(self, change: Change) -> bool:
        """List in the preview a change whose author is unknown, and add it only if it is ticked.

        Returns whether the person ticked it.
        """
        if change.path in self.choice.also:
            self.add(change)
        earlier = self._unattributed.get(change.path, change)
        self._unattributed[change.path] = Write(change.path, earlier.before, change.after)
        return change.path in self.choice.also

    def is_settled(self, path: str) -> bool:
        """Whether the disk already has the changes that were added for a path, with no conflict.

        An adopt counts such a path as brought, though it writes nothing there.
        """
        clean = path in self._result and path not in self._conflicts.reasons
        return clean and self._is_unchanged(path)

    def finish(
        self, kind: OperationKind, title: str, branches: Iterable[str], reverses: int | None = None
    ) -> Plan:
        """Turn the added changes into a plan: its writes, its preview's rows, marks and notices.

        Conflicts are settled as the person chose, and what the disk cannot hold is left out.
        """
        unchanged = set(filter(self._is_unchanged, self._conflicts.reasons))
        settlement = self._conflicts.settle(self.choice, unchanged)
        wanted = self._wanted(settlement)
        final = _without(wanted, self.choice.skip | settlement.unwritten)
        hindrances = self._disk.make_writable(final, self._result)
        steps = self._steps_to(final)
        self.notices += [*hindrances, *outside_workspace(steps), *settlement.notices()]
        # An undo that writes nothing has taken nothing out. Only a person's choice is worth noting.
        has_effect = (
            steps or settlement.kept or self.concerns_git or TRAITS[kind].counts_without_writes
        )
        return Plan(
            root=self.workspace.root,
            kind=kind,
            title=title,
            branches=tuple(branches),
            steps=tuple(steps),
            offers=tuple(self._offers(wanted | final, steps, settlement)),
            marks=tuple(self._marks_to_journal(settlement, hindrances)) if has_effect else (),
            undecided=settlement.undecided,
            notices=by_urgency(self.notices),
            follows=self.journal.length,
            reverses=reverses,
            picked=self.choice.picks,
            pickable=self.pickable,
            merged=tuple(self._cleanly_merged(steps, settlement)),
        )

    def _is_unchanged(self, path: str) -> bool:
        """Whether the changes added for a path come to what the disk holds already."""
        return same(self._result[path], self._disk[path])

    def _wanted(self, settlement: Settlement) -> States:
        """What the plan would write to each path, before anything is skipped or left out.

        A path that is already so on the disk is not there, unless it is in conflict, which the
        preview must still show.
        """
        return {
            path: self._with_real_mode(path, state)
            for path, state in self._result.items()
            if not self._is_unchanged(path) or path in settlement.reasons
        }

    def _with_real_mode(self, path: str, state: State | None) -> State | None:
        """Give a state from a checkpoint, which records no mode, the mode to write it with."""
        state = keeping_mode(state, self._disk[path])
        if not state or state.mode != ANY_MODE:
            return state
        # The file is gone and its record has no mode, so only git can tell a script.
        asked = ["-C", self.workspace.root, "--literal-pathspecs", "ls-tree", "HEAD", "--", path]
        return state._replace(mode=0o755 if git_says(asked, "/").startswith("100755") else 0o644)

    def _steps_to(self, final: States) -> list[Write]:
        """The writes, in order of path, that take the disk from what it holds to `final`."""
        writes = (Write(path, self._disk[path], final[path]) for path in sorted(final))
        return [write for write in writes if write.before != write.after]

    def _cleanly_merged(self, steps: Sequence[Write], settlement: Settlement) -> Iterator[str]:
        """Yield the written paths that keep someone else's edits, with no conflict."""
        for step in steps:
            unmerged = self._unmerged.get(step.path)
            keeps_edits = unmerged and step.after and unmerged.blob != step.after.blob
            if keeps_edits and step.path not in settlement.reasons:
                yield step.path

    def _marks_to_journal(self, settlement: Settlement, hindrances: list[Notice]) -> Iterator[Mark]:
        """Yield the callers' marks, corrected to what the plan really does to each path.

        A path that is skipped, or is a database in use, gets none. A change that stays in its
        file, whole or beside other lines, is marked as kept, so that a later rewind tries again.
        """
        in_use = _paths_in(self.notices, Kind.DATABASE_IN_USE)
        kept = settlement.kept | _paths_in(hindrances, Kind.NAME_TAKEN, Kind.NO_PERMISSION)
        for mark in self.marks:
            path = self._respelled.get(mark.path, mark.path)
            if path in self.choice.skip or path in in_use:
                continue
            stays = path in kept or path in settlement.mixed
            if stays and mark.undone and mark.subject in ("change", "kept"):
                yield Mark(mark.turn, mark.path, undone=True, subject="kept")
            elif path not in kept:
                yield mark

    def _offers(
        self, wanted: States, steps: Sequence[Write], settlement: Settlement
    ) -> Iterator[Offer]:
        """Yield the rows of the plan's preview, each ticked if the plan makes that change.

        `wanted` has what each path would get, also if it is skipped, and `steps` are the writes
        that the plan really makes. A folder that only comes or goes with what is in it gets no row.
        """
        planned = {step.path for step in steps}
        implied = {p for path in (*wanted, *self._unattributed) for p in parents_of(path)}
        for path in sorted(wanted):
            step = Write(path, self._disk[path], wanted[path])
            if why := settlement.reasons.get(path):
                by_lines = path not in self._conflicts.unjoinable
                yield Offer(step, "conflict", path in planned, why, by_lines)
            elif path in self.choice.skip:
                yield Offer(step, "skipped", ticked=False)
            elif path in planned and path not in implied:
                chosen = path in self.choice.also
                yield Offer(step, "unattributed" if chosen else "planned", ticked=True)
        for path in sorted(self._unattributed.keys() - self.choice.also - implied):
            yield Offer(self._unattributed[path], "unattributed", ticked=False)


def outside_workspace(steps: Iterable[Write]) -> list[Notice]:
    """A doubt for each write to a path outside the workspace, so that the person confirms it."""
    return [Kind.OUTSIDE_WORKSPACE.about(step.path) for step in steps if os.path.isabs(step.path)]


def _without(states: States, paths: frozenset[str]) -> States:
    """A copy of `states` that leaves out the paths which a plan must not write."""
    return {path: state for path, state in states.items() if path not in paths}


def _paths_in(notices: Iterable[Notice], *kinds: Kind) -> set[str]:
    """The paths that the notices of these kinds are about."""
    return {path for notice in notices if notice.kind in kinds for path in notice.paths}
