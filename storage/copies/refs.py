"""Keeping a lasting copy's repository abreast of the project's, and able to do without it."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.files import write_private
from turnback.storage.git.repository import read_head, shared_git_folder
from turnback.storage.git.running import git
from turnback.storage.snapshots.state import parents_of

Refs = dict[str, str]  # by their full names
_SEEN = "turnback-refs.json"  # the project's refs as the copy last got them
_BORROWED = "borrowed"  # apart from `objects`, where the copy's own `git gc` would drop them
_OF_ONE_CHECKOUT = re.compile(r"refs/(stash$|worktree/|bisect/|rewritten/)")
_OBJECT_FILE = re.compile(r"[0-9a-f]{38,}|.*\.(pack|idx|promisor)")


class ListedRefs(NamedTuple):
    direct: Refs  # each with its object
    symbolic: Refs  # each with the ref that it points to


def read_refs(root: str) -> ListedRefs:
    """A repository's refs, less those that belong to one checkout, such as the stash."""
    listed = git(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"], root).stdout
    refs = ListedRefs({}, {})
    for line in filter(None, os.fsdecode(listed).split("\n")):
        ref, name, target = line.split(" ")
        if _OF_ONE_CHECKOUT.match(ref):
            continue
        if target:
            refs.symbolic[ref] = target
        else:
            refs.direct[ref] = name
    return refs


def seen_refs(own: Path) -> Refs | None:
    """The project's refs as a copy's `.git` last got them.

    None unless turnback made that `.git`.
    """
    with suppress(OSError, ValueError):
        return dict(json.loads((own / _SEEN).read_bytes()))
    return None


def note_seen(own: Path, refs: Refs) -> None:
    """Record the project's refs in a copy's `.git`, to tell later which side has moved one."""
    write_private(own / _SEEN, json.dumps(refs).encode(), durable=False)


def catch_up(copy: str, origin: str) -> None:
    """Give a copy's repository the project's new objects, and the changes to the project's refs.

    A ref stays as it is if the copy has moved it too, or has it checked out.
    """
    own, shared = Path(copy, ".git"), shared_git_folder(origin)
    if (seen := seen_refs(own)) is None or shared is None:
        return
    theirs = read_refs(origin).direct
    _borrow_objects(own, shared.resolve() / "objects")
    if theirs == seen:
        return
    ours, current = read_refs(copy).direct, f"refs/heads/{read_head(copy).branch}"
    deleting, moving = [], []
    for name in _refs_to_follow(seen, theirs, ours) - {current}:
        if new := theirs.get(name):
            moving.append(f"update {name} {new} {ours.get(name, '0' * len(new))}\n")
            seen[name] = new
        else:
            deleting.append(f"delete {name}\n")
            del seen[name]
    orders = os.fsencode("".join(deleting + moving))
    if not git(["update-ref", "--no-deref", "--stdin"], copy, orders, check=False).returncode:
        note_seen(own, seen)


def _refs_to_follow(seen: Refs, theirs: Refs, ours: Refs) -> set[str]:
    """The refs that the project has changed since they were `seen`, and the copy has left alone.

    One whose name clashes with a ref of the copy, as `a` does with `a/b`, is not among them.
    """
    folders = {folder for name in ours for folder in parents_of(name)}
    names = set()
    for name in {*seen, *theirs}:
        old, new = seen.get(name), theirs.get(name)
        is_blocked = name in folders or not ours.keys().isdisjoint(parents_of(name))
        if old != new and ours.get(name) in (old, new) and not is_blocked:
            names.add(name)
    return names


def _borrow_objects(own: Path, project: Path) -> None:
    """Hard-link the project's git objects into a copy's `.git`, and let its git find them.

    So the copy keeps the objects that a `git gc` in the project deletes. git never edits an
    object's file, so sharing one is safe.
    """
    borrowed, stores = own / _BORROWED, [own / "objects", project]
    for store in stores:
        stores += [s for s in _alternates_of(store) if s not in stores and s != borrowed.resolve()]
    for folder in (folder for store in stores[1:] for folder in store.glob("*")):
        with suppress(FileNotFoundError, NotADirectoryError):  # as when git is packing them
            _link_missing(folder, borrowed / folder.name)
    borrowed.mkdir(exist_ok=True)
    places = os.fsencode(f"../{_BORROWED}\n{project}\n")
    if (file := own / "objects/info/alternates").read_bytes() != places:
        write_private(file, places)


def _alternates_of(store: Path) -> Iterator[Path]:
    """The other object folders from which a git object folder borrows."""
    with suppress(OSError):
        for line in os.fsdecode((store / "info/alternates").read_bytes()).splitlines():
            yield (store / line).resolve()


def _link_missing(source: Path, target: Path) -> None:
    """Hard-link the object and pack files that `target` lacks, or copy them from another disk."""
    names = set(os.listdir(source))
    target.mkdir(parents=True, exist_ok=True)
    for name in filter(_OBJECT_FILE.fullmatch, names.difference(os.listdir(target))):
        try:
            os.link(source / name, target / name)
        except OSError:  # another disk
            Path(shutil.copy(source / name, target / "tmp_copying")).replace(target / name)
