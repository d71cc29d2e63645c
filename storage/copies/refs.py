"""Keeping a lasting copy's repository abreast of the project's, and able to do without it."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from turnback.storage.files import write_private
from turnback.storage.git.repository import read_head, shared_git_folder
from turnback.storage.git.running import git
from turnback.storage.snapshots.state import parents_of

Refs = dict[str, str]
_SEEN = "turnback-refs.json"  # the project's refs as the copy last got them
_BORROWED = "borrowed"  # apart from `objects`, where the copy's own `git gc` would drop them
_OF_ONE_CHECKOUT = re.compile(r"refs/(stash$|worktree/|bisect/|rewritten/)")
_OBJECT_FILE = re.compile(r"[0-9a-f]{38,}|.*\.(pack|idx|promisor)")


def read_refs(root: str) -> tuple[Refs, Refs]:
    """The refs that name an object, and those that name another ref."""
    listed = git(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"], root).stdout
    rows = [line.split(" ") for line in os.fsdecode(listed).split("\n") if line]
    rows = [row for row in rows if not _OF_ONE_CHECKOUT.match(row[0])]
    return {r: name for r, name, to in rows if not to}, {r: to for r, _, to in rows if to}


def seen_refs(own: Path) -> Refs | None:
    """None unless this is a repository that turnback made."""
    with suppress(OSError, ValueError):
        return dict(json.loads((own / _SEEN).read_bytes()))
    return None


def note_seen(own: Path, refs: Refs) -> None:
    write_private(own / _SEEN, json.dumps(refs).encode(), durable=False)


def catch_up(copy: str, origin: str) -> None:
    """Move the refs that the project has moved, unless the copy moved them or stands on one."""
    own, shared = Path(copy, ".git"), shared_git_folder(origin)
    if (seen := seen_refs(own)) is None or shared is None:
        return
    theirs = read_refs(origin)[0]
    _borrow_objects(own, shared.resolve() / "objects")
    if theirs == seen:
        return
    ours, current = read_refs(copy)[0], f"refs/heads/{read_head(copy).branch}"
    folders = {folder for name in ours for folder in parents_of(name)}
    deleting, moving = [], []
    for name in {*seen, *theirs} - {current}:
        old, new = seen.get(name), theirs.get(name)
        is_blocked = name in folders or not ours.keys().isdisjoint(parents_of(name))
        if old != new and ours.get(name) in (old, new) and not is_blocked:
            if new:
                moving.append(f"update {name} {new} {ours.get(name, '0' * len(new))}\n")
                seen[name] = new
            else:
                deleting.append(f"delete {name}\n")
                del seen[name]
    orders = os.fsencode("".join(deleting + moving))
    if not git(["update-ref", "--no-deref", "--stdin"], copy, orders, check=False).returncode:
        note_seen(own, seen)


def _borrow_objects(own: Path, project: Path) -> None:
    """Hard links keep the objects that a `git gc` in the project deletes. git never edits one."""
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
    with suppress(OSError):
        for line in os.fsdecode((store / "info/alternates").read_bytes()).splitlines():
            yield (store / line).resolve()


def _link_missing(source: Path, target: Path) -> None:
    names = set(os.listdir(source))
    target.mkdir(parents=True, exist_ok=True)
    for name in filter(_OBJECT_FILE.fullmatch, names.difference(os.listdir(target))):
        try:
            os.link(source / name, target / name)
        except OSError:  # another disk
            Path(shutil.copy(source / name, target / "tmp_copying")).replace(target / name)
