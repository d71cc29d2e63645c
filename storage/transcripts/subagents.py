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
    """Read what the subagents that a call started did, as entries. None if nothing is found.

    A workflow's agents come one after another, in the order in which they began.
    """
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
    """List up to `most` transcripts of a session's subagents, the last to be written first."""
    paths = (file.with_suffix("") / "subagents").rglob("agent-*.jsonl")
    return sorted(paths, key=lambda path: path.lstat().st_mtime, reverse=True)[:most]


def entries_in(subagent_file: Path) -> list[Entry]:
    """Read the whole of a subagent's transcript as entries."""
    reader = EntryReader()
    reader.read(_records_in(subagent_file))
    return reader.entries


def _records_in(path: Path) -> list[Located]:
    """Read all the records of a transcript."""
    with open_transcript(str(path)) as transcript:
        return list(read_records(transcript))


def _began(records: list[Located]) -> str:
    """The first timestamp among an agent's records, by which a workflow's agents are sorted."""
    return next((record.timestamp for _, _, record, _ in records if record.timestamp), "")


def _workflow_files(file: Path, call: ToolCall) -> list[Path]:
    """List the transcripts of the agents that a Workflow call ran.

    The run's id comes from the transcript, so one that could lead out of the folder finds nothing.
    """
    run = call.outcome.run_id
    folder = file.with_suffix("") / "subagents" / "workflows" / run
    return sorted(folder.glob("agent-*.jsonl")) if is_plain_name(run) else []


def flat_subagent_files(file: Path) -> list[Path]:
    """List a session's subagent transcripts in the older layout, where they lie beside its own.

    Their names do not say whose they are, so each is read up to its first session id.
    """
    found = []
    for path in sorted(file.parent.glob("agent-*.jsonl")):
        with open_transcript(str(path)) as transcript:
            sessions = (details_of(data).session_id for *_, data in read_records(transcript))
            if next(filter(None, sessions), None) == file.stem:
                found.append(path)
    return found


def _subagent_file(file: Path, call: ToolCall) -> Path | None:
    """Find the transcript of the subagent that a call started, if it has a file of its own.

    The call's result names the agent. Until there is a result, a `.meta.json` file names the call.
    """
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
    """Yield a subagent's records in the oldest layout, where they lie among those of the turn.

    They are the first side record that holds the call's prompt, and all that descend from it.
    """
    linked: set[str | None] = set()
    for start, end, record, data in read_spans(file, turn.spans):
        if not record.is_sidechain or not record.uuid:
            continue
        if linked:
            belongs = record.parent_uuid in linked
        else:
            _, text = classify(record)
            belongs = text == call.arguments.prompt.strip()
        if belongs:
            linked.add(record.uuid)
            yield start, end, record, data
