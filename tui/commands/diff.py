"""The `diff` command, which shows what a session, a turn or a span of turns changed."""

import os
import sys
from typing import NamedTuple

import click

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.cat import spellings_in
from turnback.engine.files.diff import Changes, branch_changes, span_changes, turn_changes
from turnback.engine.files.ignored import ignored_in_turns
from turnback.engine.files.moved_files import with_moves
from turnback.engine.files.others import with_others
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Kind, as_json, texts
from turnback.storage.snapshots.state import parents_of
from turnback.storage.threads import reading
from turnback.tui.commands.diff_output import diff_fields, readable, write_patch
from turnback.tui.commands.frame import Console, command, id_argument

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class _PathFilter(NamedTuple):
    """The files and folders that --path named. With none, every path is wanted."""

    paths: set[str]

    def wants(self, path: str) -> bool:
        """Whether --path names this file or a folder above it, or was not given."""
        return not self.paths or not self.paths.isdisjoint((".", path, *parents_of(path)))

    def applied_to(self, changes: Changes) -> Changes:
        """Keep the wanted files, and the notices that are about one of them or about no file."""
        return changes._replace(
            files=[diff for diff in changes.files if self.wants(diff.path)],
            unattributed=[diff for diff in changes.unattributed if self.wants(diff.path)],
            notices=[n for n in changes.notices if not n.paths or any(map(self.wants, n.paths))],
        )


@command("diff")
@id_argument()
@click.option("--turn", type=click.IntRange(1), metavar="N", help="What the agent did in turn N.")
@click.option(
    "--from",
    "start",
    type=click.IntRange(0),
    metavar="N",
    help="From the end of turn N. 0 is the start.",
)
@click.option(
    "--to",
    "end",
    type=click.IntRange(0),
    metavar="M",
    help="To the end of turn M. Default: the last turn.",
)
@click.option(
    "--path", "paths", multiple=True, metavar="P", help="Only this file or folder. Repeatable."
)
async def diff_command(
    console: Console,
    name: str | None,
    turn: int | None,
    start: int | None,
    end: int | None,
    paths: tuple[str, ...],
) -> None:
    """Show what a session, a turn or a span of turns changed.

    Piped, it is a patch that `git apply` takes, without the files that git ignores.
    """
    if turn and (start is not None or end is not None):
        raise BadRequest("Give either --turn, or --from and --to.")
    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    files = await open_files(console.catalog, branch)
    changes = await _read_changes(console, files, turn, start, end)
    wanted = _PathFilter({spelling for path in paths for spelling in spellings_in(files, path)})
    shown = await _wanted_changes(files, changes, wanted)
    if console.as_json:
        _print_json(console, files, shown)
    elif sys.stdout.isatty():
        await _print_coloured(console, files, shown, wanted)
    else:
        await _print_patch(console, files, shown, wanted)


async def _read_changes(
    console: Console, files: BranchFiles, turn: int | None, start: int | None, end: int | None
) -> Changes:
    """Read the changes of --turn, or from --from to --to, or else those of the whole session."""
    if turn:
        return await reading(turn_changes, files, turn)
    if start is not None or end is not None:
        last = len(files.history.turns) if end is None else end
        return await reading(span_changes, files, start or 0, last)
    with console.busy("Reading the worktree") as progress:
        return await reading(branch_changes, files, progress)


async def _wanted_changes(files: BranchFiles, changes: Changes, wanted: _PathFilter) -> Changes:
    """Narrow changes to the wanted paths, and name who made those that the session did not.

    Naming an author reads the project's other sessions, so the files are narrowed first. What
    changed beside the turn is narrowed last, since its notice names all of an author's files.
    """
    named = await with_others(files, changes._replace(files=wanted.applied_to(changes).files))
    return wanted.applied_to(named)


def _print_json(console: Console, files: BranchFiles, shown: Changes) -> None:
    """Print the answer of `diff --json`, with the session's changes apart from other people's."""
    fields = {
        "files": [diff_fields(files.store, diff) for diff in shown.files],
        "unattributed": [diff_fields(files.store, diff) for diff in shown.unattributed],
        "notices": as_json(shown.notices),
    }
    console.result(fields, [])


async def _print_coloured(
    console: Console, files: BranchFiles, shown: Changes, wanted: _PathFilter
) -> None:
    """Print changes for a terminal, in colour unless NO_COLOR is set. A moved file shows once."""
    for diff in await reading(with_moves, files.store, shown.files):
        for line in readable(files.store, diff):
            colour = None if os.environ.get("NO_COLOR") else _COLOURS.get(line[:1])
            click.echo(click.style(line, fg=colour) if colour else line)
    _print_notices(console, shown, wanted)


async def _print_patch(
    console: Console, files: BranchFiles, shown: Changes, wanted: _PathFilter
) -> None:
    """Print changes as a patch for `git apply`, and say on stderr what it leaves out.

    Files that git ignores stay out, since a patch leaves the machine and they may hold secrets.
    """
    paths = [diff.path for diff in shown.files]
    ignored = await reading(ignored_in_turns, files, shown.turns, paths)
    left_out = write_patch(files.store, [diff for diff in shown.files if diff.path not in ignored])
    if ignored:
        left_out.append(Kind.IGNORED_NOT_IN_PATCH.about(*sorted(ignored)))
    _print_notices(console, shown._replace(notices=[*shown.notices, *left_out]), wanted)


def _print_notices(console: Console, shown: Changes, wanted: _PathFilter) -> None:
    """Print a diff's notices on stderr, after saying so if the diff is empty."""
    if not shown.files:
        where = " to that path" if wanted.paths else ""
        console.warn(f"No change{where} is known." if shown.notices else f"No change{where}.")
    console.warn(*texts(shown.notices))
