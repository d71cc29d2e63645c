"""What every subcommand shares: --json, exit statuses, and output that is safe to print."""

import asyncio
import functools
import json
import os
import re
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click
import msgspec
from click.shell_completion import CompletionItem

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.latest import latest_in_project
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import BadRequest, Failure, Refusal, explain
from turnback.storage.progress import Doing, Progress
from turnback.storage.strings import from_home, harmless, one_line
from turnback.storage.transcripts.model import Branch

FAILED, USAGE, REFUSED = 1, 2, 3
Action = Callable[..., Coroutine[Any, Any, None]]


class Console:
    """A running command's catalog of sessions, its output, and its exit status."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.catalog = Catalog()
        self.exit_status = 0
        self._progress_shown = False

    def result(self, value: object, lines: Iterable[str]) -> None:
        """Print the command's one answer on stdout: `value` with --json, and else `lines`."""
        self.show_activity("")
        if self.as_json:
            sys.stdout.buffer.writelines((_ascii_json(value), b"\n"))
        else:
            sys.stdout.writelines(f"{harmless(line)}\n" for line in lines)
        sys.stdout.flush()

    def warn(self, *messages: str) -> None:
        """Clear the status line, and print messages on stderr with control characters defused."""
        for message in messages:
            self.show_activity("")
            click.echo(harmless(message), err=True)

    def progress(self, doing: Doing) -> None:
        """Show on the status line how far some slow work has got."""
        self.show_activity(doing.text)

    def show_activity(self, activity: str) -> None:
        """Rewrite the status line on a terminal's stderr. An empty text clears it."""
        if sys.stderr.isatty() and (activity or self._progress_shown):
            sys.stderr.write(f"\r\x1b[K{one_line(activity, 70)}")
            sys.stderr.flush()
            self._progress_shown = bool(activity)

    @contextmanager
    def busy(self, activity: str) -> Iterator[Progress]:
        """Yield a function by which slow work shows its progress, and clear the status line after.

        A thread may call the function.
        """
        try:
            yield lambda doing: self.progress(doing._replace(activity=activity))
        finally:
            self.show_activity("")

    def confirm(self, lines: list[str], question: str, *, yes: bool) -> None:
        """Show what is at stake and refuse unless the person agrees. With --yes, do neither."""
        if not yes:
            self.warn(*lines)
            if not sys.stdin.isatty():
                raise Refusal("Nothing was changed. Add --yes to go ahead.")
            if not click.confirm(question, err=True):
                raise Refusal("Nothing was changed.")

    async def refresh(self) -> None:
        """Bring the catalog of sessions up to date, and warn of what cannot be read."""
        await self.catalog.refresh(self.progress)
        self.warn(*self.catalog.problems)

    def own_session(self) -> Branch | None:
        """The session whose agent runs this command, or None outside one. Call `refresh` first."""
        session = calling_session()
        if session and session not in self.catalog.branches:
            raise BadRequest(
                f"This shell belongs to the session {session[:8]}, which has no turn on record. "
                "Give an ID from `turnback list`."
            )
        return self.catalog.branches.get(session)

    async def find(self, name: str | None) -> Branch:
        """Find the session that a command acts on, after refreshing the catalog.

        `name` is the start of its id. With none, it is the session whose agent runs the command, or
        else this project's latest.
        """
        await self.refresh()
        if name is not None:
            return self.catalog.find(name)
        if own := self.own_session():
            return own
        await self.catalog.projects.locate()
        if (latest := latest_in_project(self.catalog, os.getcwd())) is None:
            raise BadRequest(
                f"No session ran in this project ({from_home(os.getcwd())}). Go to one that has "
                "sessions, or give an ID from `turnback list`."
            )
        self.warn(f"This project's latest session: {latest.id[:8]} “{one_line(latest.title, 50)}”")
        return latest


def command(
    name: str, *, on_error: Mapping[str, object] | None = None, **settings: Any
) -> Callable[[Action], click.Command]:
    """Turn an async function that takes a `Console` into a subcommand with --json.

    An expected failure becomes a message and an exit status. `on_error` holds the JSON fields that
    the command prints even then.
    """

    def wrap(action: Action) -> click.Command:
        @functools.wraps(action)
        def run(as_json: bool, **arguments: Any) -> None:
            console = Console(as_json)
            console.warn(*console.catalog.config_mistakes)
            try:
                asyncio.run(action(console, **arguments))
            except BrokenPipeError:
                return
            except (Failure, OSError) as error:
                _report_failure(console, error, on_error or {})
            if console.exit_status:
                sys.exit(console.exit_status)

        made: click.Command = click.command(name, **settings)(run)
        made.params.append(
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON value.")
        )
        return made

    return wrap


