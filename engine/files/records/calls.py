"""The calls of a turn that ran and may have changed files."""

import os
import re

from turnback.engine.sessions.history import FiledTurn, NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import count, some
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.entry_reader import read_entries
from turnback.storage.transcripts.patches import edits_in
from turnback.storage.transcripts.subagents import read_subagent
from turnback.storage.transcripts.tool_names import EDITING, READING, WITH_AGENTS

DEEPEST = 5  # subagents within subagents
_READERS = "cat|cd|echo|grep|head|ls|pwd|tail|wc|which|git (status|diff|log|show)"
_READER = re.compile(rf"\s*($|({_READERS})(\s|$))")
_HARMLESS = re.compile(r"2>&1|2?> ?/dev/null(?![^\s;|&])")


def recorded_path(path: str, turn: NumberedTurn) -> str:
    """Makes a path that a tool was given absolute, from the directory that the turn ran in."""
    return os.path.normpath(os.path.join(turn.as_run.cwd, path))


def writing_calls(filed: FiledTurn, *, open_subagents: bool) -> list[ToolCall]:
    """Reads from the transcript those of a turn's tool calls that can have written files.

    `filed` is the turn as one session's transcript holds it. A subagent that only read is left out.
    With `open_subagents`, one that wrote is replaced by its own calls.
    """
    entries = read_entries(filed.file, filed.turn)
    return _writing_calls_in(entries, filed, open_subagents=open_subagents, depth=0)


def may_have_written(call: ToolCall, turn: NumberedTurn) -> bool:
    """Whether a call is likely enough to have written files to warn if nothing recorded it.

    A command such as `ls` is not, nor is a call that has yet to end in a running turn.
    """
    if call.state == "open" and turn.is_live:  # it still runs, or waits for permission
        return False
    if call.name == "Skill":  # only a skill that runs as a subagent does anything itself
        return bool(call.outcome.agent_id)
    return (
        call.name != "Bash"
        or bool(call.outcome.bash_edit_diff)
        or not _only_reads(call.arguments.command)
    )


def beyond_checkpoints(calls: list[ToolCall]) -> list[Notice]:
    """Makes the notice that undo does not cover these calls, if there are any.

    They are calls that Claude's checkpoints do not follow, such as commands. If Claude wrote a
    patch for one of them, undo covers that much, and the notice warns only of whatever else they
    did.
    """
    if not calls:
        return []
    kind = Kind.PARTLY_TOLD if any(map(edits_in, calls)) else Kind.BEYOND_CHECKPOINTS
    return [kind.about(calls=some(_describe_calls(calls)))]


def _describe_calls(calls: list[ToolCall]) -> list[str]:
    """Names the calls that no checkpoint covers, as in "2 shell commands", "an unfinished Edit"."""
    names = [call.name for call in calls]
    phrases = []
    if commands := names.count("Bash"):
        phrases.append(count(commands, "shell command"))
    if subagents := sum(name in WITH_AGENTS for name in names):
        phrases.append(count(subagents, "subagent"))
    for tool in sorted(set(names).difference(WITH_AGENTS, ["Bash"])):
        phrases.append(f"an unfinished {tool}" if tool in EDITING else tool)
    return phrases


def _only_reads(command: str) -> bool:
    """Whether a shell command is made only of programs that are known to write nothing.

    Quotes are not parsed, so a sign such as `>` inside them errs towards writing.
    """
    command = _HARMLESS.sub("", command)
    parts = re.split(r"[;&|\n]", command)
    return not re.search(r"[>`(]|--output", command) and all(map(_READER.match, parts))


def _writing_calls_in(
    entries: list[Entry], filed: FiledTurn, *, open_subagents: bool, depth: int
) -> list[ToolCall]:
    """Picks the tool calls that can have written files out of a turn's or a subagent's entries.

    A call that started a subagent counts only if that can have written, or cannot be read. With
    `open_subagents`, the subagent's own calls take its place. `depth` bounds the nesting.
    """
    calls = []
    for call in entries:
        if not isinstance(call, ToolCall) or _wrote_nothing(call):
            continue
        has_subagent = call.name in WITH_AGENTS and depth < DEEPEST
        inner = read_subagent(filed.file, filed.turn, call) if has_subagent else None
        if inner is None:
            calls.append(call)
        elif written := _writing_calls_in(inner, filed, open_subagents=True, depth=depth + 1):
            calls += written if open_subagents else [call]
    return calls


def _wrote_nothing(call: ToolCall) -> bool:
    """Whether a call surely changed no file: it only reads, was denied, or is a failed edit."""
    is_failed_edit = call.name in EDITING and call.state == "failed"
    return call.name in READING or call.state == "denied" or is_failed_edit
