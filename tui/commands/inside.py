"""The hidden `inside` command, which the plugin runs for `/turnback ...` and its status line."""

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
        reply = asyncio.run(_reply_to(Console(as_json=True), typed.strip(), json.load(sys.stdin)))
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
        line = asyncio.run(_status_line(console))
    _print(Reply(f"{line} · /turnback review" if line else ""))


def _print(reply: Reply) -> None:
    """Print a reply as JSON for the plugin, with its text made safe to show in a terminal."""
    shown = msgspec.structs.replace(reply, text=harmless(reply.text))
    click.echo(json.dumps(msgspec.to_builtins(shown)))


async def _reply_to(console: Console, typed: str, answers: Mapping[str, str]) -> Reply:
    """Do what was typed after `/turnback` in `claude`, and return what the plugin is to show or do.

    `answers` has what the person answered to earlier questions of this same command.
    """
    if typed not in ("", "review", "undo", "redo"):
        return Reply(_USAGE)
    await console.refresh()
    catalog = console.catalog
    branch = catalog.branches.get(calling_session())
    if typed in ("", "review"):
        return _reply_opening_app(branch, ("--review",) if typed else ())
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


def _reply_opening_app(branch: Branch | None, flags: tuple[str, ...]) -> Reply:
    """Tell the plugin to open the app, and what to say if it has no terminal to lend."""
    ids = [branch.id] if branch else []
    to_type = " ".join(["turnback", *(name[:8] for name in ids), *flags])
    return Reply(f"In another terminal, run `{to_type}`.", open=("open", *ids, *flags))


async def _operate(asking: AskingInClaude, branch: Branch, make: MakePlan) -> Reply:
    """Carry out an undo or a redo for `/turnback`, and return the reply that reports it.

    The agent has to learn that its files changed. If the hooks cannot tell it, the reply does.
    """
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
    """List what `/turnback` adds after an operation: what it missed, notes, and how to redo."""
    lines = [*(f"Not covered: {reason}" for reason in plan.uncovered), *plan.notes]
    if plan.can_be_redone:
        lines.append("/turnback redo brings it back.")
    return lines


async def _status_line(console: Console) -> str:
    """Say what waits in the project's review, such as "3 hunks unread, 1 thread open"."""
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
