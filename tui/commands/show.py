"""The `show` command, which prints a session's turns."""

from collections.abc import Iterator
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.line_counts import Summary, summary_of
from turnback.engine.sessions.facts import load_facts
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.strings import count
from turnback.storage.transcripts.entries import ToolCall, message_in, prompt_in, reply_in
from turnback.storage.transcripts.model import SENDERS
from turnback.tui import wording
from turnback.tui.commands.browse import read_marks, session_line
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.commands.rows import row, timestamp

_COVERS = {
    "workspace": "undo covers the workspace",
    "edits": "undo covers its edit tools",
    "none": "cannot be undone",
}


@command("show")
@id_argument()
async def show_command(console: Console, name: str | None) -> None:
    """Print a session's turns."""
    branch = await console.find(name)
    console.warn(*console.catalog.unfinished_operations())
    files = await open_files(console.catalog, branch)
    facts = await load_facts(console.catalog, files.history)
    lines = [session_line(branch, read_marks(console)), branch.cwd]
    lines += [f"{label}: {value}" for label, value in facts.labelled().items()]
    turns = [_read_turn(files, turn) for turn in files.history.turns]
    lines += [line for turn in turns for line in _turn_lines(turn)]
    console.result(row(branch) | {"facts": facts, "history": list(map(_turn_fields, turns))}, lines)


class _ShownTurn(NamedTuple):
    """What `show` prints of one turn."""

    turn: NumberedTurn
    summary: Summary
    prompt: str
    reply: str
    denied: list[str]  # the tool of each call that was denied


def _read_turn(files: BranchFiles, turn: NumberedTurn) -> _ShownTurn:
    """Read a turn's whole prompt, reply and denied calls from its transcript, and its changes."""
    entries, summary = turn.entries(), summary_of(files, turn)
    prompt = prompt_in(entries) if turn.as_filed.sender == "person" else message_in(entries)
    calls = (entry for entry in entries if isinstance(entry, ToolCall))
    denied = [call.name for call in calls if call.state == "denied"]
    return _ShownTurn(turn, summary, prompt or turn.prompt, reply_in(entries), denied)


def _turn_fields(shown: _ShownTurn) -> dict[str, object]:
    """Describe one turn for the `history` of `show --json`."""
    turn, summary = shown.turn, shown.summary
    return {
        "number": turn.number,
        "prompt": shown.prompt,
        "reply": shown.reply,
        "status": turn.status,
        "coverage": summary.coverage,
        "files": [{"path": f.path, "added": f.added, "removed": f.removed} for f in summary.files],
        "undone": summary.undone,
        "started": timestamp(turn.as_filed.started),
        "sender": turn.as_filed.sender,
        "compacted": bool(turn.as_filed.compactions),
        "subagents": turn.as_filed.subagents,
        "commits": turn.as_filed.commits,
        "denied": shown.denied,
    }


def _turn_lines(shown: _ShownTurn) -> list[str]:
    """Write one turn as text: a heading, the prompt, the reply, and the files that it changed."""
    heading = f"── Turn {shown.turn.number} ({', '.join(_remarks_on(shown))})"
    files = [f"  {file.path} +{file.added} -{file.removed}" for file in shown.summary.files]
    return ["", heading, f"❯ {shown.prompt}", "", shown.reply, *files]


def _remarks_on(shown: _ShownTurn) -> Iterator[str]:
    """Yield the remarks in a turn's heading: its status, what undo covers, and all else of note."""
    turn, summary = shown.turn, shown.summary
    yield wording.STATUS[turn.status][1] or "done"
    yield _COVERS[summary.coverage]
    if turn.as_filed.sender != "person":
        yield f"from {SENDERS[turn.as_filed.sender]}"
    if shown.denied:
        yield f"{count(len(shown.denied), 'call')} denied"
    if turn.inherited:
        yield "inherited"
    if summary.undone != "no":
        yield "undone" if summary.undone == "yes" else "partly undone"
