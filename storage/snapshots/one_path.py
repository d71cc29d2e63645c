"""Following one path through many snapshots, without opening the rest of them."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State, parents_of
from turnback.storage.snapshots.trees import Trees, entry_state


class OnePath(Trees):
    """Its diffs hold only this path and the folders above it."""

    def __init__(self, store: ObjectStore, path: str) -> None:
        super().__init__(store)
        self._paths = [*parents_of(path), path]
        self._entries: dict[tuple[str, str], State | None] = {}
        self._found: dict[tuple[str, str], State | None] = {}

    def lookup(self, tree: str, path: str) -> State | None:
        if (tree, path) not in self._found:
            self._found[tree, path] = super().lookup(tree, path)
        return self._found[tree, path]

    def entry(self, tree: str, name: str) -> State | None:
        if (tree, name) not in self._entries:
            found = _entry_named(name).match(self.store.get(tree)) if tree else None
            self._entries[tree, name] = found and entry_state(int(found[1], 8), found[2].hex())
        return self._entries[tree, name]

    def diff(self, old_tree: str, new_tree: str) -> Iterator[Change]:
        for path in self._paths if old_tree != new_tree else ():
            before, after = self.lookup(old_tree, path), self.lookup(new_tree, path)
            if before != after:
                yield Change(path, before, after)


@lru_cache(256)
def _entry_named(name: str) -> re.Pattern[bytes]:
    """It passes over whole entries, since a plain search could match inside a name or an id."""
    wanted = re.escape(os.fsencode(name))
    return re.compile(rb"(?:[^\0]+\0.{20})*?([0-7]+) %s\0(.{20})" % wanted, re.DOTALL)
