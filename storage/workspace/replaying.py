"""Working out what a run of commits becomes when one is folded into another, or dropped.

Nothing is checked out. A change is moved past one commit at a time, as if the two swapped places,
and that needs a merge only for the files that both touch. To fold F into A:

    A        B        F           x is a file, and each commit has a line of its own in it
    x=a      x=ab     x=Ab        F changes a to A
    x=a      x=A      x=Ab        F has moved past B
    x=A               x=Ab        F is a part of A, and the last tree is as it was

To drop a commit, its opposite moves forwards in the same way, until it leaves the run.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from turnback.storage.errors import Refusal
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.git.entries import is_file, mode_of
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State
from turnback.storage.text.merge import merge
from turnback.storage.workspace.restaging import Blobs, NewEntry

Version = str | NewEntry  # what one path holds: a git entry, new content, or "" if it is absent


class Sides(NamedTuple):
    """A change to one path: its version before and after."""

    old: Version
    new: Version

    def inverted(self) -> "Sides":
        """The change that takes this one back."""
        return Sides(self.new, self.old)


@dataclass
class Step:
    """One commit of a replay, with the message and changes that it is to have afterwards."""

    commit: WholeCommit
    message: str
    changes: dict[str, Sides]

    @classmethod
    def of(cls, commit: WholeCommit) -> "Step":
        """Take a commit into a replay as it is, for a fold or a drop to alter there."""
        changes = {path: Sides(*sides) for path, sides in commit.changes.items()}
        return cls(commit, commit.message, changes)


class Replay:
    """Folds and drops commits in memory. `steps` are the commits, oldest first.

    A method that meets a conflict raises a Refusal that names it.
    """

    def __init__(self, root: str, steps: Sequence[Step], paths: Iterable[str]) -> None:
        """Load every version of `paths`, the files whose changes will be folded or dropped."""
        self.steps, self._store = list(steps), Scratch(Path(os.devnull))
        concerned = _with_other_names(set(paths), steps)
        versions: list[Version] = []
        for step in steps:
            for path in concerned & step.changes.keys():
                versions += step.changes[path]
        self._blobs = Blobs(root, (version for version in versions if isinstance(version, str)))

    def step(self, name: str) -> Step:
        """Find the commit with this full hash among those being replayed."""
        return next(step for step in self.steps if step.commit.name == name)

    def fold(self, fixup: Step, target: Step) -> None:
        """Make a fixup's change a part of the earlier commit `target`, and remove the fixup.

        The change is moved back past each commit in between, so the last commit's files stay the
        same.
        """
        between = self.steps[self._index_of(target) + 1 : self._index_of(fixup)]
        moving = fixup.changes
        for step in reversed(between):
            moving = dict(self._back_past(step, path, sides) for path, sides in moving.items())
        for path, sides in moving.items():
            target.changes[path] = target.changes.get(path, sides)._replace(new=sides.new)
        del self.steps[self._index_of(fixup)]

    def drop(self, dropped: Step) -> dict[str, Sides]:
        """Remove a commit, and take its change out of each later one.

        Returns what that changes in the last commit's files.
        """
        at = self._index_of(dropped)
        moving = {path: sides.inverted() for path, sides in dropped.changes.items()}
        for step in self.steps[at + 1 :]:
            moving = dict(self._on_past(step, path, sides) for path, sides in moving.items())
        del self.steps[at]
        return moving

    def remaining(self) -> list[Step]:
        """The commits to make, less those that a fold or drop has emptied.

        A commit that was empty from the start stays.
        """
        return [s for s in self.steps if not s.commit.changes or any(self._real_changes(s))]

    def content_of(self, version: Version) -> bytes:
        """The bytes of a file's version, whether git has them or a merge has just made them."""
        return version.content if isinstance(version, NewEntry) else self._blobs[version]

    def _index_of(self, step: Step) -> int:
        """The position of a commit in the replay, counted from the oldest."""
        return next(at for at, other in enumerate(self.steps) if other is step)

    def _real_changes(self, step: Step) -> Iterator[str]:
        """Yield the paths that a replayed commit still changes. A fold or drop can cancel some."""
        for path, sides in step.changes.items():
            original = step.commit.changes.get(path)
            is_untouched = original and Sides(*original) == sides
            if is_untouched or not self._are_same(sides.old, sides.new):
                yield path

    def _back_past(self, step: Step, path: str, change: Sides) -> tuple[str, Sides]:
        """Swap a change with the commit before it, as a fold does on its way to its target.

        `step` is altered to come after the change. Returns the change as it is before that commit,
        with the path that the file had then.
        """
        if path not in step.changes:
            return path, change
        earlier = step.commit.moved_from.get(path, path)
        found = step.changes[earlier].old
        made = self._merged(found, change, step, path)
        step.changes[earlier] = step.changes[earlier]._replace(old=made)
        step.changes[path] = step.changes[path]._replace(new=change.new)
        return earlier, Sides(found, made)

    def _on_past(self, step: Step, path: str, change: Sides) -> tuple[str, Sides]:
        """Swap a change with the commit after it, as a drop does with its commit's opposite.

        `step` is altered to come before the change. Returns the change as it is after that commit,
        with the path that the file has then.
        """
        if path not in step.changes:
            return path, change
        moved_to = {old: new for new, old in step.commit.moved_from.items()}
        later = moved_to.get(path, path)
        left = step.changes[later].new
        made = self._merged(left, change, step, path)
        step.changes[path] = step.changes[path]._replace(old=change.new)
        step.changes[later] = step.changes[later]._replace(new=made)
        return later, Sides(left, made)

    def _merged(self, version: Version, change: Sides, step: Step, path: str) -> Version:
        """Merge a change into another version of its file, to move it past the commit `step`.

        Refuses, naming that commit, if both changed the same lines or a side is no file.
        """
        if version == change.old:
            return change.new
        now, old, new = map(self._state_of, (version, *change))
        merged = merge(self._store, now, old, new) if now and old and new else None
        if not (merged and merged.state) or merged.overlaps:
            raise Refusal(f"That conflicts with {step.commit.label} in {path}.")
        return NewEntry(f"{merged.state.mode:o}", self._store.get(merged.state.blob))

    def _are_same(self, first: Version, second: Version) -> bool:
        """Whether two versions hold the same, even if only one is stored in git yet."""
        state = self._state_of(first)
        return first == second or (state is not None and state == self._state_of(second))

    def _state_of(self, version: Version) -> State | None:
        """A version as a state that the merge can read, or None if it is not an ordinary file."""
        mode = version.mode if isinstance(version, NewEntry) else mode_of(version)
        if not is_file(mode):
            return None
        return State("file", int(mode, 8), self._store.put(self.content_of(version)))


def _with_other_names(paths: set[str], steps: Sequence[Step]) -> set[str]:
    """Add to `paths` the names that those files had earlier or get later, through renames.

    A replay follows a change through renames, so it needs the file's contents under each name.
    """
    moves = [{*move} for step in steps for move in step.commit.moved_from.items()]
    for move in (*moves, *reversed(moves)):
        if move & paths:
            paths |= move
    return paths
