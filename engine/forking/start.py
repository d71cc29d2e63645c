"""Starting a fork, with the files that it should have. A key and a command go the same way."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Literal, NamedTuple, Protocol

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.causes import Causes, Period, read_causes
from turnback.engine.files.moments import After, Now, listing_of, resolve
from turnback.engine.files.tree import Tree
from turnback.engine.files.versions.writer import GIT, YOU, Writer
from turnback.engine.forking.worktree_setup import worktree_notices
from turnback.engine.forking.worktrees import bring_back, make_worktree_fork
from turnback.engine.operations.taking_out import is_applied
from turnback.engine.sessions.archive import archive_automatically
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import make_fork, require_fork_point
from turnback.engine.sessions.history import lacking_in
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.errors import Failure, Refusal
from turnback.storage.notices import Kind, Notice
from turnback.storage.progress import Progress, unwatched
from turnback.storage.strings import one_line, some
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
        return nullcontext(unwatched)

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
    files = await open_files(catalog, branch)
    then = await reading(resolve, files, After(after))
    if not (now := await reading(_now_if_comparable, files, after, then)):
        return Start({"turn": then}, [])
    ended = await reading(lambda: Period.of(files.record(files.history.turns[-1])).until)
    period = Period(ended, time.time())
    return await reading(
        _since, files, then, now, await read_causes(catalog, files.workspace, [period])
    )


async def fork_into_worktree(
    catalog: Catalog, branch: Branch, after: int, tree: Tree, progress: Progress = unwatched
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


def _now_if_comparable(files: BranchFiles, after: int, then: Tree) -> Tree | None:
    """Today's files. Only the last turn's are expected to be on disk still."""
    if after and after == len(files.history.turns) and then.snapshot:
        with suppress(Refusal):
            return resolve(files, Now()).telling(*then.notices)
    return None


def _since(files: BranchFiles, then: Tree, now: Tree, causes: Causes) -> Start:
    changes = [change for change in then.diff(now) if change.is_recorded]
    writers = {change.path: causes.of(change, causes.period) for change in changes}
    edits = {change.path: change.after for change in changes if writers[change.path] == [YOU]}
    family = {member.id for member in files.catalog.family(files.branch)}
    paths: dict[_Cause, list[str]] = {}
    for path in sorted(changed_paths(changes)):
        paths.setdefault(_cause_among(writers[path], family), []).append(path)
    in_order = sorted(paths, key=lambda cause: list(Kind).index(cause.kind))
    since = [cause.kind.about(*paths[cause], who=cause.session) for cause in in_order]
    return Start({"turn": then, "edited": then.with_paths(edits), "now": now}, since)


class _Cause(NamedTuple):
    kind: Kind
    session: str = ""  # its title


def _cause_among(writers: Sequence[Writer], family: set[str]) -> _Cause:
    """The one to name for a file. It counts as your edit only if nobody else changed it."""
    if any(writer.operation for writer in writers):
        return _Cause(Kind.OPERATED_ON_SINCE)
    if any(writer.id in family for writer in writers):
        return _Cause(Kind.WRITTEN_SINCE)
    if turns := [writer.owned for writer in writers if writer.owned]:
        return _Cause(Kind.BY_SESSION_SINCE, one_line(turns[-1].branch.title, 30))
    return _Cause(Kind.BY_GIT_SINCE if GIT in writers else Kind.EDITED_SINCE)
