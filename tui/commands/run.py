"""run, resume and fork."""

import asyncio
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, get_args

import click
from msgspec.structs import replace

from turnback.engine.agent.contract import Answer, Request, RunSpec
from turnback.engine.forking.start import Files, Start, changes_beyond, start_fork
from turnback.engine.forking.worktrees import bring_back
from turnback.engine.runs.model_and_mode import keep_from_flags, settings_for
from turnback.engine.runs.resume import continuation, execute, lost_history, new_run, resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import require_fork_point
from turnback.engine.sessions.history import load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.config import PermissionMode, RunSettings
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Kind, Notice, as_json, texts
from turnback.storage.progress import Progress
from turnback.storage.strings import one_line
from turnback.storage.transcripts.entries import Entry, Marker, ToolCall
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.commands.frame import FAILED, Console, command, id_argument, options

_ON_ERROR = {"id": None, "cwd": None, "status": "error"}
_PROTECTED = re.compile("requested permissions to (edit|write to) ")  # as of .git and .claude
limit_options = options(
    click.option(
        "--permission-mode",
        type=click.Choice(get_args(PermissionMode)),
        metavar="MODE",
        help=f"One of {', '.join(get_args(PermissionMode))}.",
    ),
    click.option(
        "--allow",
        metavar="TOOL",
        multiple=True,
        help="A tool, or a rule such as 'Bash(pytest *)', that would else be denied. Repeatable.",
    ),
    click.option(
        "--max-turns",
        type=click.IntRange(1),
        metavar="N",
        help="Stop after N replies of the model.",
    ),
    click.option(
        "--max-budget-usd",
        type=click.FloatRange(0, min_open=True),
        metavar="USD",
        help="Stop at this cost.",
    ),
)
run_options = options(click.option("--model", help="The model to use."), limit_options)
after_option = click.option(
    "--after", type=click.IntRange(0), metavar="N", help="The last turn to share. Default: all."
)
files_option = click.option(
    "--files",
    "which",
    type=click.Choice(get_args(Files)),
    default="turn",
    help="The worktree gets the last turn's files, those with your edits, or all as they are now.",
)


@command("run", on_error=_ON_ERROR)
@click.argument("prompt")
@click.option(
    "--cwd", metavar="DIR", default=".", type=click.Path(), help="Where to run. Default: here."
)
@run_options
async def run_command(console: Console, prompt: str, cwd: str, **flags: Any) -> None:
    """Start a session."""
    await _run(
        console, new_run(cwd, _not_blank(prompt), run_settings(console.catalog.config.run, flags))
    )


@command("resume", on_error=_ON_ERROR)
@id_argument()
@click.argument("prompt", required=False)
@run_options
async def resume_command(
    console: Console, name: str | None, prompt: str | None, **flags: Any
) -> None:
    """Go on with a session.

    With no PROMPT, a run that stopped early is told to continue, with twice its limit.
    """
    branch, catalog = await console.find(name), console.catalog
    history, settings = await load_history(catalog, branch), settings_for(catalog, branch.session)
    if prompt is None:
        going_on = continuation(history, settings)
        if going_on is None:
            raise BadRequest(
                "This session did not stop early, so there is nothing to continue. Give a prompt."
            )
        prompt, settings = going_on.prompt, going_on.settings
    console.warn(*filter(None, [lost_history(history)]))
    await _run(
        console,
        await resumed_run(catalog, branch, _not_blank(prompt), run_settings(settings, flags)),
    )


@command("fork", on_error=_ON_ERROR)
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
        _not_blank(prompt)
        catalog.require_config()
        await bring_back(catalog, branch)
        require_directory(branch)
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
    await _run(console, await resumed_run(catalog, fork, prompt, settings), person.notices)


def fork_point(branch: Branch, after: int | None, which: Files, *, worktree: bool) -> int:
    """The turn that --after means, if --files goes with it."""
    after = branch.turns if after is None else after
    require_fork_point(branch, after)
    if which != "turn" and not (worktree and after == branch.turns):
        raise BadRequest("--files is for a worktree that starts after the last turn.")
    return after


