"""Recording the state of a workspace's repository. Git is asked only if its files have changed."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from turnback.storage.capture.stat_cache import is_settled, signature_of
from turnback.storage.errors import Failure
from turnback.storage.files import write_private
from turnback.storage.git.repository import git_folder, shared_git_folder
from turnback.storage.git.state import REFS, GitState, read_state
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.workspace.directory import Workspace

_FORMAT = 2  # a state that was remembered without tags would make every tag look new
_OWN = ("HEAD", "index", "logs/HEAD", "reftable/tables.list", "sequencer/todo")
_SHARED = ("config", "packed-refs", "refs/stash", "logs/refs/stash", "reftable/tables.list")


def record_git_state(workspace: Workspace) -> str:
    """Store the state of a workspace's repository, and return its id, or "" if there is none.

    The last id is remembered with a fingerprint of git's files. While those are unchanged, it is
    used again and git is not started.
    """
    statuses, memory = list(_statuses(workspace.root)), workspace.folder / "git-state"
    if not statuses:
        return ""
    fingerprint = f"{_FORMAT}:{hash(tuple(map(signature_of, statuses)))}"
    with suppress(OSError, ValueError):
        last_fingerprint, name = memory.read_text().split()
        if last_fingerprint == fingerprint and workspace.store.has(name):
            workspace.store.pin(name)
            return name
    can_be_remembered = all(map(is_settled, statuses))
    state = read_state(workspace.root)
    name = workspace.store.put(json.dumps(state, sort_keys=True).encode()) if state else ""
    if can_be_remembered:
        write_private(memory, f"{fingerprint} {name}".encode(), durable=False)
    return name


def git_state_now(workspace: Workspace) -> GitState:
    """The state of a workspace's repository now: remembered if unchanged, else read from git."""
    with suppress(OSError, Failure):  # the store is full or damaged, which is told elsewhere
        return load_git_state(workspace.store, record_git_state(workspace))
    return read_state(workspace.root)


def load_git_state(store: ObjectStore, name: str) -> GitState:
    """The repository's state that is stored under an id. For "" it is empty."""
    return dict(json.loads(store.get(name))) if name else {}


def _statuses(root: str) -> Iterator[os.stat_result]:
    """The statuses of the files in `.git` that change whenever the repository's state does."""
    if not ((own := git_folder(root)) and (shared := shared_git_folder(root))):
        return
    paths = [f"{own}/{name}" for name in _OWN] + [f"{shared}/{name}" for name in _SHARED]
    for kind in REFS:
        for folder, _, names in os.walk(shared / kind):
            paths += [f"{folder}/{name}" for name in names]
    for path in paths:
        with suppress(OSError):
            yield os.stat(path)
