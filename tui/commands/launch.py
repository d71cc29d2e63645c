"""Opening the app, on the user's sessions or on the demo."""

import asyncio
import os
import sys

import click

from turnback.engine.recording.upkeep_trigger import start_if_due
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import BadRequest, Failure, explain
from turnback.storage.strings import harmless
from turnback.tui.app import Turnback
from turnback.tui.commands.frame import FAILED, USAGE, Console, id_argument
from turnback.tui.exits import WANTS_DEMO


@click.command("open", hidden=True)
@id_argument()
@click.option("--review", is_flag=True, help="Start in the review, and end when it is closed.")
def open_command(name: str | None, review: bool) -> None:
    """Open the app."""
    _require_terminal()
    try:
        branch = asyncio.run(Console(as_json=False).find(name)) if name else None
        directory = branch.cwd if branch else os.getcwd()
        catalog = Catalog()
        if not catalog.database.path.exists():
            asyncio.run(catalog.preview())
        wanted = Turnback(
            catalog, start_at=branch.id if branch else None, reviews=directory if review else None
        ).run()
        start_if_due(catalog.folders)  # not before, or snapshots would go while they are looked at
        if wanted == WANTS_DEMO:
            _demo()
    except (Failure, OSError) as error:
        raise _as_click_error(error) from error


@click.command("demo")
def demo_command() -> None:
    """Try it on a scratch project with a scripted model. Needs no API key."""
    _require_terminal()
    try:
        _demo()
    except (Failure, OSError) as error:
        raise _as_click_error(error) from error


def _demo() -> None:
    """Record some sessions in a scratch folder, and open the app on them."""
    from turnback.engine.demo.build import demo_world, record_sessions  # slow to import

    click.echo(
        "Running the real Claude Code CLI against a scripted model, in a scratch folder:", err=True
    )
    with demo_world() as model:
        asyncio.run(record_sessions(lambda prompt: click.echo(f"  ❯ {prompt}", err=True)))
        model.seconds_per_word = 0.03
        Turnback(Catalog(), demo=True).run()


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        told = "The app needs a terminal. In a pipe, use a command such as `turnback list`."
        raise _as_click_error(BadRequest(told))


def _as_click_error(error: Exception) -> click.ClickException:
    """The error as click prints it, with turnback's exit status for its kind."""
    shown = click.ClickException(harmless(explain(error)))
    shown.exit_code = USAGE if isinstance(error, BadRequest) else FAILED  # type: ignore[misc]
    return shown
