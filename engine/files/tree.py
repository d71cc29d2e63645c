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
    """A snapshot, and the paths that differ from it. With no snapshot, only those are known."""

    trees: Trees = field(compare=False)
    snapshot: str | None
    overlay: Mapping[str, State | None] = field(default_factory=dict)
    notices: tuple[Notice, ...] = field(default=(), compare=False)
    commit: str = field(default="", compare=False)  # what git's HEAD was, if that is known

    @property
    def gaps(self) -> tuple[str, ...]:
        """What is not known of it."""
        return texts(self.notices, "gap", "uncovered")

    def get(self, path: str) -> State | None:
        if path in self.overlay:
            return self.overlay[path]
        if self.snapshot is None or os.path.isabs(path):
            return unknown(LeftOut.UNREPLAYABLE)
        return self.trees.lookup(self.snapshot, path)

    def diff(self, later: "Tree") -> list[Change]:
        """Each path that is known to differ, or that only one of the two knows."""
        paths = {*self.overlay, *later.overlay}
        changes = [Change(path, self.get(path), later.get(path)) for path in paths]
        if self.snapshot and later.snapshot:
            between = self.trees.diff(self.snapshot, later.snapshot)
            changes += [change for change in between if change.path not in paths]
        return sorted((c for c in changes if not same(c.before, c.after)), key=lambda c: c.path)

    def with_paths(self, states: Mapping[str, State | None]) -> "Tree":
        return replace(self, overlay={**self.overlay, **states})

    def telling(self, *notices: Notice) -> "Tree":
        return replace(self, notices=tuple(dict.fromkeys((*self.notices, *notices))))

    def over(self, other: "Tree") -> "Tree":
        """With whatever it does not know taken from another tree."""
        return self if self.snapshot else replace(self, snapshot=other.snapshot)

    def listing(self) -> dict[str, State]:
        """Every path, for a checkout."""
        listing = self.trees.flatten(self.snapshot) if self.snapshot else {}
        for path, state in self.overlay.items():
            if state is None:
                listing.pop(path, None)
            elif not unknown_reason(state) and not os.path.isabs(path):
                listing[path] = keeping_mode(state, listing.get(path)) or state
        return listing
