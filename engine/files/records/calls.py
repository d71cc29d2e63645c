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
    return os.path.normpath(os.path.join(turn.as_run.cwd, path))


def writing_calls(copy: FiledTurn, *, open_subagents: bool) -> list[ToolCall]:
    """A subagent that only read is left out. Opened, one that wrote gives way to its own calls."""
    return _writers(read_entries(copy.file, copy.turn), copy, open_subagents, depth=0)


def may_have_written(call: ToolCall, turn: NumberedTurn) -> bool:
    """Whether it is worth a notice if one of `writing_calls` has no record."""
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
    shell = sum(call.name == "Bash" for call in calls)
    agents = sum(call.name in WITH_AGENTS for call in calls)
    tools = sorted({c.name for c in calls if c.name != "Bash" and c.name not in WITH_AGENTS})
    counts = ((shell, "shell command"), (agents, "subagent"))
    kinds = [count(number, noun) for number, noun in counts if number]
    kinds += [f"an unfinished {name}" if name in EDITING else name for name in tools]
    is_told = any(map(edits_in, calls))
    kind = Kind.PARTLY_TOLD if is_told else Kind.BEYOND_CHECKPOINTS
    return [kind.about(calls=some(kinds))] if kinds else []


def _only_reads(command: str) -> bool:
    """Quotes are not parsed, so a sign inside them errs towards writing."""
    command = _HARMLESS.sub("", command)
    parts = re.split(r"[;&|\n]", command)
    return not re.search(r"[>`(]|--output", command) and all(map(_READER.match, parts))


def _writers(entries: list[Entry], copy: FiledTurn, expand: bool, depth: int) -> list[ToolCall]:
    calls = []
    for call in entries:
        if not isinstance(call, ToolCall) or call.name in READING or call.state == "denied":
            continue
        if call.name in EDITING and call.state == "failed":
            continue
        inner = (
            read_subagent(copy.file, copy.turn, call)
            if call.name in WITH_AGENTS and depth < DEEPEST
            else None
        )
        if inner is None:
            calls.append(call)
        elif written := _writers(inner, copy, True, depth + 1):
            calls += written if expand else [call]
    return calls
