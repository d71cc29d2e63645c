"""Finding what a subagent did, in each of the layouts that Claude has used."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct

from turnback.storage.files import is_plain_name
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.entry_reader import EntryReader
from turnback.storage.transcripts.lines import Located, open_transcript, read_records, read_spans
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.records import decode_or, details_of
from turnback.storage.transcripts.tool_names import WORKFLOW
from turnback.storage.transcripts.user_records import classify


class _Meta(Struct, rename="camel"):
    tool_use_id: str = ""


def read_subagent(file: str, turn: Turn, call: ToolCall) -> list[Entry] | None:
    if call.name == "SendMessage":  # which of the subagent's steps it set off is not recorded
        return None
    if call.name == WORKFLOW:
        agents = sorted(map(_records_in, _workflow_files(Path(file), call)), key=_began)
    elif path := _subagent_file(Path(file), call):
        agents = [_records_in(path)]
    else:
        agents = [list(_inline_records(file, turn, call))]
    reader = EntryReader()
    reader.read(chain.from_iterable(agents))
    return reader.entries or None


def latest_subagent_files(file: Path, most: int) -> list[Path]:
    """The transcripts of a session's subagents at any depth, the last to be written first."""
    paths = (file.with_suffix("") / "subagents").rglob("agent-*.jsonl")
    return sorted(paths, key=lambda path: path.lstat().st_mtime, reverse=True)[:most]


def entries_in(subagent_file: Path) -> list[Entry]:
    reader = EntryReader()
    reader.read(_records_in(subagent_file))
    return reader.entries


def _records_in(path: Path) -> list[Located]:
    with open_transcript(str(path)) as transcript:
        return list(read_records(transcript))


def _began(records: list[Located]) -> str:
    return next((record.timestamp for _, _, record, _ in records if record.timestamp), "")


def _workflow_files(file: Path, call: ToolCall) -> list[Path]:
    run = call.outcome.run_id
    folder = file.with_suffix("") / "subagents" / "workflows" / run
    return sorted(folder.glob("agent-*.jsonl")) if is_plain_name(run) else []


def flat_subagent_files(file: Path) -> list[Path]:
    """A session's subagents in the older layout, where they lie beside it."""
    found = []
    for path in sorted(file.parent.glob("agent-*.jsonl")):
        with open_transcript(str(path)) as transcript:
            sessions = (details_of(data).session_id for *_, data in read_records(transcript))
            if next(filter(None, sessions), None) == file.stem:
                found.append(path)
    return found


def _subagent_file(file: Path, call: ToolCall) -> Path | None:
    folder = file.with_suffix("") / "subagents"
    name = f"agent-{call.outcome.agent_id}.jsonl"
    if is_plain_name(name):
        for path in (folder / name, file.parent / name):
            if path.is_file():
                return path
    for meta in folder.glob("agent-*.meta.json"):
        path = meta.with_name(meta.name.replace(".meta.json", ".jsonl"))
        if decode_or(meta.read_bytes(), _Meta, _Meta()).tool_use_id == call.id and path.is_file():
            return path
    return None


def _inline_records(file: str, turn: Turn, call: ToolCall) -> Iterator[Located]:
    linked: set[str | None] = set()
    for found in read_spans(file, turn.spans):
        record = found[2]
        if not record.is_sidechain or not record.uuid:
            continue
        begins = not linked and classify(record)[1] == call.arguments.prompt.strip()
        if begins or record.parent_uuid in linked:
            linked.add(record.uuid)
            yield found
