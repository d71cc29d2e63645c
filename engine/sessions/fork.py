"""Making a new session that carries on from any turn of any branch. The parent is only read."""

import asyncio
import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.agent.loading import load_sdk
from turnback.engine.sessions.after_a_kill import journalled
from turnback.engine.sessions.archive import require_own_folder
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.engine.sessions.require_directory import require_record
from turnback.storage.archive.package import paths_of, remove_paths
from turnback.storage.claude.tasks import give_tasks, task_files
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.forks import Back, Fork, Worktree, forget_fork, save_fork
from turnback.storage.strings import count
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.copying import Json, left_out_of_copy, records_of, write_session
from turnback.storage.transcripts.lines import TOO_LONG
from turnback.storage.transcripts.model import Branch
from turnback.storage.unfinished import Forking
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.workspace.spelling import true_path


class NewWorktree(NamedTuple):
    """A worktree that is yet to be built, as a step of making its fork."""

    path: str
    origin: str
    build: Callable[[], Worktree]


def require_fork_point(branch: Branch, after: int) -> None:
    """Refuses a turn that the branch cannot be forked after. 0 is before its first."""
    if not 0 <= after <= branch.turns:
        raise BadRequest(
            f"There is no turn {after}: this session has {count(branch.turns, 'turn')}."
        )


async def make_fork(
    catalog: Catalog,
    branch: Branch,
    after: int,
    worktree: NewWorktree | None = None,
    back: Back | None = None,
) -> Branch:
    """Makes a fork that shares the first `after` turns, in `worktree` or the branch's directory.

    With `back`, it leaves the branch's worktree for the original workspace.
    """
    require_fork_point(branch, after)
    await reading(require_own_folder, catalog, branch)
    history = await load_history(catalog, branch)
    records = await reading(records_between, history, 1, after)
    return await write_fork(catalog, history, records, after, worktree, back)


async def discard_fork(catalog: Catalog, fork: Branch) -> None:
    """Take back a fork that was made a moment ago and has had no prompt."""
    if fork.file:
        remove_paths(paths_of(Path(fork.file)))
    forget_fork(catalog.folders.data, fork.id)
    await catalog.refresh()


def records_between(history: History, first: int, last: int) -> list[Json]:
    """Returns the transcript records of turns `first` to `last`, to copy into a new session.

    They come from the file that holds the last of the turns. Turns that this file lacks came before
    a compaction, so the model would not be sent them anyway.
    """
    if last < first:
        return []
    file = history.turn(last).file
    turns = [turn.as_filed for turn in history.turns[first - 1 : last] if turn.file == file]
    following = next((t.as_filed for t in history.turns[last : last + 1] if t.file == file), None)
    return records_of(file, turns, following)


def _uncopyable(turns: Sequence[NumberedTurn]) -> tuple[str, ...]:
    """Names the records of these turns that a fork's copy leaves out, such as damaged ones.

    It refuses if one is left out only for being too long, since the model would then lose
    something.
    """
    found = [
        (what, turn.number)
        for turn in turns
        if turn.file == turns[-1].file
        for what in left_out_of_copy(turn.file, [turn.as_filed])
    ]
    # Claude can do nothing with a damaged record either, but it can read a long one.
    if number := next((number for what, number in found if what == TOO_LONG), None):
        raise Refusal(
            f"Turn {number} holds {TOO_LONG}, which a fork would lose. Fork before that turn, "
            "or resume the session itself."
        )
    return tuple(dict.fromkeys(f"{what} in turn {number}" for what, number in found))


async def write_fork(
    catalog: Catalog,
    history: History,
    records: list[Json],
    shared: int,
    worktree: NewWorktree | None = None,
    back: Back | None = None,
) -> Branch:
    """Writes a new session from `records`, as a fork that shares the branch's first `shared` turns.

    It builds the worktree, copies the task list, saves the fork's record, and last writes the
    transcript. If that is cut short, all of it is taken back. With no records there is no
    transcript.
    """
    branch, folders = history.branch, catalog.folders
    require_record(branch)
    lost = await reading(_uncopyable, history.turns[:shared])
    cwd, inherited = branch.cwd, catalog.worktree(branch)
    if worktree:
        cwd = _same_place_in(worktree.path, true_path(cwd), workspace_root(cwd))
    elif back and inherited:
        cwd, inherited = _same_place_in(inherited.origin, cwd, inherited.path), None
    if not back and (left := catalog.worktrees_left(branch)):
        back = Back(left)
    session, file = str(uuid.uuid4()), None
    if records:
        session, file, records = await _copy_transcript(catalog, history, records, shared, cwd)
    path, origin = (worktree.path, worktree.origin) if worktree else ("", "")
    tasks = folders.claude / "tasks" / session
    forking = Forking(session, str(file or ""), str(tasks), worktree=path, origin=origin)

    def write() -> None:
        with journalled(folders, catalog.database, forking):
            own = worktree.build() if worktree else inherited
            if worktree:
                os.makedirs(cwd, exist_ok=True)
            if shared:
                home = folders.archived_copies if branch.archived else folders.claude
                give_tasks(folders.claude, session, task_files(home, branch.session))
            fork = Fork(session, branch.id, branch.session, shared, cwd, time.time(), not file, own)
            save_fork(folders.data, replace(fork, back=back, left_out=lost))
            if file:
                write_session(file, records)

    await writing(write)
    await catalog.refresh()
    return catalog.find(session)


def _same_place_in(new_root: str, directory: str, old_root: str) -> str:
    """Returns the directory that lies in `new_root` where `directory` lies in `old_root`."""
    return os.path.normpath(os.path.join(new_root, os.path.relpath(directory, old_root)))


class _Transcript(NamedTuple):
    session: str
    file: Path
    records: list[Json]


async def _copy_transcript(
    catalog: Catalog, history: History, records: list[Json], shared: int, cwd: str
) -> _Transcript:
    """Has the SDK copy records under a new session's id, for a fork in `cwd`. It writes nothing."""
    await load_sdk()
    from turnback.engine.agent.sessions import forked_records, project_key_for_directory

    branch = history.branch
    source = history.turn(shared).copies[0].session if shared else branch.session
    copying = forked_records(records, source, f"{branch.own_title} (fork)")
    session, copies = await reading(asyncio.run, copying)
    folder = project_key_for_directory(cwd) if cwd else Path(branch.file).parent.name
    return _Transcript(session, catalog.folders.projects / folder / f"{session}.jsonl", copies)
