"""inside: what the plugin runs for `/turnback ...` and for its status line. No person types it."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import click
import msgspec

from turnback.engine.operations.flow import MakePlan, Option, perform
from turnback.engine.operations.one_key import plan_undo_by_key
from turnback.engine.operations.redo import next_to_redo, plan_redo
from turnback.engine.plugin.installing import keep_plugin_current
from turnback.engine.recording.install_hooks import recording_problem
from turnback.engine.recording.rewind_notice import rewound_since
from turnback.engine.review.review import read_review
from turnback.engine.review.threads import read_threads
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.strings import count, harmless
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.plan import WITH_GIT, Plan
from turnback.tui import wording
from turnback.tui.commands.frame import Console
from turnback.tui.commands.inside_asking import UNCHANGED, AskingInClaude, Unanswered
from turnback.tui.commands.inside_reply import Reply

_USAGE = (
    "/turnback undo takes back this session's latest file changes, and /turnback redo brings "
    "them back. /turnback review opens the review, and /turnback the app."
)


@click.group("inside", hidden=True)
def inside_command() -> None:
    """Each of these prints a `Reply`."""


@inside_command.command("command")
@click.argument("typed")
def _command(typed: str) -> None:
    """Does `/turnback TYPED`. Standard input has the answers so far, by their questions' ids."""
    try:
        reply = asyncio.run(_run(Console(as_json=True), typed.strip(), json.load(sys.stdin)))
    except Unanswered as asked:
        reply = Reply(f"{asked.shown}\n{UNCHANGED}", question=asked.question)
    except (Failure, OSError) as error:
        reply = Reply(explain(error))
    _print(reply)


@inside_command.command("status")
def _status() -> None:
    """Works out the status line, which is empty when nothing waits."""
    console, line = Console(as_json=True), ""
    with suppress(Failure, OSError):  # the review itself says what is wrong
        keep_plugin_current(console.catalog.folders)
        line = asyncio.run(_waiting(console))
    _print(Reply(line and f"{line} · /turnback review"))


def _print(reply: Reply) -> None:
    shown = msgspec.structs.replace(reply, text=harmless(reply.text))
    click.echo(json.dumps(msgspec.to_builtins(shown)))


async def _run(console: Console, typed: str, answers: Mapping[str, str]) -> Reply:
    if typed not in ("", "review", "undo", "redo"):
        return Reply(_USAGE)
    await console.refresh()
    catalog = console.catalog
    branch = catalog.branches.get(calling_session())
    if typed in ("", "review"):
        return _open(branch, ("--review",) if typed else ())
    if branch is None:
        raise Refusal(f"This session has no turn yet, so there is nothing to {typed}.")
    asking = AskingInClaude(console, yes=False, answers=answers)
    if typed == "undo":
        undo = partial(plan_undo_by_key, catalog, branch, time.time())
        return await _operate(asking, branch, undo)
    newest = await reading(next_to_redo, catalog, branch)
    # A redo that was meant for an undo should not take out an adopted fork unasked.
    asking.always = newest is not None and newest.traits.reversal_needs_preview
    return await _operate(asking, branch, partial(plan_redo, catalog, branch))


def _open(branch: Branch | None, flags: tuple[str, ...]) -> Reply:
    typed = " ".join(["turnback", *([branch.id[:8]] if branch else []), *flags])
    words = ("open", *([branch.id] if branch else []), *flags)
    return Reply(f"In another terminal, run `{typed}`.", open=words)


async def _operate(asking: AskingInClaude, branch: Branch, make: MakePlan) -> Reply:
    catalog, began = asking.console.catalog, time.time()
    at_once = None if asking.always else WITH_GIT
    outcome = await perform(catalog, branch, [Option("", make)], asking, at_once=at_once)
    assert outcome and outcome.plan
    plan = outcome.plan
    text = "\n".join([*asking.told, wording.outcome(plan, catalog.branches), *_remarks(plan)])
    if not recording_problem(catalog.folders):  # then the prompt's hook tells the agent
        return Reply(text)
    return Reply(text, context=rewound_since(Workspace(catalog.folders.data, plan.root), began))


def _remarks(plan: Plan) -> list[str]:
    lines = [*(f"Not covered: {reason}" for reason in plan.uncovered), *plan.notes]
    if plan.can_be_redone:
        lines.append("/turnback redo brings it back.")
    return lines


async def _waiting(console: Console) -> str:
    """Such as "3 hunks unread, 1 thread open", for the project that the session is in."""
    await console.refresh()
    catalog = console.catalog
    branch = catalog.branches.get(calling_session())
    root = workspace_root(branch.cwd if branch else os.getcwd())
    review = await read_review(catalog, Workspace(catalog.folders.data, root))
    unread = sum(len(file.unread) for file in review.files.values())
    threads = sum(thread.state != "resolved" for thread in await read_threads(review))
    parts = [
        f"{count(unread, 'hunk')} unread" if unread else "",
        f"{count(threads, 'thread')} open" if threads else "",
    ]
    return ", ".join(filter(None, parts))
