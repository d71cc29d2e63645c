"""The exact file changes an action would make, worked out against the disk as it is now."""

import os
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from turnback.storage.errors import explain
from turnback.storage.snapshots.merge import Clash, Conflict, OnClash, keeping_mode, merge
from turnback.storage.snapshots.state import (
    ANY_MODE,
    Change,
    State,
    is_folder,
    parents_of,
    same,
    unknown_reason,
)
from turnback.storage.text import count, one_line, some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import KEPT, Adoption, Journal, Kind, Mark, Step

OnConflict = Literal["stop", "keep", "merge", "overwrite"]


class Choice(Struct, frozen=True):
    """What a person decided about single paths."""

    on_conflict: OnConflict = "stop"
    skip: frozenset[str] = frozenset()  # leave these as they are, for now
    also: frozenset[str] = frozenset()  # include these, though their author is unknown
    keep: frozenset[str] = frozenset()
    overwrite: frozenset[str] = frozenset()
    lines: frozenset[str] = frozenset()  # merge these line by line
    both: frozenset[str] = frozenset()  # keep the clashing lines of both sides

    def for_clash(self, path: str) -> OnClash:
        if path in self.both:
            return "both"
        return "target" if path in self.lines or self.for_conflict(path) == "merge" else "stop"

    def for_conflict(self, path: str) -> OnConflict:
        if path in self.overwrite:
            return "overwrite"
        return "keep" if path in self.keep else self.on_conflict


class Offer(Struct, frozen=True):
    """A change that a preview lists, whether or not the plan makes it."""

    step: Step
    why: Literal["planned", "skipped", "unattributed", "conflict"]
    ticked: bool
    conflict: str = ""
    by_lines: bool = False  # whether the conflict can be settled line by line


class Plan(Struct, frozen=True):
    root: str
    kind: Kind
    title: str
    branches: tuple[str, ...]
    steps: tuple[Step, ...]
    offers: tuple[Offer, ...]
    marks: tuple[Mark, ...]
    undecided: tuple[str, ...]  # conflicts that stop it
    uncovered: tuple[str, ...]
    doubts: tuple[str, ...]  # reasons to show it before applying it
    notes: tuple[str, ...]
    follows: int  # how long the journal was when it was made
    reverses: int | None = None
    adoption: Adoption | None = None
    merged: tuple[str, ...] = ()  # paths that keep other edits, with no conflict

    @property
    def changed(self) -> list[str]:
        return changed_paths(self.steps)

    @property
    def is_empty(self) -> bool:
        return not (self.steps or self.marks or self.undecided) and self.reverses is None

    @property
    def conflicts(self) -> list[str]:
        return [offer.step.path for offer in self.offers if offer.conflict]


def changed_paths(steps: Sequence[Step | Change]) -> list[str]:
    """The paths that are written, less folders that only come or go with what is in them."""
    implied = {parent for step in steps for parent in parents_of(step.path)}
    return [step.path for step in steps if step.path not in implied and step.before != step.after]


def _gives_way(path: str, lost: list[bytes]) -> str:
    if not lost:
        return f"{path} keeps what was written over the same lines, so look it over."
    sample = one_line(next(filter(bytes.strip, lost), b"").decode(errors="replace"), 40)
    which = "" if not sample else f": “{sample}”" if len(lost) == 1 else f", from “{sample}” on"
    return f"{path} loses {count(len(lost), 'edited line')}{which}. Its other edits stay."


