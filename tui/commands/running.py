"""What the commands that run the agent share: their flags, their reporter and their answer."""

import asyncio
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, get_args

import click
from msgspec.structs import replace

from turnback.engine.agent.contract import Answer, Request, RunSpec
from turnback.engine.runs.model_and_mode import keep_from_flags
from turnback.engine.runs.resume import execute
from turnback.storage.config import PermissionMode, RunSettings
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Notice, as_json
from turnback.storage.strings import one_line
from turnback.storage.transcripts.entries import Entry, Marker, ToolCall
from turnback.tui import wording
from turnback.tui.commands.frame import FAILED, Console, options

RUN_ON_ERROR = {"id": None, "cwd": None, "status": "error"}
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
        help="A tool, or a rule such as 'Bash(pytest *)', that would otherwise be denied. "
        "Repeatable.",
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


def require_prompt(prompt: str) -> None:
    """Refuse a prompt that is empty or only white space, before anything is run or forked."""
    if not prompt.strip():
        raise BadRequest("The prompt is empty. Say what the agent should do.")


def run_settings(defaults: RunSettings, flags: dict[str, Any]) -> RunSettings:
    """Override a run's settings with the flags that were given. --allow adds to the defaults."""
    given = {name: value for name, value in flags.items() if value is not None}
    given["allow"] = (*defaults.allow, *flags["allow"])
    return replace(defaults, **given)


class Reporter:
    """Follows a command's run: names tool calls and retries on stderr, and denies requests."""

    def __init__(self, console: Console, allowed: Sequence[str] = ()) -> None:
        self.console, self._allowed = console, allowed
        self.denied: list[str] = []
        self._shown_calls: set[str] = set()
        self._shown_notice: Marker | None = None

    def show(self, entries: list[Entry]) -> None:
        """Print the run's newest entry once, if it is a notice or, on a terminal, a tool call."""
        last = entries[-1]
        if isinstance(last, Marker) and last.kind == "notice" and last is not self._shown_notice:
            self._shown_notice = last
            self.console.warn(last.title)
        if isinstance(last, ToolCall) and last.id not in self._shown_calls and sys.stderr.isatty():
            self._shown_calls.add(last.id)
            self.console.warn(f"· {last.name} {one_line(last.target, 70)}")

    def report(self, activity: str) -> None:
        """Show on the status line what the run is doing."""
        self.console.show_activity(activity)

    async def ask(self, request: Request) -> Answer:
        """Deny the agent's request, since nobody is there to answer, and say how to allow it."""
        name, advice = request.call.name, self._advice(request)
        self.denied.append(name)
        self.console.warn(f"Denied {name} {one_line(request.call.target, 70)}. {advice}")
        return Answer("deny", "Nobody is here to answer, so this was denied.")

    def _advice(self, request: Request) -> str:
        """Say how a denied request could be granted: by --allow, or only in the app."""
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
    """Return an event that ctrl+c, a kill or a hang-up sets, so that a run can stop cleanly."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_and_report(console: Console, spec: RunSpec, notices: Sequence[Notice] = ()) -> None:
    """Run the agent to its end and print its reply. The command fails if the run stopped early."""
    stop, reporter = stop_on_signals(), Reporter(console, spec.settings.allow)
    keep_from_flags(console.catalog, spec.session, spec.settings)
    result = await execute(console.catalog, spec, reporter, stop)
    console.warn(*result.warnings, *filter(None, [result.problem]))
    fields = {"id": result.id, "cwd": result.cwd, "status": result.status, "reply": result.reply}
    if result.problem:
        fields["error"] = result.problem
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
