"""A moment's files, as a value."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from turnback.storage.notices import Notice, texts
from turnback.storage.snapshots.state import Change, LeftOut, State, same, unknown, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.merge import keeping_mode


@dataclass(frozen=True)
class Tree:
    """The files at one moment: a snapshot, and an overlay of the paths that differ from it.

    With no snapshot, only the overlay's paths are known.
    """

    trees: Trees = field(compare=False)
    snapshot: str | None
    overlay: Mapping[str, State | None] = field(default_factory=dict)
    notices: tuple[Notice, ...] = field(default=(), compare=False)
    commit: str = field(default="", compare=False)  # what git's HEAD was, if that is known

    @property
    def gaps(self) -> tuple[str, ...]:
        """The sentences that tell a person what is not known of these files."""
        return texts(self.notices, "gap", "uncovered")

    def get(self, path: str) -> State | None:
        """What a path held at this moment: None if it did not exist, or an unknown state.

        A path outside the overlay is unknown if there is no snapshot, or if it lies outside the
        workspace.
        """
        if path in self.overlay:
            return self.overlay[path]
        if self.snapshot is None or os.path.isabs(path):
            return unknown(LeftOut.UNREPLAYABLE)
        return self.trees.lookup(self.snapshot, path)

    def diff(self, later: "Tree") -> list[Change]:
        """The changes from this tree to a later one, sorted by path.

        A path that only one of the two knows is included, with an unknown side.
        """
        paths = {*self.overlay, *later.overlay}
        changes = [Change(path, self.get(path), later.get(path)) for path in paths]
        if self.snapshot and later.snapshot:
            between = self.trees.diff(self.snapshot, later.snapshot)
            changes += [change for change in between if change.path not in paths]
        return sorted((c for c in changes if not same(c.before, c.after)), key=lambda c: c.path)

    def with_paths(self, states: Mapping[str, State | None]) -> "Tree":
        """A copy of the tree in which these paths have these states. None removes a path."""
        return replace(self, overlay={**self.overlay, **states})

    def with_notices(self, *notices: Notice) -> "Tree":
        """A copy of the tree with more notices for the person, each kept once."""
        return replace(self, notices=tuple(dict.fromkeys((*self.notices, *notices))))

    def over(self, other: "Tree") -> "Tree":
        """Fills the paths that this tree does not know from another tree's snapshot.

        A tree that has a snapshot of its own is returned as it is.
        """
        return self if self.snapshot else replace(self, snapshot=other.snapshot)

    def listing(self) -> dict[str, State]:
        """Every path of the tree with its state, as a checkout writes them.

        An overlay's state that is unknown, or lies outside the workspace, is passed over. One from
        a checkpoint has no permissions, and takes those of the snapshot.
        """
        listing = self.trees.flatten(self.snapshot) if self.snapshot else {}
        for path, state in self.overlay.items():
            if state is None:
                listing.pop(path, None)
            elif not unknown_reason(state) and not os.path.isabs(path):
                listing[path] = keeping_mode(state, listing.get(path)) or state
        return listing
