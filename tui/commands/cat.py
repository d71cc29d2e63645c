"""The `cat` command, which prints a file as it was after a turn."""

import base64
import sys

import click

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.cat import file_after, path_after
from turnback.storage.errors import Refusal
from turnback.storage.notices import as_json, texts
from turnback.storage.snapshots.state import State
from turnback.storage.strings import size
from turnback.storage.text.lines import as_text
from turnback.storage.threads import reading
from turnback.tui.commands.frame import Console, command, id_argument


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
    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    files = await open_files(console.catalog, branch)
    number = len(files.history.turns) if after is None else after
    path = await reading(path_after, files, path, number)
    state, notices = await reading(file_after, files, path, number)
    content = await reading(files.store.get, state.blob)
    if console.as_json:
        fields = _content_fields(path, state, content)
        console.result(fields | {"notices": as_json(notices)}, [])
    else:
        console.warn(*texts(notices))
        _print_content(console, path, content)


def _content_fields(path: str, state: State, content: bytes) -> dict[str, object]:
    """Describe a file for `cat --json`, adding base64 if the text would not give its bytes back."""
    text = as_text(content)
    fields: dict[str, object] = {"path": path, "text": text, "kind": state.kind}
    if text is None or text.encode(errors="replace") != content:
        fields["base64"] = base64.b64encode(content).decode()
    return fields


def _print_content(console: Console, path: str, content: bytes) -> None:
    """Write a file's exact bytes to a pipe. A terminal gets harmless text, and no binary file."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
        return
    text = as_text(content)
    if text is None:
        raise Refusal(f"{path} is binary ({size(len(content))}). Send the output to a file.")
    console.result(None, [text.replace("\r\n", "\n").removesuffix("\n")] if text else [])