def settings_for_fork(catalog: Catalog, parent: Branch, flags: dict[str, Any]) -> RunSettings:
    """It keeps its parent's model."""
    model = settings_for(catalog, parent.session).model
    return run_settings(replace(catalog.config.run, model=model), flags)


class FilesByFlag:
    """Answers a fork's question from --files, and says what that leaves out."""

    def __init__(self, console: Console, which: Files) -> None:
        self.console, self.which = console, which
        self.notices: list[Notice] = []

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[Progress]:
        return self.console.busy(activity)

    def tell(self, notices: Sequence[Notice]) -> None:
        self.notices += notices
        self.console.warn(*texts(notices))

    async def choose_files(self, start: Start) -> Files:
        taken = {"turn": (), "edited": (Kind.EDITED_SINCE,), "now": tuple(Kind)}[self.which]
        left_out = [notice for notice in start.since if notice.kind not in taken]
        self.notices += [*start.trees["turn"].notices, *left_out]
        self.console.warn(*start.trees["turn"].gaps)
        if left_out:
            told = "It starts without these later changes; `--files now` takes them."
            self.console.warn(told, *texts(left_out))
        return self.which


def _not_blank(prompt: str) -> str:
    if not prompt.strip():
        raise BadRequest("The prompt is empty. Say what the agent should do.")
    return prompt


def run_settings(defaults: RunSettings, flags: dict[str, Any]) -> RunSettings:
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(defaults, **given | {"allow": (*defaults.allow, *flags["allow"])})


class Reporter:
    """Names each tool call and retry on stderr. Nobody is there to ask, so requests are denied."""

    def __init__(self, console: Console, allowed: Sequence[str] = ()) -> None:
        self.console, self._allowed = console, allowed
        self.denied: list[str] = []
        self._named: set[str] = set()
        self._notice: Marker | None = None

    def show(self, entries: list[Entry]) -> None:
        last = entries[-1]
        if isinstance(last, Marker) and last.kind == "notice" and last is not self._notice:
            self._notice = last
            self.console.warn(last.title)
        if isinstance(last, ToolCall) and last.id not in self._named and sys.stderr.isatty():
            self._named.add(last.id)
            self.console.warn(f"· {last.name} {one_line(last.target, 70)}")

    def report(self, activity: str) -> None:
        self.console.show_activity(activity)

    async def ask(self, request: Request) -> Answer:
        name, advice = request.call.name, self._advice(request)
        self.denied.append(name)
        self.console.warn(f"Denied {name} {one_line(request.call.target, 70)}. {advice}")
        return Answer("deny", "Nobody is here to answer, so this was denied.")

    def _advice(self, request: Request) -> str:
        name, why = request.call.name, request.reason
        if request.kind != "permission":
            return "The app can answer it."
        if _PROTECTED.search(why):
            why = "Claude protects that path"
        elif not (why or request.grant):  # Claude offers no rule where none would count
            why = "An `ask` rule in Claude's settings, or plan mode, needs an answer"
        elif name not in self._allowed:
            return f"Allow it with --allow {name}."
        why = one_line(why).rstrip(".") or "Claude needs an answer"
        return f"{why}, whatever --allow says. The app can answer it."


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def _run(console: Console, spec: RunSpec, notices: Sequence[Notice] = ()) -> None:
    stop, reporter = stop_on_signals(), Reporter(console, spec.settings.allow)
    keep_from_flags(console.catalog, spec.session, spec.settings)
    result = await execute(console.catalog, spec, reporter, stop)
    console.warn(*result.warnings, *filter(None, [result.problem]))
    fields = {"id": result.id, "cwd": result.cwd, "status": result.status, "reply": result.reply}
    fields |= {"error": result.problem} if result.problem else {}
    console.result(
        fields | {"denied": reporter.denied, "notices": as_json(notices)},
        filter(None, [result.reply]),
    )
    if result.status != "done":
        console.exit_status = FAILED
        if result.id in console.catalog.branches:
            why = wording.STATUS[result.status][1]
            console.warn(f"Stopped ({why}). `turnback resume {result.id[:8]}` continues it.")
    elif not console.as_json:
        console.warn(f"Session {result.id}")
