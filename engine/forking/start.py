"""Starting a fork, with the files that it should have. A key and a command go the same way."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Literal, NamedTuple, Protocol

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.moments import After, Now, listing_of, resolve
from turnback.engine.files.tree import Tree
from turnback.engine.forking.worktree_setup import worktree_notices
from turnback.engine.forking.worktrees import bring_back, make_worktree_fork
from turnback.engine.operations.taking_out import is_applied
from turnback.engine.sessions.archive import archive_automatically
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import make_fork, require_fork_point
from turnback.engine.sessions.history import lacking_in
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.capture.walk import Progress
from turnback.storage.errors import Failure, Refusal
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import changed_paths

Files = Literal["turn", "edited", "now"]  # the turn's, those with a person's edits, or today's
_MOST_LOOKED_AT = 10  # turns


class Start(NamedTuple):
    """The files that a worktree could start from."""

    trees: dict[Files, Tree]  # just the turn's, unless something has changed since
    since: list[Notice]  # who changed what


class ForkPrompter(Protocol):
    async def choose_files(self, start: Start) -> Files | None:
        """Asked only if there is a choice or a gap. None calls the fork off."""

    def busy(
        self, activity: str, *, cancellable: bool = True
    ) -> AbstractContextManager[Progress]: ...

    def tell(self, notices: Sequence[Notice]) -> None:
        """What the fork lacks, and what may keep the project from running in its worktree."""


class Unasked:
    """For a fork that nobody watches. It takes the turn's files."""

    async def choose_files(self, start: Start) -> Files:
        return "turn"

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[Progress]:
        return nullcontext(lambda done, total: None)

    def tell(self, notices: Sequence[Notice]) -> None:
        pass


async def start_fork(
    catalog: Catalog, branch: Branch, after: int, person: ForkPrompter, *, worktree: bool
) -> Branch | None:
    if not worktree:
        with person.busy("Forking", cancellable=False):
            fork = await make_fork(catalog, branch, after)
        person.tell(lacking_in(catalog, fork))
        return fork
    if (tree := await choose_tree(catalog, branch, after, person)) is None:
        return None
    with person.busy("Making the worktree") as progress:
        fork = await fork_into_worktree(catalog, branch, after, tree, progress)
    await archive_automatically(catalog)
    person.tell([*lacking_in(catalog, fork), *worktree_notices(catalog, fork)])
    return fork


async def choose_tree(
    catalog: Catalog, branch: Branch, after: int, person: ForkPrompter
) -> Tree | None:
    """The files that a worktree starts from, or None if the person calls it off."""
    with person.busy("Looking at the files"):
        start = await starts_for(catalog, branch, after)
    chosen = await person.choose_files(start) if start.since or start.trees["turn"].gaps else "turn"
    return start.trees.get(chosen, start.trees["turn"]) if chosen else None


async def starts_for(catalog: Catalog, branch: Branch, after: int) -> Start:
    catalog.require_config()
    require_fork_point(branch, after)
    await bring_back(catalog, branch)
    require_directory(branch)
    return await reading(_starts, await open_files(catalog, branch), after)


async def fork_into_worktree(
    catalog: Catalog, branch: Branch, after: int, tree: Tree, progress: Progress | None = None
) -> Branch:
    listing = await reading(listing_of, await open_files(catalog, branch), tree, progress)
    return await make_worktree_fork(catalog, branch, after, listing, tree.commit, progress)


async def changes_beyond(catalog: Catalog, branch: Branch, after: int) -> Sequence[Notice]:
    """Names recent turns that a fork in the same directory would not have, but would find there."""
    files = await open_files(catalog, branch)
    shared = {turn.key for turn in files.history.turns[:after]}
    others = [t for t in files.turns[::-1] if t.key not in shared and t.as_filed.writes]
    with suppress(Failure, OSError):  # only a warning, which should not stop the fork
        found = await reading(lambda: [t for t in others[:_MOST_LOOKED_AT] if is_applied(files, t)])
        prompts = [f"“{turn.prompt[:40]}”" for turn in found]
        return [Kind.OTHERS_STILL_THERE.about(prompts=some(prompts, 2))] if found else []
    return []


def _starts(files: BranchFiles, after: int) -> Start:
    tree = resolve(files, After(after))
    # Only the last turn's files are expected to be on disk still.
    if after and after == len(files.history.turns) and tree.snapshot:
        with suppress(Refusal):
            return _since(files, tree, resolve(files, Now()).telling(*tree.notices))
    return Start({"turn": tree}, [])


def _since(files: BranchFiles, then: Tree, now: Tree) -> Start:
    time = files.history.turns[-1].started
    written = {
        path for turn in files.turns if turn.started > time for path in files.record(turn).changes
    }
    operations = (op for op in files.journal.in_force if op.time > time)
    moved = {step.path for op in operations if op.reverses is None for step in op.steps}
    changes = [change for change in then.diff(now) if change.is_recorded]
    edits = {c.path: c.after for c in changes if c.path not in written and c.path not in moved}
    named = set(changed_paths(changes))
    causes = {
        Kind.EDITED_SINCE: named & edits.keys(),
        Kind.OPERATED_ON_SINCE: named & moved,
        Kind.WRITTEN_SINCE: named & written - moved,
    }
    since = [kind.about(*sorted(paths)) for kind, paths in causes.items() if paths]
    return Start({"turn": then, "edited": then.with_paths(edits), "now": now}, since)