def _report_failure(console: Console, error: Exception, promised: Mapping[str, object]) -> None:
    """Print why a command failed, with the `promised` fields in JSON, and set its exit status."""
    if isinstance(error, Refusal):
        console.exit_status = REFUSED
    elif isinstance(error, BadRequest):
        console.exit_status = USAGE
    else:
        console.exit_status = FAILED
    message = explain(error)
    console.warn(message)
    fields = {**promised, "error": message}
    if "uncovered" in fields:
        fields["uncovered"] = [message]
    console.result(fields, [])


def room_on_line(taken: int) -> int:
    """How many characters fit on a terminal's line after `taken` others. A pipe has no limit."""
    if not sys.stdout.isatty():
        return sys.maxsize
    return max(20, (os.get_terminal_size().columns or 80) - taken)


def cut(text: str, room: int) -> str:
    """Shorten a text to `room` characters, ending it with an ellipsis if it was longer."""
    return text if len(text) <= room else f"{text[: room - 1]}…"


def _ascii_json(value: object) -> bytes:
    """Encode a value as ASCII JSON, which is the same in any locale and safe for a terminal."""
    try:
        data = msgspec.json.encode(value)
    except UnicodeError:  # a file name that is not UTF-8
        return json.dumps(value, default=msgspec.to_builtins).encode()
    if data.isascii() and b"\x7f" not in data:
        return data
    return re.sub(b"[\x7f-\xff]+", lambda run: json.dumps(run[0].decode())[1:-1].encode(), data)


def _complete_id(_: click.Context, __: click.Parameter, typed: str) -> list[Any]:
    """Offer the shell the session ids that begin with what was typed, each with its title."""
    catalog = Catalog()
    asyncio.run(catalog.load())
    matches = [branch for branch in catalog.branches.values() if branch.id.startswith(typed)]
    return [CompletionItem(branch.id, help=branch.title[:60]) for branch in matches[:50]]


class _Id(click.Argument):
    """An argument for a session's id, which may be left out although other arguments follow it."""

    def handle_parse_result(self, ctx: click.Context, opts: Any, args: list[str]) -> Any:
        """Before click reads an optional ID, pass its word on if that is meant for the next one."""
        arguments = [p for p in ctx.command.params if isinstance(p, click.Argument)]
        word = opts.get(self.name)
        if not self.required and isinstance(word, str) and arguments[-1] is not self:
            self._pass_on_unless_id(word, arguments[arguments.index(self) + 1], opts)
        return super().handle_parse_result(ctx, opts, args)

    def _pass_on_unless_id(self, word: str, following: click.Argument, opts: Any) -> None:
        """Move a word from the ID to the following argument, if it is no id and there is room.

        In `turnback resume "Add a test"`, click gives the prompt to ID, since that comes first.
        """
        given = opts.get(following.name)
        is_given = bool(given) and isinstance(given, str | tuple)
        takes_many = following.nargs == -1
        if is_given and not takes_many:
            return
        if _is_id(word, next_needs_it=following.required and not is_given):
            return
        rest = given if is_given else ()
        opts[following.name] = (word, *rest) if takes_many else word
        opts[self.name] = None

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        """Read the ID as click does, but if it is missing, say where to find one."""
        try:
            return super().process_value(ctx, value)
        except click.MissingParameter:
            ctx.fail(
                f"Say which session, as {self.metavar}. `turnback list --project .` shows this "
                "project's sessions, newest first."
            )


def _is_id(word: str, *, next_needs_it: bool) -> bool:
    """Whether a word in the place of an optional ID is meant as one.

    Any single word counts, so that a mistyped id never becomes a prompt. But if the next argument
    is required and has no other word, only hex digits and dashes count.
    """
    return bool(re.fullmatch(r"[0-9a-f-]*" if next_needs_it else r"[\w-]*", word))


def id_argument(
    name: str = "name", metavar: str = "ID", *, required: bool = False
) -> Callable[[Any], Any]:
    """Declare a command's argument for a session's id, with completion in the shell."""
    metavar = metavar if required else f"[{metavar}]"
    return click.argument(
        name, cls=_Id, metavar=metavar, required=required, shell_complete=_complete_id
    )


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combine click's decorators into one, so that several commands can share a set of flags."""

    def decorate(action: Any) -> Any:
        for decorator in reversed(decorators):
            action = decorator(action)
        return action

    return decorate


yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")