class Planner:
    """Takes changes in the order they should be made, merging each into the ones before."""

    def __init__(self, workspace: Workspace, choice: Choice, journal: Journal) -> None:
        self.workspace = workspace
        self.choice = choice
        self.journal = journal
        self.uncovered: list[str] = []
        self.doubts: list[str] = []
        self.notes: list[str] = []
        self.marks: list[Mark] = []
        self._disk: dict[str, State | None] = {}
        self._result: dict[str, State | None] = {}
        self._conflicts: dict[str, str] = {}
        self._unjoinable: set[str] = set()
        self._overlapping: dict[str, list[bytes]] = {}  # with the lines that would give way
        self._wished: dict[str, State | None] = {}  # what it would hold if nobody had edited it
        self._unattributed: dict[str, Step] = {}

    def add(self, change: Change, source_variants: Iterable[State] = ()) -> None:
        """Take a path from `change.before` to `change.after`."""
        path = change.path
        if (problem := self._out_of_bounds(change)) is not None:
            self.uncovered.append(problem)
            return
        self._wished[path] = change.after
        current = self._result.get(path, self._disk[path])
        source = next((v for v in source_variants if same(v, current)), change.before)
        try:
            self._result[path] = merge(self.workspace.store, current, source, change.after)
        except Conflict as conflict:
            self._conflicts.setdefault(path, str(conflict))
            self._result[path] = keeping_mode(change.after, current)
            if not isinstance(conflict, Clash):
                self._unjoinable.add(path)
                return
            if conflict.overlaps:
                self._overlapping.setdefault(path, []).extend(conflict.lost)
            on_clash = self.choice.for_clash(path)
            if on_clash == "stop" and self.choice.for_conflict(path) == "stop":
                on_clash = "target"  # only to be shown: it singles out the lines that clash
            if on_clash != "stop":
                store = self.workspace.store
                self._result[path] = merge(store, current, source, change.after, on_clash=on_clash)

    def offer(self, change: Change) -> bool:
        """List a change of unknown author. Returns whether the person chose to make it."""
        if change.path in self.choice.also:
            self.add(change)
        earlier = self._unattributed.get(change.path, change)
        self._unattributed[change.path] = Step(change.path, earlier.before, change.after)
        return change.path in self.choice.also

    def is_settled(self, path: str) -> bool:
        """Whether the disk already has what was asked for this path."""
        clean = path in self._result and path not in self._conflicts
        return clean and same(self._result[path], self._disk[path])

    def finish(
        self, kind: Kind, title: str, branches: Iterable[str], reverses: int | None = None
    ) -> Plan:
        choice = self.choice
        conflicts = {p: why for p, why in self._conflicts.items() if p not in choice.skip}
        joined = {p for p in conflicts.keys() - self._unjoinable if choice.for_clash(p) != "stop"}
        unmoved = {path for path in joined if same(self._result[path], self._disk[path])}
        held = {p for p in conflicts.keys() - joined if choice.for_conflict(p) != "overwrite"}
        kept = sorted(unmoved | {path for path in held if choice.for_conflict(path) == "keep"})
        wanted = {
            path: self._settled(path, state)
            for path, state in self._result.items()
            if not same(state, self._disk[path]) or path in conflicts
        }
        final = {p: state for p, state in wanted.items() if p not in choice.skip and p not in held}
        self._give_parents(final)
        self._spare_full_folders(final)
        steps = [
            Step(p, self._disk[p], final[p]) for p in sorted(final) if final[p] != self._disk[p]
        ]
        if outside := [step.path for step in steps if os.path.isabs(step.path)]:
            self.doubts += [f"{path} is outside the workspace." for path in outside]
        mixed = (joined & choice.both) - unmoved
        self.notes += [f"{path} gets both sides' lines, so look it over." for path in sorted(mixed)]
        overlapping = sorted((joined & self._overlapping.keys()) - unmoved - mixed)
        losses = [_gives_way(path, self._overlapping[path]) for path in overlapping]
        if lost := sorted(conflicts.keys() - held - joined):
            losses.insert(0, f"Later edits to {some(lost)} are overwritten.")
        self.uncovered += [f"{path} was kept as it is: {conflicts[path]}." for path in kept]
        return Plan(
            root=self.workspace.root,
            kind=kind,
            title=title,
            branches=tuple(branches),
            steps=tuple(steps),
            offers=tuple(self._offers(wanted, steps, conflicts)),
            marks=tuple(self._marks(set(kept), mixed)),
            undecided=tuple(sorted(held.difference(kept))),
            uncovered=tuple(dict.fromkeys(self.uncovered)),
            doubts=tuple(dict.fromkeys(self.doubts)),
            notes=tuple(dict.fromkeys(losses + self.notes)),
            follows=self.journal.length,
            reverses=reverses,
            merged=tuple(s.path for s in steps if s.path not in conflicts and self._is_merge(s)),
        )

    def _is_merge(self, step: Step) -> bool:
        wished = self._wished.get(step.path)
        return bool(wished and step.after and wished.blob != step.after.blob)

    def _marks(self, kept: set[str], mixed: set[str]) -> Iterable[Mark]:
        """A change that stays in the file, whole or beside other lines, is marked as kept."""
        for mark in self.marks:
            if mark.path in self.choice.skip:
                continue
            stays = mark.path in kept or mark.path in mixed
            if stays and mark.turn.endswith(KEPT):
                continue
            if stays and mark.undone:
                yield from (mark, Mark(mark.turn + KEPT, mark.path, True))
            elif mark.path not in kept:
                yield mark

    def _out_of_bounds(self, change: Change) -> str | None:
        path = change.path
        if {"", ".", "..", ".git"} & set(path.lower().removeprefix("/").split("/")):
            return f"{path} was left alone: turnback never writes there."
        if unknown_reason(change.after):
            return f"{path} was left alone: what it should hold is not known."
        try:
            on_disk = self._on_disk(path)
        except OSError as error:
            return f"{path} was left alone: it could not be saved first ({explain(error)})."
        if unknown_reason(on_disk):
            return f"{path} was left alone: it is not an ordinary file now."
        from_checkpoint = any(s and s.mode == ANY_MODE for s in (change.before, change.after))
        if from_checkpoint and on_disk and on_disk.kind == "link":
            return f"{path} was left alone: checkpoints do not cover links."
        return None

    def _on_disk(self, path: str) -> State | None:
        if path not in self._disk:
            self._disk[path] = self.workspace.observe(path)
        return self._disk[path]

    def _settled(self, path: str, state: State | None) -> State | None:
        state = keeping_mode(state, self._disk[path])
        return state._replace(mode=0o644) if state and state.mode == ANY_MODE else state

    def _give_parents(self, final: dict[str, State | None]) -> None:
        """Everything that will exist needs real folders above it."""
        for path in sorted(self._result):
            above = {p: final.get(p, self._on_disk(p)) for p in parents_of(path)}
            obstacle = next(
                (p for p, state in above.items() if state and not is_folder(state)), None
            )
            if obstacle is None:
                missing = [parent for parent, state in above.items() if state is None]
                for parent in missing if final.get(path) else ():
                    was_folder = is_folder(self._disk[parent])
                    final[parent] = self._disk[parent] if was_folder else State("folder", 0o755)
            elif final.get(path) or obstacle not in final:
                self.uncovered.append(f"{path} was left alone: {obstacle} is a link or a file now.")
                final.pop(path, None)

    def _spare_full_folders(self, final: dict[str, State | None]) -> None:
        for path in sorted(final, reverse=True):
            if is_folder(self._disk[path]) and not is_folder(final[path]):
                names = os.listdir(self.workspace.absolute(path))
                inside = [f"{path}/{name}" for name in names]
                if staying := [p for p in inside if final.get(p, True) is not None]:
                    told = f"The folder {path} stays, since it is not empty."
                    if final.pop(path) is not None:
                        self.uncovered.append(told)
                    elif not all(p in self._result for p in staying):  # those are named anyway
                        self.notes.append(told)

    def _offers(
        self, wanted: dict[str, State | None], steps: list[Step], conflicts: dict[str, str]
    ) -> Iterable[Offer]:
        planned = {step.path for step in steps}
        implied = {p for path in (*wanted, *self._unattributed) for p in parents_of(path)}
        for path in sorted(wanted):
            step = Step(path, self._disk[path], wanted[path])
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
