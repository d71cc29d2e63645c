"""Snapshots as git trees.

Two things go beyond what git itself writes, and git reads both: modes keep every permission bit,
and a path that was left out is a gitlink whose id is the reason (see `state.unknown`).
"""

import os
import re
import stat
from collections.abc import Iterator, Mapping

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import (
    Change,
    LeftOut,
    State,
    is_folder,
    is_repository_name,
    unknown,
)

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_GITLINK = 0o160000
_TYPE_BITS = {
    "file": stat.S_IFREG,
    "link": stat.S_IFLNK,
    "folder": stat.S_IFDIR,
    "unknown": _GITLINK,
}

Listing = Mapping[str, State]  # here alone, a folder's `blob` is its own tree


def write_tree(store: ObjectStore, listing: Listing) -> str:
    """Store one folder's entries as a git tree, and return the tree's id."""
    entries = sorted(  # git sorts a folder as if its name ended in a slash
        (os.fsencode(name) + (b"/" if state.kind == "folder" else b""), state)
        for name, state in listing.items()
    )
    rows = []
    for name, state in entries:
        mode = _TYPE_BITS[state.kind] | state.mode
        rows.append(b"%o %s\0%s" % (mode, name.rstrip(b"/"), bytes.fromhex(state.blob)))
    return store.put(b"".join(rows), b"tree")


def stored_parts(store: ObjectStore, tree: str) -> Iterator[tuple[str, bytes, bool]]:
    """Each object that a tree holds, as git sees it: its id, its name, and whether it is a tree."""
    for mode, name, blob in _ENTRY.findall(store.get(tree)):
        if (kind := stat.S_IFMT(int(mode, 8))) != _GITLINK:
            yield blob.hex(), name, kind == stat.S_IFDIR


class Trees:
    """Reads snapshots, remembering the folders it has opened."""

    def __init__(self, store: ObjectStore) -> None:
        self.store = store
        self._listings: dict[str, Listing] = {"": {}}

    def listing(self, tree: str) -> Listing:
        """The entries of one stored folder, by name. Each folder is read only once."""
        if tree not in self._listings:
            listing = {
                os.fsdecode(name): entry_state(int(mode, 8), blob.hex())
                for mode, name, blob in _ENTRY.findall(self.store.get(tree))
            }
            # Older snapshots hold what is inside `.jj` and the like.
            stores = dict.fromkeys(filter(is_repository_name, listing), unknown(LeftOut.REPOSITORY))
            self._listings[tree] = listing | stores
        return self._listings[tree]

    def entry(self, tree: str, name: str) -> State | None:
        """What a stored folder has under one name, or None if nothing."""
        return self.listing(tree).get(name)

    def lookup(self, tree: str, path: str) -> State | None:
        """What a snapshot has at a path. Everything inside an unknown folder is unknown."""
        state: State | None = State("folder", 0, tree)
        for name in path.split("/"):
            if state is None or state.kind != "folder":
                return state if state and state.kind == "unknown" else None
            state = self.entry(state.blob, name)
        return _without_tree(state)

    def diff(self, old_tree: str, new_tree: str) -> Iterator[Change]:
        """Each path that differs, folders before what is in them. "" is the empty tree."""
        ahead = self._differing(old_tree, new_tree, "")  # a stack, since trees can be deep
        while ahead:
            path, before, after = ahead.pop()
            if _without_tree(before) != _without_tree(after):
                yield Change(path, _without_tree(before), _without_tree(after))
            if not any(state and state.kind == "unknown" for state in (before, after)):
                ahead += self._differing(_tree_of(before), _tree_of(after), f"{path}/")

    def _differing(
        self, old_tree: str, new_tree: str, prefix: str
    ) -> list[tuple[str, State | None, State | None]]:
        """The path and both states of each entry in which two folders differ, last name first."""
        if old_tree == new_tree:
            return []
        old, new = self.listing(old_tree), self.listing(new_tree)
        names = sorted({name for name, _ in old.items() ^ new.items()}, reverse=True)
        return [(prefix + name, old.get(name), new.get(name)) for name in names]

    def reachable(self, tree: str) -> set[str]:
        """The ids of all the trees and blobs that a snapshot is made of."""
        found, folders = set(), [tree]
        while folders:
            if (folder := folders.pop()) not in found:
                found.add(folder)
                for state in self.listing(folder).values():
                    if state.kind == "folder":
                        folders.append(state.blob)
                    elif state.kind != "unknown":
                        found.add(state.blob)
        return found

    def flatten(self, tree: str) -> dict[str, State]:
        """Every path in a snapshot, folders included, with its state."""
        return {change.path: change.after for change in self.diff("", tree) if change.after}


def entry_state(mode: int, blob: str) -> State:
    """The state that an entry of a stored tree stands for, given its mode and id."""
    kind = stat.S_IFMT(mode)
    if kind == _GITLINK:
        return State("unknown", 0, blob)
    if kind == stat.S_IFLNK:
        return State("link", 0, blob)
    return State("folder" if kind == stat.S_IFDIR else "file", stat.S_IMODE(mode), blob)


def _without_tree(state: State | None) -> State | None:
    """A state with a folder's tree id cleared, so that a folder does not change with its files."""
    return state._replace(blob="") if state and state.kind == "folder" else state


def _tree_of(state: State | None) -> str:
    """The id of a folder's tree. For anything else it is "", the empty tree."""
    return state.blob if state and is_folder(state) else ""
