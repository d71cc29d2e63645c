"""Exporting a branch as a Markdown or JSON document, or its whole session as a bundle."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from turnback.engine.managing.masked_package import masked_package
from turnback.engine.managing.masking import Masker, with_texts_changed
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.archive.bundle import bundle_bytes
from turnback.storage.archive.package import Package, gather
from turnback.storage.archive.plans_and_outputs import with_plans_and_outputs
from turnback.storage.errors import Refusal
from turnback.storage.files import write_private
from turnback.storage.strings import count, harmless
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall
from turnback.storage.transcripts.model import Branch

Format = Literal["markdown", "json"]
Kind = Literal["markdown", "json", "bundle"]
# A document may well be kept in a project, so it does without the mask that no file may hold.
DOCUMENT_MASK = "[masked]"
_Fields = dict[str, Any]
_HEADS = {"person": "**Prompt**", "mid-turn": "**Message, mid-turn**", "thinking": "*Thinking*"}


def kind_for(path: Path) -> Kind:
    """Returns the kind of export that a file name's suffix asks for. The default is Markdown."""
    kinds: dict[str, Kind] = {".json": "json", ".zip": "bundle"}
    return kinds.get(path.suffix.lower(), "markdown")


def masking_told(values: int, *, mask: bool) -> str:
    """Returns the sentence that tells a person how many secrets were masked, or that none were."""
    if not mask:
        return "Not masked: it holds every secret that the session saw."
    return f"Masked {count(values, 'value')}."


async def export_file(
    catalog: Catalog, branch: Branch, path: Path, kind: Kind, *, mask: bool
) -> int:
    """Writes a branch's export to a new file, and returns how many secret values were masked."""
    if not path.parent.is_dir():
        raise Refusal(f"There is no folder {path.parent}. Choose another place.")
    if kind == "bundle":
        data, values = await reading(_bundle_of, catalog, branch, mask)
    else:
        history = await load_history(catalog, branch)
        text, values = await reading(export_text, history, kind, mask=mask)
        data = text.encode(errors="replace")
    try:
        await writing(write_private, path, data, replace=False)
    except FileExistsError as error:
        raise Refusal(f"{path} exists already. Choose another name.") from error
    return values


def package_of(branch: Branch) -> Package:
    """Gathers a session's transcript and the files that go with it, to export or push them."""
    if not branch.file:
        raise Refusal("This fork has had no prompt yet, so there is nothing to export or push.")
    return gather(Path(branch.file))


def _bundle_of(catalog: Catalog, branch: Branch, mask: bool) -> tuple[bytes, int]:
    """Returns a session as the bytes of a zip bundle, and how many values were masked in it."""
    package = with_plans_and_outputs(package_of(branch), Path(branch.file), catalog.folders.claude)
    masker = Masker()
    return bundle_bytes(masked_package(package, masker) if mask else package), len(masker.values)


def export_text(history: History, kind: Format, *, mask: bool) -> tuple[str, int]:
    """Returns a branch as a Markdown or JSON document, and how many values were masked in it."""
    branch, masker = history.branch, Masker(DOCUMENT_MASK)
    title, turns = branch.own_title, [turn_fields(turn) for turn in history.turns]
    if mask:
        with_texts_changed([title, turns], masker.learn)
        title, turns = with_texts_changed([title, turns], masker.hide)
    values = len(masker.values)
    if kind == "json":
        head = {"id": branch.id, "title": title, "cwd": branch.cwd, "masked": mask}
        return json.dumps(head | {"masked_values": values, "turns": turns}, indent=2) + "\n", values
    blocks = [f"# {title}"]
    for turn in turns:
        ending = "" if turn["status"] == "done" else f" ({turn['status']})"
        blocks += [f"## Turn {turn['number']}{ending}", *map(_markdown, turn["entries"])]
    return harmless("\n\n".join(blocks)) + "\n", values


def turn_fields(turn: NumberedTurn) -> _Fields:
    """Returns all that was said and done in a turn, as plain data that is not masked yet."""
    entries = []
    for entry in _without_bookkeeping(turn.entries()):
        entries.append(fields := _fields(entry))
        if isinstance(entry, ToolCall) and (steps := turn.steps_of(entry)):
            fields["steps"] = [_fields(step) for step in _without_bookkeeping(steps)]
    head = {"number": turn.number, "status": turn.status, "sender": turn.as_filed.sender}
    return head | {"entries": entries}


def _without_bookkeeping(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if not (isinstance(entry, Marker) and entry.bookkeeping)]


def _fields(entry: Entry) -> _Fields:
    """Returns one entry of a turn (a message, a marker or a tool call) as plain data for export."""
    if isinstance(entry, Said):
        return {"type": entry.who, "text": entry.text}
    if isinstance(entry, Marker):
        return {"type": "marker", "title": entry.title, "text": entry.detail}
    return {
        "type": "tool",
        "name": entry.name,
        "state": entry.state,
        "input": entry.input_text,
        "text": entry.result,
    }


def _markdown(fields: _Fields) -> str:
    """Renders one exported entry as Markdown. A subagent's steps are quoted inside its call."""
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
    """Puts text in a Markdown code block, with a fence longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""
