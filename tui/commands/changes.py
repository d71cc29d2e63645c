"""diff and cat."""

import base64
import os
import sys
from collections.abc import Iterator, Sequence

import click

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.cat import file_after, path_after, spellings_in
from turnback.engine.files.diff import FileDiff, branch_changes, span_changes, turn_changes
from turnback.engine.files.ignored import ignored_in_turns
from turnback.engine.files.moved_files import with_moves
from turnback.engine.files.others import with_others
from turnback.engine.files.transcript_patches import patch_of_calls
from turnback.engine.files.versions.writer import names_of
from turnback.engine.managing.masking import masked
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.notices import Kind, Notice, as_json, texts
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import parents_of
from turnback.storage.strings import harmless, size
from turnback.storage.text.lines import as_text
from turnback.storage.text.patches import git_patch
from turnback.storage.threads import reading
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.wording import writer_fields

_BY = {
    "agent": "",
    "unsure": ", author unsure",
    "git": ", brought by git",
    "unknown": ", author unknown",
}
_UNDONE = {"no": "", "partly": ", partly undone", "yes": ", undone"}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@command("diff")
@id_argument()
@click.option("--turn", type=click.IntRange(1), metavar="N", help="What the agent did in turn N.")
@click.option(
    "--from", "start", type=click.IntRange(0), metavar="N", help="From the end of turn N, or 0."
)
@click.option(
    "--to", "end", type=click.IntRange(0), metavar="M", help="To the end of turn M, or the last."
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
    is_span = start is not None or end is not None
    if turn and is_span:
        raise BadRequest("Give either --turn, or --from and --to.")
    files = await _open(console, name)
    if turn:
        changes = await reading(turn_changes, files, turn)
    elif is_span:
        last = len(files.history.turns) if end is None else end
        changes = await reading(span_changes, files, start or 0, last)
    else:
        with console.busy("Reading the worktree") as progress:
            changes = await reading(branch_changes, files, progress)
    changes = await with_others(files, changes)
    wanted = {spelling for path in paths for spelling in spellings_in(files, path)}

    def is_wanted(path: str) -> bool:
        return not wanted or not wanted.isdisjoint((".", path, *parents_of(path)))

    store = files.store
    diffs = [diff for diff in changes.files if is_wanted(diff.path)]
    notices = [n for n in changes.notices if not n.paths or any(map(is_wanted, n.paths))]
    if console.as_json:
        others = [_as_json(store, diff) for diff in changes.unattributed if is_wanted(diff.path)]
        listed = {"files": [_as_json(store, diff) for diff in diffs], "unattributed": others}
        console.result(listed | {"notices": as_json(notices)}, [])
        return
    if sys.stdout.isatty():
        entries = await reading(with_moves, store, diffs)
        for line in (line for diff in entries for line in readable(store, diff)):
            colour = None if os.environ.get("NO_COLOR") else _COLOURS.get(line[:1])
            click.echo(click.style(line, fg=colour) if colour else line)
    else:
        ignored = await reading(ignored_in_turns, files, changes.turns, [d.path for d in diffs])
        notices += _write_patch(store, [diff for diff in diffs if diff.path not in ignored])
        notices += [Kind.IGNORED_NOT_IN_PATCH.about(*sorted(ignored))] if ignored else []
    nothing = f"No change{' to that path' if wanted else ''}{' is known' if notices else ''}."
    console.warn(*([] if diffs else [nothing]), *texts(notices))


@command("cat")
@id_argument()
@click.argument("path")
@click.option(
    "--after",
    type=click.IntRange(0),
    metavar="N",
    help="After turn N; 0 is the start.  [default: the last turn]",
)
async def cat_command(console: Console, name: str | None, path: str, after: int | None) -> None:
    """Print a file as it was after a turn."""
    files = await _open(console, name)
    number = len(files.history.turns) if after is None else after
    path = await reading(path_after, files, path, number)
    state, notices = await reading(file_after, files, path, number)
    content = await reading(files.store.get, state.blob)
    text = as_text(content)
    if console.as_json:
        fields = {"path": path, "text": text, "kind": state.kind}
        is_exact = text is not None and text.encode(errors="replace") == content
        exactly = {} if is_exact else {"base64": base64.b64encode(content).decode()}
        console.result(fields | exactly | {"notices": as_json(notices)}, [])
        return
    console.warn(*texts(notices))
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    elif text is None:
        raise Refusal(f"{path} is binary ({size(len(content))}). Send the output to a file.")
    else:
        console.result(None, [text.replace("\r\n", "\n").removesuffix("\n")] if text else [])


async def _open(console: Console, name: str | None) -> BranchFiles:
    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    return await open_files(console.catalog, branch)


def _as_json(store: ObjectStore, diff: FileDiff) -> dict[str, object]:
    shown, out = diff.diff(store), diff.hunks_out(store)
    hunks = [
        {
            "id": hunk.id or None,
            "lines": list(shown.signed(hunk.edits, hunk.extent)) if hunk.edits else [],
            "about": hunk.about,
            "undone": out.get(hunk.id, "no"),
        }
        for hunk in shown.hunks
    ]
    added, removed = shown.counts
    return {
        "path": diff.path,
        "change": diff.verb,
        "added": added,
        "removed": removed,
        "by": diff.by,
        "others": list(map(writer_fields, diff.others)),
        "exact": diff.change.is_recorded,
        "undone": diff.undone,
        "hunks": hunks,
    }


def readable(store: ObjectStore, diff: FileDiff) -> Iterator[str]:
    shown, out = diff.diff(store), diff.hunks_out(store)
    remarks = _UNDONE[diff.undone]
    remarks += f", by {names_of(diff.others)}" if diff.others else _BY[diff.author]
    remarks += "" if diff.change.is_recorded else ", as the transcript tells it"
    yield harmless(f"━━ {diff.path} ({diff.verb}{remarks})").replace("\n", "␊")
    for index, hunk in enumerate(shown.hunks):
        within = shown.around(index) if hunk.edits else None
        number = shown.first_line(hunk)
        parts = [hunk.id and f"hunk {hunk.id}", hunk.about, f"line {number}" if number else ""]
        undone = _UNDONE[out.get(hunk.id, "no")]
        yield harmless(f"@@ {', '.join(filter(None, parts))}{undone}").replace("\n", "␊")
        for text in shown.signed(hunk.edits, within) if within else ():
            yield harmless(text.removesuffix("\r")).replace("\n", "␊")
    yield ""


def _write_patch(store: ObjectStore, diffs: Sequence[FileDiff]) -> list[Notice]:
    """What cannot be applied comes first, as comments, which `git apply` passes over.

    One hunk that fails stops them all, so beside exact changes what is only told is a comment too.
    Comments are masked, since they can be of files outside the project.
    """
    inside = with_moves(store, [diff for diff in diffs if not os.path.isabs(diff.path)])
    diffs = [*(diff for diff in diffs if os.path.isabs(diff.path)), *inside]
    exact = (diff for diff in inside if diff.change.is_recorded)
    patches = {diff.path: git_patch(store, diff.change, diff.moved_from) for diff in exact}
    patches = patches or {d.path: told for d in inside if (told := patch_of_calls(d.path, d.calls))}
    lines = (line for diff in diffs if diff.path not in patches for line in readable(store, diff))
    comments = masked("".join(f"# {line}".rstrip(" ") + "\n" for line in lines))
    sys.stdout.buffer.write(comments.encode())
    sys.stdout.buffer.writelines(patches.values())
    sys.stdout.flush()
    left_out = [diff.path for diff in diffs if not patches.get(diff.path)]
    return [Kind.NOT_IN_PATCH.about(*left_out)] if left_out else []
