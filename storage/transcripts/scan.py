"""One pass over a transcript that sorts its records into nodes. It can stop and go on later.

Each record of the conversation names the record before it as its parent. Few records with several
children are forks: most are parallel tool calls or progress reports. So a record joins the node
that holds its parent, unless it is one that begins a node (see `openers`).

    record   parent   what it is                  node
    a        none     a prompt                    0
    b        a        a reply with two calls      0
    c        b        one call's result           0
    d        b        the other call's result     0
    e        d        a prompt                    1, below 0
    f        d        a prompt, after a rewind    2, below 0

A node keeps only sums and the byte spans of its records, so a huge file needs little memory. The
same pass collects the text that search indexes.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Raw

from turnback.storage.transcripts.lines import Located
from turnback.storage.transcripts.nodes import NOWHERE, Kind, Node, Passage, Scan
from turnback.storage.transcripts.openers import Incoming, begin_node, kind_begun, read_incoming
from turnback.storage.transcripts.records import CHAINED, Attachment, Record, details_of
from turnback.storage.transcripts.searchable import searchable, typed_in
from turnback.storage.transcripts.unchained import note_unchained
from turnback.storage.transcripts.user_records import Speech
from turnback.storage.transcripts.work import note_reply, note_result, note_workflow_report

_MOST_QUEUED = 100


class Scanner:
    """Adds the records of one session to a `Scan`, and collects their searchable text by node."""

    def __init__(self, scan: Scan, session: str) -> None:
        self.scan = scan
        self.session = session
        self.passages: defaultdict[int, Passage] = defaultdict(Passage)

    def feed(self, records: Iterable[Located]) -> None:
        """Add these records to the scan, and note how far into the file it has come.

        Nine records in ten only carry on from the one before. They take a short cut, which saves
        finding their node.
        """
        scan, node_of = self.scan, self.scan.node_of
        end, previous = scan.offset, None
        for start, end, record, data in records:
            uuid = record.uuid
            if (
                previous
                and record.parent_uuid == previous
                and uuid
                and uuid not in node_of
                and not record.is_sidechain
                and self._carry_on(uuid, record, data, start, end)
            ):
                previous = uuid
                continue
            if not scan.born and record.timestamp:
                scan.born = record.timestamp
            if record.type in CHAINED and not record.is_sidechain:
                self._add_chained(record, data, start, end)
                previous = uuid if scan.contiguous else None
            else:
                self._add_unchained(record, data, start, end)
        scan.offset = end

    def _carry_on(self, uuid: str, record: Record, data: bytes, start: int, end: int) -> bool:
        """Add a reply, a lone tool result or a progress record to the current node.

        These never begin a node. For any other record, does nothing and returns False.
        """
        scan, message = self.scan, record.message
        index = scan.current
        node = scan.nodes[index]
        if message and record.type == "assistant":
            if text := note_reply(scan, self.session, node, record, message):
                self.passages[index].add(text, start, end)
            node.tip = uuid
        elif message and record.type == "user":
            blocks = message.content
            if type(blocks) is not list or len(blocks) != 1 or blocks[0].type != "tool_result":
                return False
            if note_result(scan, node, record, data, blocks[0]):
                self._index(index, typed_in(record, blocks[0]), start, end)
            node.tip = uuid
        elif record.type != "progress":
            return False
        scan.node_of[uuid] = index
        node.spans[-1] = end
        return True

    def _add_chained(self, record: Record, data: bytes, start: int, end: int) -> None:
        """Add a record of the conversation to the node of its parent, or begin a node with it."""
        scan = self.scan
        incoming = read_incoming(scan, record, data, start)
        if incoming.uuid in scan.node_of:
            self._skip_repeated(incoming)
            return
        kind = kind_begun(scan, incoming)
        index = incoming.parent if kind is None else begin_node(scan, self.session, kind, incoming)
        node = scan.nodes[index]
        scan.node_of[incoming.uuid] = index
        self._enter(index, start, end)
        if record.type == "progress":
            return
        node.tip, node.stamp = incoming.uuid, record.prompt_id or node.stamp
        if record.type == "assistant" and record.message:
            text = note_reply(scan, self.session, node, record, record.message)
        else:
            text = self._note_other(node, incoming)
        if text:
            self.passages[index].add(text, start, end)

    def _skip_repeated(self, incoming: Incoming) -> None:
        """Pass over a record that Claude wrote a second time, as it may after a compaction.

        What hangs off the record from now on goes on from this later place in the conversation.
        """
        scan = self.scan
        here = incoming.parent if incoming.link else scan.current
        scan.node_of[incoming.uuid] = max(scan.node_of[incoming.uuid], here)
        scan.contiguous = False

    def _note_other(self, node: Node, incoming: Incoming) -> str:
        """Update a node from a record that is no reply, and return the record's text for search.

        Tools' output is not indexed, nor is a message for the model alone that begins no node.
        """
        record, data, results = incoming.record, incoming.data, incoming.results
        may_hold_typing = False
        for result in results:
            may_hold_typing |= note_result(self.scan, node, record, data, result)
        _note_state(node, incoming)
        if self.scan.workflows:
            note_workflow_report(self.scan, data)
        if record.message and len(record.message.content) == len(results) and not may_hold_typing:
            return ""
        if incoming.speech is Speech.META and node.uuid != incoming.uuid:
            return ""
        return incoming.text if incoming.speech is Speech.PROMPT else searchable(record)

    def _add_unchained(self, record: Record, data: bytes, start: int, end: int) -> None:
        """Take in a record from outside the conversation, which goes with the current node."""
        scan = self.scan
        note_unchained(scan, record, data, (start, end))
        if scan.current != NOWHERE:
            self._enter(scan.current, start, end)
        if record.type == "queue-operation":
            self._follow_queue(record, start, end)

    def _follow_queue(self, record: Record, start: int, end: int) -> None:
        """Follow Claude's queue of waiting messages, and index those that a running turn takes in.

        Such a message may leave no other record.
        """
        queued, index = self.scan.queued, self.scan.current
        if record.operation == "enqueue":
            queued.append((start, end, bytes(record.content)))
            del queued[:-_MOST_QUEUED]
        elif record.operation == "popAll":
            queued.clear()
        elif queued:
            queued_start, queued_end, content = queued.pop(0)
            if record.operation == "remove" and index != NOWHERE:
                text = searchable(Record(type=record.type, content=Raw(content)))
                self._index(index, text, queued_start, queued_end)

    def _enter(self, index: int, start: int, end: int) -> None:
        """Make a node the current one, and extend its byte spans over the record just read."""
        scan = self.scan
        if scan.contiguous and index == scan.current:
            scan.nodes[index].spans[-1] = end
        else:
            scan.nodes[index].spans += (start, end)
        scan.current, scan.contiguous = index, True

    def _index(self, index: int, text: str, start: int, end: int) -> None:
        """Add a record's text, if it has any, to what search finds in a node."""
        if text:
            self.passages[index].add(text, start, end)


