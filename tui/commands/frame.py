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

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import BadRequest, Failure, Refusal, explain
from turnback.storage.progress import Doing, Progress
from turnback.storage.strings import from_home, harmless, one_line
from turnback.storage.transcripts.model import Branch

FAILED, USAGE, REFUSED = 1, 2, 3
Action = Callable[..., Coroutine[Any, Any, None]]


class Console:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.catalog = Catalog()
        self.exit_status = 0
        self._progress_shown = False

    def result(self, value: object, lines: Iterable[str]) -> None:
        """The command's one answer, as JSON or as `lines`."""
        self.show_activity("")
        if self.as_json:
            sys.stdout.buffer.writelines((_ascii_json(value), b"\n"))
        else:
            sys.stdout.writelines(f"{harmless(line)}\n" for line in lines)
        sys.stdout.flush()

    def warn(self, *messages: str) -> None:
        for message in messages:
            self.show_activity("")
            click.echo(harmless(message), err=True)

    def progress(self, doing: Doing) -> None:
        self.show_activity(doing.text)

    def show_activity(self, activity: str) -> None:
        """Rewrite the status line on a terminal's stderr. An empty text clears it."""
        if sys.stderr.isatty() and (activity or self._progress_shown):
            sys.stderr.write(f"\r\x1b[K{one_line(activity, 70)}")
            sys.stderr.flush()
            self._progress_shown = bool(activity)

    @contextmanager
    def busy(self, activity: str) -> Iterator[Progress]:
        """Shows work in progress. Yields a progress function, which a thread may call."""
        try:
            yield lambda doing: self.progress(doing._replace(activity=activity))
        finally:
            self.show_activity("")

    def confirm(self, lines: list[str], question: str, yes: bool) -> None:
        """Show what is at stake, and refuse unless the person agrees."""
        if not yes:
            self.warn(*lines)
            if not sys.stdin.isatty():
                raise Refusal("Nothing was changed. Add --yes to go ahead.")
            if not click.confirm(question, err=True):
                raise Refusal("Nothing was changed.")

    async def refresh(self) -> None:
        await self.catalog.refresh(self.progress)
        self.warn(*self.catalog.problems)

    def own_session(self) -> Branch | None:
        """The session in whose shell the command runs. Call `refresh` first."""
        session = calling_session()
        if session and session not in self.catalog.branches:
            raise BadRequest(
                f"This shell belongs to the session {session[:8]}, which has no turn on record. "
                "Give an ID from `turnback list`."
            )
        return self.catalog.branches.get(session)

    async def find(self, name: str | None) -> Branch:
        """With no name, the session whose shell this is, or else this project's latest."""
        await self.refresh()
        if name is not None:
            return self.catalog.find(name)
        if own := self.own_session():
            return own
        from turnback.engine.sessions.latest import latest_in_project  # late: `list` needs none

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
    """`on_error` holds the JSON fields that the command promises even when it is refused."""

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
                message = explain(error)
                statuses = {Refusal: REFUSED, BadRequest: USAGE, Exception: FAILED}
                console.exit_status = next(
                    s for kind, s in statuses.items() if isinstance(error, kind)
                )
                console.warn(message)
                fields = dict(on_error or {}) | {"error": message}
                console.result(
                    fields | ({"uncovered": [message]} if "uncovered" in fields else {}), []
                )
            if console.exit_status:
                sys.exit(console.exit_status)

        made: click.Command = click.command(name, **settings)(run)
        made.params.append(
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON value.")
        )
        return made

    return wrap


def room_on_line(taken: int) -> int:
    """How many characters fit after `taken` others. In a pipe, any number."""
    if not sys.stdout.isatty():
        return sys.maxsize
    return max(20, (os.get_terminal_size().columns or 80) - taken)


def cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1]}…"


def _ascii_json(value: object) -> bytes:
    """All ASCII, so that it is the same in any locale and no terminal acts on it."""
    try:
        data = msgspec.json.encode(value)
    except UnicodeError:  # a file name that is not UTF-8
        return json.dumps(value, default=msgspec.to_builtins).encode()
    if data.isascii() and b"\x7f" not in data:
        return data
    return re.sub(b"[\x7f-\xff]+", lambda run: json.dumps(run[0].decode())[1:-1].encode(), data)


def _complete_id(_: click.Context, __: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    catalog = Catalog()
    asyncio.run(catalog.load())
    matches = [branch for branch in catalog.branches.values() if branch.id.startswith(typed)]
    return [CompletionItem(branch.id, help=branch.title[:60]) for branch in matches[:50]]


class _Id(click.Argument):
    def handle_parse_result(self, ctx: click.Context, opts: Any, args: list[str]) -> Any:
        """An ID that is left out passes its word on to the next argument."""
        arguments = [p for p in ctx.command.params if isinstance(p, click.Argument)]
        word = opts.get(self.name)
        if not self.required and isinstance(word, str) and arguments[-1] is not self:
            following = arguments[arguments.index(self) + 1]
            given = opts.get(following.name)
            is_given = bool(given) and isinstance(given, str | tuple)
            takes_more = following.nargs == -1 or not is_given
            if takes_more and not _is_id(word, is_wanted=following.required and not is_given):
                rest = given if is_given else ()
                opts[following.name] = (word, *rest) if following.nargs == -1 else word
                opts[self.name] = None
        return super().handle_parse_result(ctx, opts, args)

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        try:
            return super().process_value(ctx, value)
        except click.MissingParameter:
            ctx.fail(
                f"Say which session, as {self.metavar}. `turnback list --project .` shows the ids "
                "of this project's, newest first."
            )


def _is_id(word: str, *, is_wanted: bool) -> bool:
    """A mistyped id must not become a prompt, so a plain word is an id if it can be one."""
    return bool(re.fullmatch(r"[0-9a-f-]*" if is_wanted else r"[\w-]*", word))


def id_argument(
    name: str = "name", metavar: str = "ID", *, required: bool = False
) -> Callable[[Any], Any]:
    metavar = metavar if required else f"[{metavar}]"
    return click.argument(
        name, cls=_Id, metavar=metavar, required=required, shell_complete=_complete_id
    )


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda action: functools.reduce(lambda a, d: d(a), reversed(decorators), action)


yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")
