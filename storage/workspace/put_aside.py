"""Bringing back the lines that a hook had put aside when it was ended.

Tools such as pre-commit and lint-staged take what is not being committed out of the working files
while they check. If the terminal closes, they die before they put it back.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from turnback.storage.git.commit_command import Cancelled
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State
from turnback.storage.text.lines import are_files
from turnback.storage.text.merge import merge
from turnback.storage.threads import Abandoned, not_abandoned
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Write
from turnback.storage.workspace.writing import write_steps


@contextmanager
def guarding_the_rest(
    workspace: Workspace, as_committed: Mapping[str, State | None], store: ObjectStore, token: str
) -> Iterator[None]:
    """Around a commit: if it is cancelled, put back the uncommitted lines that a hook put aside.

    Those are what the working files had beyond `as_committed`, whose contents `store` has. Edits
    made meanwhile stay, and a file in which they clash is left alone.
    """
    before = {path: workspace.observe(path) for path, bare in as_committed.items() if bare}
    try:
        yield
    except (Cancelled, Abandoned):
        with not_abandoned():
            steps = (_way_back(workspace, p, before[p], as_committed[p], store) for p in before)
            write_steps(workspace, list(filter(None, steps)), f"{token}-back", forgiving=True)
        raise


def _way_back(
    workspace: Workspace, path: str, whole: State | None, bare: State | None, store: ObjectStore
) -> Write | None:
    """The write that gives a file back the uncommitted lines that a cancelled hook took out of it.

    `whole` is the file before the commit, and `bare` is its part that was being committed. Returns
    None if nothing is missing, or if the lines clash with edits made since.
    """
    now = workspace.observe(path)
    if not (now and whole and bare and are_files(now, whole, bare)) or now == whole:
        return None
    saved = bare._replace(blob=workspace.store.put(store.get(bare.blob)), mode=now.mode)
    merged = merge(workspace.store, now, saved, whole)
    if merged.conflict or merged.state in (None, now):
        return None
    return Write(path, now, merged.state)
