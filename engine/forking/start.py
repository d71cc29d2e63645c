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
    """The sets of files that a fork's worktree could start from."""

    trees: dict[Files, Tree]  # just the turn's, unless today's can be compared with them
    since: list[Notice]  # who has changed which files since the turn


class ForkPrompter(Protocol):
    """The person who asked for a fork, as the app or a command stands in for them."""

    async def choose_files(self, start: Start) -> Files | None:
        """Asks which files the worktree should start from. None calls the fork off.

        It is asked only if the files have changed since the turn, or some of the turn's are not
        known.
        """

    def busy(
        self, activity: str, *, cancellable: bool = True
    ) -> AbstractContextManager[Progress]: ...

    def tell(self, notices: Sequence[Notice]) -> None:
        """Shows what the fork lacks, and what may keep the project from running in its worktree."""


class Unasked:
    """The prompter for a fork that nobody watches. It takes the turn's files, and shows nothing."""

    async def choose_files(self, start: Start) -> Files:
        return "turn"

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[Progress]:
        return nullcontext(unwatched)

    def tell(self, notices: Sequence[Notice]) -> None:
        pass


async def start_fork(
    catalog: Catalog, branch: Branch, after: int, person: ForkPrompter, *, worktree: bool
) -> Branch | None:
    """Forks a branch after a turn, in the same directory or in a new worktree.

    Returns the fork, or None if the person calls it off when asked which files to start from.
    """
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
    """Returns the files that a fork's worktree starts from, or None if the person calls it off.

    The person is asked only if files have changed since the turn, or some are not known.
    """
    with person.busy("Looking at the files"):
        start = await starts_for(catalog, branch, after)
    turns_files = start.trees["turn"]
    if not start.since and not turns_files.gaps:
        return turns_files
    chosen = await person.choose_files(start)
    return start.trees.get(chosen, turns_files) if chosen else None


async def starts_for(catalog: Catalog, branch: Branch, after: int) -> Start:
    """Works out which files a worktree forked after a turn could start from.

    After the last turn there may be a choice: the turn's files, those plus the person's edits, or
    today's.
    """
    catalog.require_config()
    require_fork_point(branch, after)
    await bring_back(catalog, branch)
    require_directory(branch)
    files = await open_files(catalog, branch)
    then = await reading(resolve, files, After(after))
    if not (now := await reading(_now_if_comparable, files, after, then)):
        return Start({"turn": then}, [])
    ended = await reading(lambda: Period.of(files.record(files.history.turns[-1])).until)
    causes = await read_causes(catalog, files.workspace, [Period(ended, time.time())])
    return await reading(_start_with_choices, files, then, now, causes)


async def fork_into_worktree(
    catalog: Catalog, branch: Branch, after: int, tree: Tree, progress: Progress = unwatched
) -> Branch:
    """Forks a branch after a turn, into a new worktree that holds the files of `tree`."""
    listing = await reading(listing_of, await open_files(catalog, branch), tree, progress)
    return await make_worktree_fork(catalog, branch, after, listing, tree.commit, progress)


async def changes_beyond(catalog: Catalog, branch: Branch, after: int) -> Sequence[Notice]:
    """Warns of recent turns that a fork in place would not know, but whose edits it would find."""
    files = await open_files(catalog, branch)
    shared = {turn.key for turn in files.history.turns[:after]}
    others = [t for t in files.turns[::-1] if t.key not in shared and t.as_filed.writes]
    with suppress(Failure, OSError):  # only a warning, which should not stop the fork
        found = await reading(lambda: [t for t in others[:_MOST_LOOKED_AT] if is_applied(files, t)])
        prompts = [f"“{turn.prompt[:40]}”" for turn in found]
        return [Kind.OTHERS_STILL_THERE.about(prompts=some(prompts, 2))] if found else []
    return []


def _now_if_comparable(files: BranchFiles, after: int, then: Tree) -> Tree | None:
    """Returns today's files, if it makes sense to offer them beside the turn's files `then`.

    That is so only for a last turn that has a snapshot, since only its files are expected to be on
    disk still.
    """
    if after and after == len(files.history.turns) and then.snapshot:
        with suppress(Refusal):
            return resolve(files, Now()).with_notices(*then.notices)
    return None


def _start_with_choices(files: BranchFiles, then: Tree, now: Tree, causes: Causes) -> Start:
    """Returns the three starts for a worktree, with notices of who changed what since the turn.

    They are the turn's files `then`, those plus the files that only the person edited, and today's.
    """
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
    """Who changed a file since the turn, as the kind of notice that says so."""

    kind: Kind
    session: str = ""  # the title of the other session, if one did


def _cause_among(writers: Sequence[Writer], family: set[str]) -> _Cause:
    """Picks which of a file's writers to name as the cause of its change since the turn.

    It counts as the person's edit only if nobody else changed the file. `family` holds the ids of
    the forked branch and its relatives.
    """
    if any(writer.operation for writer in writers):
        return _Cause(Kind.OPERATED_ON_SINCE)
    if any(writer.id in family for writer in writers):
        return _Cause(Kind.WRITTEN_SINCE)
    if turns := [writer.owned for writer in writers if writer.owned]:
        return _Cause(Kind.BY_SESSION_SINCE, one_line(turns[-1].branch.title, 30))
    return _Cause(Kind.BY_GIT_SINCE if GIT in writers else Kind.EDITED_SINCE)
