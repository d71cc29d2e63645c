"""Which records begin a node, and what a node takes from the record that begins it."""

import zlib

from turnback.storage.transcripts.headlines import AFTER_SUMMARY, headline
from turnback.storage.transcripts.nodes import NOWHERE, Kind, Node, Scan
from turnback.storage.transcripts.records import Details, Record, details_of
from turnback.storage.transcripts.user_records import Speech, sender_of, text_of

_MOST_DIRECTORIES = 20


def kind_begun(record: Record, data: bytes, speech: Speech, parent: Node | None) -> Kind | None:
    if speech is Speech.PROMPT or speech is Speech.RELAYED:
        return Kind.PROMPT
    if speech is Speech.COMMAND:
        return Kind.COMMAND
    if record.subtype == "compact_boundary" or (speech is Speech.SUMMARY and parent is None):
        return Kind.COMPACTION
    may_wake = speech in (Speech.NOTICE, Speech.META, Speech.SHELL)
    if may_wake and (parent is None or _wakes(record, details_of(data), speech, parent)):
        return Kind.WAKE
    return Kind.LOOSE if parent is None else None


def _wakes(record: Record, details: Details, speech: Speech, parent: Node) -> bool:
    """Whether a message begins work of its own, rather than joining the work that is going on.

    Snapshots are filed by prompt id, so two messages with one id always belong together.
    """
    if details.turn_prompt_id:
        return details.turn_prompt_id not in parent.prompt_ids
    stamp = record.prompt_id
    is_new = bool(stamp) and stamp != parent.stamp and stamp not in parent.prompt_ids
    is_at_work = parent.status == "incomplete" and (parent.answered or parent.kind <= Kind.COMMAND)
    if speech is Speech.META or is_at_work:
        return is_new and not is_at_work
    # A live fork gives one id to all that it copies, so there the same id proves nothing.
    return is_new or parent.answered or not stamp


def begin(scan: Scan, session: str, node: Node, record: Record, data: bytes) -> Details:
    """Add a node to the scan, with where it ran and what it is a copy of."""
    details = details_of(data)
    node.cwd, node.git_branch = details.cwd or "", details.git_branch or ""
    if node.git_branch:
        node.git_branches = (node.git_branch,)
    scan.entrypoint = scan.entrypoint or details.entrypoint or ""
    directories = scan.directories
    if node.cwd and node.cwd not in directories and len(directories) < _MOST_DIRECTORIES:
        directories.append(node.cwd)
    if details.forked_from:
        node.copy_of = details.forked_from.message_uuid
        node.source = details.forked_from.session_id
    elif details.session_id and details.session_id != session:
        node.source = details.session_id
    scan.nodes.append(node)
    return details


def note_message(
    scan: Scan, node: Node, record: Record, details: Details, speech: Speech, text: str
) -> None:
    """For a node that may turn out to be a turn."""
    node.prompt = headline(f"! {text}" if speech is Speech.SHELL else text)
    node.digest = zlib.crc32(text.encode())
    node.status, node.ended = "incomplete", node.started
    node.turn_prompt_id = details.turn_prompt_id or ""
    node.live_copy = _has_rewritten_id(scan, node, record.prompt_id)
    node.prompt_ids += filter(None, [node.turn_prompt_id or record.prompt_id])
    if speech is not Speech.PROMPT and record.message:
        node.sender = sender_of(speech, text_of(record.message.content), record.origin)[0]
    node.wants_gist = node.prompt == AFTER_SUMMARY or node.sender in ("task", "claude")


def _has_rewritten_id(scan: Scan, node: Node, prompt_id: str | None) -> bool:
    """A live fork stamps every prompt it copies with the id of its own first prompt."""
    if node.turn_prompt_id or not prompt_id:
        return bool(prompt_id) and node.turn_prompt_id != prompt_id
    if node.parent != NOWHERE and node.kind is not Kind.WAKE:
        parent = scan.nodes[node.parent]
        if parent.prompt_ids[:1] == [prompt_id]:
            parent.live_copy = parent.answered
    return False
