"""A branch as a document."""

import json
import re
from collections.abc import Callable
from typing import Any, Literal

from turnback.engine.history import History
from turnback.engine.masking import masked
from turnback.storage.text import harmless
from turnback.storage.transcripts.entries import Entry, Marker, Said

Format = Literal["markdown", "json"]
_HEADS = {"person": "**Prompt**", "mid-turn": "**Message, mid-turn**", "thinking": "*Thinking*"}


def export_text(history: History, kind: Format, *, mask: bool) -> str:
    def clean(text: str) -> str:
        return masked(text) if mask else text

    branch = history.branch
    turns: list[dict[str, Any]] = [
        {
            "number": t.number,
            "status": t.status,
            "entries": [_fields(e, clean) for e in t.entries()],
        }
        for t in history.turns
    ]
    if kind == "json":
        head = {"id": branch.id, "title": clean(branch.title), "cwd": branch.cwd, "masked": mask}
        return json.dumps(head | {"turns": turns}, indent=2) + "\n"
    blocks = [f"# {clean(branch.title)}"]
    for turn in turns:
        blocks.append(
            f"## Turn {turn['number']}" + f" ({turn['status']})" * (turn["status"] != "done")
        )
        blocks += map(_markdown, turn["entries"])
    return harmless("\n\n".join(blocks)) + "\n"


def _fields(entry: Entry, clean: Callable[[str], str]) -> dict[str, str]:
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


def _markdown(fields: dict[str, str]) -> str:
    kind, text = fields["type"], fields["text"]
    if kind == "agent":
        return text
    if kind == "tool":
        parts = [
            f"**{fields['name']}** ({fields['state']})",
            _fenced(fields["input"], "json"),
            _fenced(text),
        ]
    elif kind == "marker":
        parts = [f"*{fields['title']}*", _fenced(text)]
    else:
        parts = [_HEADS[kind], "> " + text.replace("\n", "\n> ")]
    return "\n\n".join(filter(None, parts))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""
