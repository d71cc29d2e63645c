"""Which records begin a node, and what a node takes from the record that begins it."""

import zlib
from collections.abc import Sequence

from msgspec import Struct

from turnback.storage.transcripts.headlines import AFTER_SUMMARY, headline
from turnback.storage.transcripts.nodes import NOWHERE, Kind, Node, Scan
from turnback.storage.transcripts.records import Block, Details, Record, details_of, results_in
from turnback.storage.transcripts.user_records import Speech, classify, sender_of, text_of

_MOST_DIRECTORIES = 20
_MAY_WAKE = (Speech.NOTICE, Speech.META, Speech.SHELL)


class Incoming(Struct, gc=False):
    """A record of the conversation that the scan is about to put in a node."""

    record: Record
    data: bytes  # its JSON
    uuid: str  # made up from its offset, if it has none
    link: str | None  # the uuid that it hangs off
    parent: int  # the node that holds `link`, or NOWHERE
    speech: Speech = Speech.HIDDEN  # what kind of message it is, if it is a `user` record
    text: str = ""
    results: Sequence[Block] = ()  # of tool calls


def read_incoming(scan: Scan, record: Record, data: bytes, start: int) -> Incoming:
    """Work out where a record of the conversation hangs in the scan, and what it says.

    A record with neither a uuid nor a parent follows the record before it.
    """
    link = record.parent_uuid or record.logical_parent_uuid
    if not record.uuid and not link and scan.current != NOWHERE:
        link = scan.nodes[scan.current].tip
    parent = scan.node_of.get(link, NOWHERE) if link else NOWHERE
    uuid = record.uuid or f"at-{start}"
    if record.type != "user":
        return Incoming(record, data, uuid, link, parent)
    speech, text = classify(record)
    results = results_in(record)
    if results and speech is not Speech.INTERRUPT:  # words beside a result begin no turn
        speech = Speech.HIDDEN
    return Incoming(record, data, uuid, link, parent, speech, text, results)


def kind_begun(scan: Scan, incoming: Incoming) -> Kind | None:
    """Say which kind of node a record begins. None if the record joins the node of its parent."""
    speech, is_orphan = incoming.speech, incoming.parent == NOWHERE
    if speech in (Speech.PROMPT, Speech.RELAYED):
        return Kind.PROMPT
    if speech is Speech.COMMAND:
        return Kind.COMMAND
    if incoming.record.subtype == "compact_boundary" or (is_orphan and speech is Speech.SUMMARY):
        return Kind.COMPACTION
    if speech in _MAY_WAKE and (is_orphan or _wakes(incoming, scan.nodes[incoming.parent])):
        return Kind.WAKE
    return Kind.LOOSE if is_orphan else None


def _wakes(incoming: Incoming, parent: Node) -> bool:
    """Whether a message that is no prompt begins work of its own, or joins that of `parent`.

    Snapshots are filed by prompt id, so two messages with one id always belong together. Older
    records lack the turn's id, and there a message that arrives during the work joins it.
    """
    if turn_prompt_id := details_of(incoming.data).turn_prompt_id:
        return turn_prompt_id not in parent.prompt_ids
    if _is_at_work(parent):
        return False
    stamp = incoming.record.prompt_id
    is_new = bool(stamp) and stamp != parent.stamp and stamp not in parent.prompt_ids
    if incoming.speech is Speech.META:
        return is_new
    # A live fork gives one id to all that it copies, so there the same id proves nothing.
    return is_new or parent.answered or not stamp


def _is_at_work(node: Node) -> bool:
    """Whether the model has been set to work in a node, and has not finished or been stopped."""
    was_set_to_work = node.answered or node.kind in (Kind.PROMPT, Kind.COMMAND)
    return was_set_to_work and node.status == "incomplete"


def begin_node(scan: Scan, session: str, kind: Kind, incoming: Incoming) -> int:
    """Add a node that begins with this record to the scan, and return the node's index."""
    started = incoming.record.timestamp or ""
    node = Node(kind, incoming.uuid, incoming.link, incoming.parent, scan.current, started=started)
    details = details_of(incoming.data)
    _note_place(scan, node, details)
    if details.forked_from:
        node.copy_of = details.forked_from.message_uuid
        node.source = details.forked_from.session_id
    elif details.session_id and details.session_id != session:
        node.source = details.session_id
    if kind in (Kind.COMPACTION, Kind.LOOSE):
        node.wants_gist = True
    else:
        _note_message(node, incoming, details)
        _note_rewritten_id(scan, node, incoming.record.prompt_id)
    scan.nodes.append(node)
    return len(scan.nodes) - 1


def _note_place(scan: Scan, node: Node, details: Details) -> None:
    """Note where a new node ran: its directory, its git branch, and the program that ran it."""
    node.cwd, node.git_branch = details.cwd or "", details.git_branch or ""
    if node.git_branch:
        node.git_branches = (node.git_branch,)
    scan.entrypoint = scan.entrypoint or details.entrypoint or ""
    directories = scan.directories
    if node.cwd and node.cwd not in directories and len(directories) < _MOST_DIRECTORIES:
        directories.append(node.cwd)


def _note_message(node: Node, incoming: Incoming, details: Details) -> None:
    """Give a new node what a turn needs of its opening message: its line, its id and its sender."""
    record, speech, text = incoming.record, incoming.speech, incoming.text
    node.prompt = headline(f"! {text}" if speech is Speech.SHELL else text)
    node.digest = zlib.crc32(text.encode())
    node.status, node.ended = "incomplete", node.started
    node.turn_prompt_id = details.turn_prompt_id or ""
    if prompt_id := node.turn_prompt_id or record.prompt_id:
        node.prompt_ids.append(prompt_id)
    if speech is not Speech.PROMPT and record.message:
        node.sender, _ = sender_of(speech, text_of(record.message.content), record.origin)
    node.wants_gist = node.prompt == AFTER_SUMMARY or node.sender in ("task", "claude")


def _note_rewritten_id(scan: Scan, node: Node, prompt_id: str | None) -> None:
    """Mark a new node, or its parent, as copied by a live fork if the prompt id gives that away.

    A live fork stamps every prompt that it copies with the id of its own first prompt. Newer
    records keep the turn's true id beside that one. In older ones, a prompt that has the same id
    as the answered prompt before it shows that the earlier one is a copy.
    """
    if not prompt_id:
        return
    if node.turn_prompt_id:
        node.live_copy = node.turn_prompt_id != prompt_id
    elif node.parent != NOWHERE and node.kind is not Kind.WAKE:
        parent = scan.nodes[node.parent]
        if parent.prompt_ids[:1] == [prompt_id]:
            parent.live_copy = parent.answered
