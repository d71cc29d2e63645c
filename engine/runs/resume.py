"""Starting a session, and going on with one."""

import asyncio
import json
import math
import os
import shlex
import uuid

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.agent.contract import Listener, RunResult, RunSpec
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.forking.worktree_setup import worktree_settings, worktree_variables
from turnback.engine.forking.worktrees import bring_back
from turnback.engine.recording.rewind_notice import rewound_since
from turnback.engine.runs.after_a_run import transcript_of
from turnback.engine.runs.conversation import Conversation
from turnback.engine.runs.worktree_guard import guard_for
from turnback.engine.sessions.archive import origin_notes, put_back
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import make_fork
from turnback.engine.sessions.history import History, load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.claude.idle import close_idle_session, open_sessions
from turnback.storage.claude.settings import expected_mode
from turnback.storage.claude.whereabouts import Whereabouts, whereabouts
from turnback.storage.config import RunSettings
from turnback.storage.conversations import recall
from turnback.storage.errors import Refusal
from turnback.storage.git.repository import read_head
from turnback.storage.moved_paths import moved
from turnback.storage.snapshots.turn_log import read_logs
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.workspace.spelling import true_path
from turnback.storage.worktrees.contents import files_gone, is_present
from turnback.storage.worktrees.note import read_note

CONTINUE = "Continue from where you stopped."
_LITTER = {".claude", ".DS_Store"}


class OpenElsewhere(Refusal):
    def __init__(self, place: Whereabouts) -> None:
        super().__init__(
            f"This session is open in another process ({place.text}), and resuming it here too "
            "would split the conversation. Fork it instead, or close it there."
        )
        self.place = place


class Continuation(Struct, frozen=True):
    prompt: str
    settings: RunSettings


def new_run(cwd: str, prompt: str, settings: RunSettings) -> RunSpec:
    """Returns the spec for starting a new session in `cwd` with a prompt."""
    if not os.path.isdir(cwd):
        raise Refusal(f"There is no directory {cwd}. Name one that exists.")
    return RunSpec(str(uuid.uuid4()), true_path(cwd), True, prompt, settings)


def require_closed(catalog: Catalog, branch: Branch) -> None:
    """Refuses if any process has a session open, for whoever needs its file to itself.

    An idle client of turnback's is closed first, so this blocks.
    """
    close_idle_session(catalog.folders, branch.session)
    require_no_writer(catalog, branch)


def require_no_writer(catalog: Catalog, branch: Branch) -> None:
    """Raises `OpenElsewhere` if another process has the session open. This can block.

    An idle client of turnback's does not count, since it either goes on itself or makes way.
    """
    process = open_sessions(catalog.folders).get(branch.session)
    if process and not branch.abandoned:
        raise OpenElsewhere(whereabouts(process))


async def make_resumable(catalog: Catalog, branch: Branch) -> Branch:
    """Gets a branch ready to be resumed, and returns the branch that the resume writes to.

    A removed worktree is restored, and an archived session is put back. An abandoned path, which
    Claude refuses to resume, is forked.
    """
    await reading(require_no_writer, catalog, branch)
    await bring_back(catalog, branch)
    require_directory(branch)
    await reading(_require_checkout, catalog, await load_history(catalog, branch))
    if branch.abandoned:
        return await make_fork(catalog, branch, branch.turns)
    return await put_back(catalog, branch) if branch.archived else branch


async def resumed_run(
    catalog: Catalog, branch: Branch, prompt: str, settings: RunSettings
) -> RunSpec:
    """Gets a branch ready, and returns the spec for sending it a prompt.

    The spec keeps the agent in its worktree, and tells it of files that were rewound or have moved.
    """
    warnings = await reading(origin_notes, catalog, branch)
    branch = await make_resumable(catalog, branch)
    history = await load_history(catalog, branch)
    context = []
    if history.turns:
        last = history.turns[-1].original
        workspace = workspace_of(catalog, branch)
        context.append(await reading(rewound_since, workspace, last.turn.started))
        if os.path.realpath(last.home) != os.path.realpath(branch.cwd) and not branch.worktree:
            context.append(f"The project has moved from {last.home} to {branch.cwd}.")
    return RunSpec(
        session=branch.session,
        cwd=branch.cwd,
        is_new=not branch.file,
        prompt=prompt,
        settings=settings,
        guard=guard_for(catalog, branch),
        context="\n".join(filter(None, context)),
        warnings=tuple(warnings),
        variables=await reading(worktree_variables, catalog, branch),
        claude_settings=await reading(worktree_settings, catalog, branch),
    )


