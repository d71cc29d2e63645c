"""A branch as a document."""

import json
import re
from collections.abc import Callable
from typing import Any, Literal

from turnback.engine.keeping.masking import masked
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.text import harmless
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall

Format = Literal["markdown", "json"]
_Fields = dict[str, Any]
_HEADS = {"person": "**Prompt**", "mid-turn": "**Message, mid-turn**", "thinking": "*Thinking*"}


def export_text(history: History, kind: Format, *, mask: bool) -> str:
    branch, clean = history.branch, masked if mask else str
    turns = [_turn_fields(turn, clean) for turn in history.turns]
    if kind == "json":
        head = {"id": branch.id, "title": clean(branch.title), "cwd": branch.cwd, "masked": mask}
        return json.dumps(head | {"turns": turns}, indent=2) + "\n"
    blocks = [f"# {clean(branch.title)}"]
    for turn in turns:
        ending = "" if turn["status"] == "done" else f" ({turn['status']})"
        blocks += [f"## Turn {turn['number']}{ending}", *map(_markdown, turn["entries"])]
    return harmless("\n\n".join(blocks)) + "\n"


def _turn_fields(turn: NumberedTurn, clean: Callable[[str], str]) -> _Fields:
    entries = []
    for entry in turn.entries():
        entries.append(fields := _fields(entry, clean))
        if isinstance(entry, ToolCall) and (steps := turn.steps_of(entry)):
            fields["steps"] = [_fields(step, clean) for step in steps]
    return {"number": turn.number, "status": turn.status, "entries": entries}


def _fields(entry: Entry, clean: Callable[[str], str]) -> _Fields:
    if isinstance(entry, Said):
        return {"type": entry.who, "text": clean(entry.text)}
    if isinstance(entry, Marker):
        return {"type": "marker", "title": clean(entry.title), "text": clean(entry.detail)}
    return {
        "type": "tool",
        "name": entry.name,
        "state": entry.state,
        "input": clean(entry.input_text),
        "text": clean(entry.result),
    }


def _markdown(fields: _Fields) -> str:
    kind, text = fields["type"], str(fields["text"])
    if kind == "agent":
        return text
    if kind == "tool":
        head = f"**{fields['name']}** ({fields['state']})"
        steps = _quoted("\n\n".join(map(_markdown, fields.get("steps", ()))))
        parts = [head, _fenced(fields["input"], "json"), steps, _fenced(text)]
    elif kind == "marker":
        parts = [f"*{fields['title']}*", _fenced(text)]
    else:
        parts = [_HEADS[kind], _quoted(text)]
    return "\n\n".join(filter(None, parts))


def _quoted(text: str) -> str:
    return "> " + text.replace("\n", "\n> ") if text else ""


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""
