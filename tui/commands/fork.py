"""The `fork` command, and the flags about a fork's start that `try` shares with it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, get_args

import click
from msgspec.structs import replace

from turnback.engine.forking.start import Files, Start, changes_beyond, start_fork
from turnback.engine.forking.worktrees import bring_back
from turnback.engine.runs.model_and_mode import settings_for
from turnback.engine.runs.resume import resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import require_fork_point
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.config import RunSettings
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Kind, Notice, as_json, texts
from turnback.storage.progress import Progress
from turnback.storage.transcripts.model import Branch
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.commands.running import (
    RUN_ON_ERROR,
    require_prompt,
    run_and_report,
    run_options,
    run_settings,
)

after_option = click.option(
    "--after", type=click.IntRange(0), metavar="N", help="Fork after this turn. Default: the last."
)
files_option = click.option(
    "--files",
    "which",
    type=click.Choice(get_args(Files)),
    default="turn",
    help="Which files the worktree starts with: as the last turn left them, with your edits too, "
    "or as they are now.",
)

# For each value of --files, the kinds of change since the turn that the worktree gets too.
_TAKES = {"turn": (), "edited": (Kind.EDITED_SINCE,), "now": tuple(Kind)}


@command("fork", on_error=RUN_ON_ERROR)
@id_argument()
@click.argument("prompt", required=False)
@after_option
@click.option(
    "--worktree", is_flag=True, help="Give the fork its own directory, with that turn's files."
)
@files_option
@run_options
async def fork_command(
    console: Console,
    name: str | None,
    prompt: str | None,
    after: int | None,
    worktree: bool,
    which: Files,
    **flags: Any,
) -> None:
    """Fork a session after a turn, and run PROMPT in the fork."""
    branch, catalog = await console.find(name), console.catalog
    after = fork_point(branch, after, which, worktree=worktree)
    if prompt is not None:
        await _prepare_to_run(catalog, branch, prompt)
    person = FilesByFlag(console, which)
    if not worktree and (others := await changes_beyond(catalog, branch, after)):
        person.notices += others
        console.warn(f"{others[0].text} --worktree gives a fork its own files.")
    fork = await start_fork(catalog, branch, after, person, worktree=worktree)
    assert fork  # the flags never call it off
    if prompt is None:
        console.result(
            {"id": fork.id, "cwd": fork.cwd, "status": "done", "notices": as_json(person.notices)},
            [f"Forked as {fork.id} in {fork.cwd}"],
        )
        return
    if worktree:
        console.warn(f"Its worktree is {fork.cwd}")
    settings = settings_for_fork(catalog, branch, flags)
    await run_and_report(
        console, await resumed_run(catalog, fork, prompt, settings), person.notices
    )


async def _prepare_to_run(catalog: Catalog, parent: Branch, prompt: str) -> None:
    """Refuse a prompt that could not run, before a fork is made for it.

    If the parent's worktree was removed, this brings it back.
    """
    require_prompt(prompt)
    catalog.require_config()
    await bring_back(catalog, parent)
    require_directory(parent)


def fork_point(branch: Branch, after: int | None, which: Files, *, worktree: bool) -> int:
    """Return the last turn that a fork shares with its parent, and refuse a wrong --files."""
    after = branch.turns if after is None else after
    require_fork_point(branch, after)
    if which != "turn" and not (worktree and after == branch.turns):
        raise BadRequest("--files is for a worktree that starts after the last turn.")
    return after


def settings_for_fork(catalog: Catalog, parent: Branch, flags: dict[str, Any]) -> RunSettings:
    """Return a fork's run settings: the config's, with its parent's model, and then the flags."""
    model = settings_for(catalog, parent.session).model
    return run_settings(replace(catalog.config.run, model=model), flags)


class FilesByFlag:
    """Answers the questions of starting a fork from --files, and collects notices for JSON."""

    def __init__(self, console: Console, which: Files) -> None:
        self.console, self.which = console, which
        self.notices: list[Notice] = []

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[Progress]:
        """Show the progress of making a fork on the status line. A command has no cancel key."""
        return self.console.busy(activity)

    def tell(self, notices: Sequence[Notice]) -> None:
        """Print notices about the new fork on stderr, and keep them for the command's JSON."""
        self.notices += notices
        self.console.warn(*texts(notices))

    async def choose_files(self, start: Start) -> Files:
        """Choose a worktree's files as --files says, and warn of later changes that it lacks."""
        left_out = [notice for notice in start.since if notice.kind not in _TAKES[self.which]]
        self.notices += [*start.trees["turn"].notices, *left_out]
        self.console.warn(*start.trees["turn"].gaps)
        if left_out:
            heading = "The fork starts without these later changes; `--files now` includes them."
            self.console.warn(heading, *texts(left_out))
        return self.which
