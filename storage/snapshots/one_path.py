"""Following one path through many snapshots, without opening the rest of them."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State, parents_of
from turnback.storage.snapshots.trees import Trees, entry_state


class OnePath(Trees):
    """A reader of snapshots whose diffs hold only one path and the folders above it."""

    def __init__(self, store: ObjectStore, path: str) -> None:
        super().__init__(store)
        self._paths = [*parents_of(path), path]
        self._entries: dict[tuple[str, str], State | None] = {}
        self._found: dict[tuple[str, str], State | None] = {}

    def lookup(self, tree: str, path: str) -> State | None:
        """What a snapshot has at a path, remembered for the next call."""
        if (tree, path) not in self._found:
            self._found[tree, path] = super().lookup(tree, path)
        return self._found[tree, path]

    def entry(self, tree: str, name: str) -> State | None:
        """What a tree has under one name, found without parsing the tree's other entries."""
        if (tree, name) not in self._entries:
            found = _entry_named(name).match(self.store.get(tree)) if tree else None
            state = entry_state(int(found["mode"], 8), found["id"].hex()) if found else None
            self._entries[tree, name] = state
        return self._entries[tree, name]

    def diff(self, old_tree: str, new_tree: str) -> Iterator[Change]:
        """How the one path, and each folder above it, differs between two snapshots."""
        if old_tree == new_tree:
            return
        for path in self._paths:
            before, after = self.lookup(old_tree, path), self.lookup(new_tree, path)
            if before != after:
                yield Change(path, before, after)


@lru_cache(256)
def _entry_named(name: str) -> re.Pattern[bytes]:
    """A pattern that finds the mode and id of one name in the bytes of a git tree.

    It passes over whole entries, since a plain search could match inside a name or an id.
    """
    wanted = re.escape(os.fsencode(name))
    return re.compile(rb"(?:[^\0]+\0.{20})*?(?P<mode>[0-7]+) %s\0(?P<id>.{20})" % wanted, re.DOTALL)
