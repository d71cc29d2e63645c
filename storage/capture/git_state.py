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
    """The name of the stored state, or "" if there is none."""
    statuses, memory = list(_statuses(workspace.root)), workspace.folder / "git-state"
    if not statuses:
        return ""
    question = f"{_FORMAT}:{hash(tuple(map(signature_of, statuses)))}"
    with suppress(OSError, ValueError):
        asked, name = memory.read_text().split()
        if asked == question and workspace.store.has(name):
            workspace.store.pin(name)
            return name
    can_be_remembered = all(map(is_settled, statuses))
    state = read_state(workspace.root)
    name = workspace.store.put(json.dumps(state, sort_keys=True).encode()) if state else ""
    if can_be_remembered:
        write_private(memory, f"{question} {name}".encode(), durable=False)
    return name


def git_state_now(workspace: Workspace) -> GitState:
    with suppress(OSError, Failure):  # the store is full or damaged, which is told elsewhere
        return load_git_state(workspace.store, record_git_state(workspace))
    return read_state(workspace.root)


def load_git_state(store: ObjectStore, name: str) -> GitState:
    return dict(json.loads(store.get(name))) if name else {}


def _statuses(root: str) -> Iterator[os.stat_result]:
    if (own := git_folder(root)) and (shared := shared_git_folder(root)):
        folders = (found for kind in REFS for found in os.walk(shared / kind))
        refs = (f"{at}/{name}" for at, _, names in folders for name in names)
        for path in (*(f"{own}/{n}" for n in _OWN), *(f"{shared}/{n}" for n in _SHARED), *refs):
            with suppress(OSError):
                yield os.stat(path)