def _note_state(node: Node, incoming: Incoming) -> None:
    """Note what a record says of how its node went: interrupted, summarized, at a limit, and so on.

    A notice that is taken in mid-turn brings its prompt id, since snapshots may be filed under it.
    """
    record, speech = incoming.record, incoming.speech
    if speech is Speech.NOTICE and node.uuid != record.uuid:
        if prompt_id := details_of(incoming.data).turn_prompt_id or record.prompt_id:
            node.prompt_ids.append(prompt_id)
    elif speech is Speech.SUMMARY:
        node.summarized = True
    elif speech is Speech.INTERRUPT:
        node.status = "interrupted"
    elif speech is Speech.OUTPUT or record.subtype == "local_command":
        _note_local_output(node)
    elif record.attachment:
        _note_limit(node, record.attachment)


def _note_local_output(node: Node) -> None:
    """Mark a slash command as local if it prints output before the model has said anything."""
    if node.kind is Kind.COMMAND and not node.answered:
        node.kind = Kind.LOCAL


def _note_limit(node: Node, attachment: Attachment) -> None:
    """Note the turn limit that stopped a node's work, or the budget that it ran under."""
    if attachment.type == "max_turns_reached":
        node.status, node.limit = "max_turns", attachment.max_turns or 0.0
    elif attachment.type == "budget_usd":
        node.budgeted, node.limit = True, attachment.total or 0.0
