"""The `hooks`, `gc`, `doctor` and `completion` commands."""

import click
import msgspec
from click.shell_completion import get_completion_class

from turnback.engine.recording.install_hooks import (
    BACKUPS,
    hook_status,
    install_hooks,
    uninstall_hooks,
)
from turnback.engine.upkeep.doctor import examine
from turnback.engine.upkeep.pruning import budget_notes, prune_snapshots
from turnback.storage.checks.pool import trim
from turnback.storage.strings import count, size
from turnback.storage.threads import writing
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command


@command("hooks")
@click.argument("action", type=click.Choice(["install", "uninstall", "status"]))
async def hooks_command(console: Console, action: str) -> None:
    """Record your own `claude`, so that undo covers its shell commands."""
    act = {"install": install_hooks, "uninstall": uninstall_hooks, "status": hook_status}[action]
    status = act(console.catalog.folders)
    message = f"The hooks are {'' if status.installed else 'not '}installed in {status.settings}."
    if status.installed and not status.current:
        message += " They are out of date: run `turnback hooks install`."
    if action != "status" and (backups := console.catalog.folders.data / BACKUPS).exists():
        message += f" Its earlier versions are in {backups}."
    console.result(status, [message, status.version_note, *wording.hooks_disabled(status)])


@command("gc")
@click.option(
    "--keep-days",
    type=click.FloatRange(0),
    metavar="N",
    help="Prune snapshots older than this many days. Default: from the config, else 30.",
)
@click.option(
    "--keep-mb",
    type=click.FloatRange(0),
    metavar="N",
    help="Prune snapshots down to this many MB. Default: from the config, else 5000.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be pruned, and prune nothing.")
async def gc_command(
    console: Console, keep_days: float | None, keep_mb: float | None, dry_run: bool
) -> None:
    """Prune old snapshots, except those that redo or a worktree needs."""
    folders = console.catalog.folders
    pruned = await writing(prune_snapshots, folders, keep_days, keep_mb, dry_run=dry_run)
    what = f"the snapshots of {count(pruned.turns, 'turn')}: {size(pruned.freed_bytes)}"
    lines = [f"{'Would prune' if dry_run else 'Pruned'} {what}. {size(pruned.kept_bytes)} stay."]
    copies = await writing(trim, folders.cache, 0, dry_run=dry_run)
    if copies:
        lines.append(
            f"{'Would remove' if dry_run else 'Removed'} the copies that checks ran in: "
            f"{size(copies)}."
        )
    fields = pruned._asdict() | {"check_copies_bytes": copies}
    console.result(fields, [*lines, *budget_notes(pruned), *pruned.problems])


@command("doctor")
async def doctor_command(console: Console) -> None:
    """Check the installation. The report is safe to paste in a bug report."""
    from turnback.tui.preferences import Preferences  # which imports Textual

    console.catalog.config_mistakes += Preferences(console.catalog.config).mistakes
    report = await examine(console.catalog)
    lines = []
    for name, value in msgspec.structs.asdict(report).items():
        lines += _finding_lines(name.replace("_", " "), value)
    console.result(report, lines)


def _finding_lines(label: str, value: object) -> list[str]:
    """Write one field of the doctor's report. A tuple or a dict gets a line for each item."""
    if isinstance(value, dict):
        value = tuple(f"{key}: {item}" for key, item in value.items())
    if not isinstance(value, tuple):
        return [f"{label}: {value}"]
    return [f"{label}:", *(f"  {item}" for item in value)] if value else [f"{label}: none"]


@command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
async def completion_command(console: Console, shell: str) -> None:
    """Print a shell completion script.

    In your shell's startup file: eval "$(turnback completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    root = click.get_current_context().find_root().command
    script = kind(root, {}, "turnback", "_TURNBACK_COMPLETE").source()
    console.result({"script": script}, [script])