def continuation(history: History, settings: RunSettings) -> Continuation | None:
    """Returns how to go on with a run that stopped early: a prompt, and twice the limit it hit.

    None means that the last turn did not stop early.
    """
    if not history.turns or history.turns[-1].status not in STOPPED:
        return None
    last = history.turns[-1].as_filed
    if last.status == "max_turns" and 0 < last.limit < 10**6:
        settings = replace(
            settings, max_turns=max(settings.max_turns or 0, math.ceil(2 * last.limit))
        )
    elif last.status == "budget" and last.limit > 0:
        settings = replace(
            settings, max_budget_usd=max(settings.max_budget_usd or 0, 2 * last.limit)
        )
    return Continuation(CONTINUE, settings)


def lost_history(history: History) -> str | None:
    """Returns a warning if Claude would resume with less history than turnback shows."""
    if history.lacking:
        return history.lacking[0].text
    for turn in reversed(history.turns):
        if turn.as_filed.gap and not history.branch.abandoned:
            return (
                f"The transcript has a gap in turn {turn.number}, so Claude may resume without "
                "what came before it. Fork the session to close the gap."
            )
        if turn.as_filed.compactions:
            return f"Claude has only a summary of what came before the end of turn {turn.number}."
    return None


def with_mode(catalog: Catalog, cwd: str, settings: RunSettings) -> RunSettings:
    """Returns the settings with the mode that Claude is expected to choose filled in, for display.

    Run with the original settings, so that Claude itself chooses.
    """
    mode = settings.permission_mode or expected_mode(catalog.folders.claude, cwd)
    return replace(settings, permission_mode=mode)


async def execute(
    catalog: Catalog, spec: RunSpec, listener: Listener, stop: asyncio.Event
) -> RunResult:
    """Runs one prompt on a client of its own, which is closed afterwards."""
    return await Conversation(catalog).send(spec, listener, stop)


def claude_command(catalog: Catalog, branch: Branch) -> list[str]:
    """Returns the command that resumes a branch in the user's own `claude`, in its directory."""
    exists = transcript_of(catalog, branch.session)
    command = ["claude", "--resume" if exists else "--session-id", branch.session]
    if branch.session.startswith("-"):  # on its own it would be taken for an option
        command[1:] = [f"--resume={branch.session}"]
    chosen = recall(catalog.folders.data, branch.session)
    if chosen.model:
        command.append(f"--model={chosen.model}")
    if chosen.mode:
        command.append(f"--permission-mode={chosen.mode}")
    guard = guard_for(catalog, branch)
    if guard is None:
        return command
    settings = guard.settings() | worktree_settings(catalog, branch)
    settings["env"] |= worktree_variables(catalog, branch)
    return [*command, "--settings", json.dumps(settings)]


def shell_line(catalog: Catalog, branch: Branch) -> str:
    """Returns a line to paste in a shell, which resumes a branch in the user's own `claude`."""
    return f"cd -- {shlex.quote(branch.cwd)} && {shlex.join(claude_command(catalog, branch))}"


def _require_checkout(catalog: Catalog, history: History) -> None:
    """Refuses to resume a session whose worktree or checkout has lost its files.

    In an empty folder where a checkout was, git would work on the repository around it.
    """
    branch = history.branch
    if (own := catalog.worktree(branch)) and not is_present(own.path, read_note(own.path)):
        raise files_gone(own.path)
    root = workspace_root(branch.cwd)
    if own or not history.turns or root == true_path(branch.cwd):
        return
    if set(os.listdir(branch.cwd)) <= _LITTER and not _ran_in(catalog, history, root):
        raise Refusal(
            f"The session's checkout {branch.cwd} is now an empty folder, so git there would work "
            f"on {root}. Check it out again, or say where it went with "
            f"`turnback move {branch.id[:8]} DIRECTORY`."
        )


def _ran_in(catalog: Catalog, history: History, root: str) -> bool:
    """Whether a session ran in the repository at `root`, and not in a checkout inside it.

    Its last turn's log tells. With no log, that is assumed if it wrote nothing and saw the same git
    branch.
    """
    last = history.turns[-1].as_run
    if seen := [one for one in read_logs(catalog.folders.data, last.prompt_ids) if one.workspace]:
        return moved(catalog.places(history.branch), seen[0].workspace) == root
    wrote = any(turn.as_run.writes for turn in history.turns)
    return not wrote and last.git_branch in ("", read_head(root).branch)
