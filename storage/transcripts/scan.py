"""One pass over a transcript that sorts its records into nodes. It can stop and go on later."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Raw

from turnback.storage.transcripts.denials import was_denied
from turnback.storage.transcripts.headlines import gist
from turnback.storage.transcripts.lines import Located
from turnback.storage.transcripts.nodes import NOWHERE, Call, Kind, Node, Passage, Scan
from turnback.storage.transcripts.openers import begin, kind_begun, note_message
from turnback.storage.transcripts.records import (
    CHAINED,
    SYNTHETIC,
    Block,
    Message,
    Record,
    decode_or,
    details_of,
)
from turnback.storage.transcripts.searchable import searchable, typed_in
from turnback.storage.transcripts.tool_names import EDITING, READING, SPAWNING, WORKFLOW
from turnback.storage.transcripts.tools import aimed_at, edit_made, git_step, shell_edits_made
from turnback.storage.transcripts.unchained import note_unchained
from turnback.storage.transcripts.user_records import Speech, classify

_MOST_QUEUED = 100
_WORKFLOW_REPORT = rb"<tool-use-id>([\w-]+)</tool-use-id>.*?<usage><agent_count>(\d{1,6})<"


class Scanner:
    def __init__(self, scan: Scan, session: str) -> None:
        self.scan = scan
        self.session = session
        self.passages: defaultdict[int, Passage] = defaultdict(Passage)

    def feed(self, records: Iterable[Located]) -> None:
        scan, node_of, nodes = self.scan, self.scan.node_of, self.scan.nodes
        end, tip, index = scan.offset, None, scan.current
        for start, end, record, data in records:
            uuid, kind = record.uuid, record.type
            # Nine records in ten only carry on from the one before, and need no placing.
            if (
                tip
                and record.parent_uuid == tip
                and uuid
                and uuid not in node_of
                and not record.is_sidechain
            ):
                node, message = nodes[index], record.message
                if kind == "assistant" and message:
                    self._reply(index, node, record, message, start, end)
                    node.tip = uuid
                elif (
                    message
                    and kind == "user"
                    and type(blocks := message.content) is list
                    and len(blocks) == 1
                    and blocks[0].type == "tool_result"
                ):
                    if self._result(node, record, data, blocks[0]):
                        self._index(index, typed_in(record, blocks[0]), start, end)
                    node.tip = uuid
                if node.tip is uuid or kind == "progress":
                    node_of[uuid] = index
                    node.spans[-1] = end
                    tip = uuid
                    continue
            if not scan.born and record.timestamp:
                scan.born = record.timestamp
            if kind in CHAINED and not record.is_sidechain:
                self._chained(record, data, start, end)
                tip, index = uuid if scan.contiguous else None, scan.current
            else:
                note_unchained(scan, record, data, (start, end))
                self._cover(index, start, end)
                if kind == "queue-operation":
                    self._queue(index, record, start, end)
        scan.offset = end

    def _index(self, index: int, text: str, start: int, end: int) -> None:
        if text:
            passage = self.passages[index]
            passage.spans += (start, end)
            passage.texts.append(text)

    def _queue(self, index: int, record: Record, start: int, end: int) -> None:
        """A message that is taken into a running turn may leave no record but these."""
        queued = self.scan.queued
        if record.operation == "enqueue":
            queued.append((start, end, bytes(record.content)))
            del queued[:-_MOST_QUEUED]
        elif record.operation == "popAll":
            queued.clear()
        elif queued:
            start, end, content = queued.pop(0)
            if record.operation == "remove" and index != NOWHERE:
                text = searchable(Record(type=record.type, content=Raw(content)))
                self._index(index, text, start, end)

    def _cover(self, index: int, start: int, end: int) -> None:
        scan = self.scan
        if index == NOWHERE:
            return
        if scan.contiguous and index == scan.current:
            scan.nodes[index].spans[-1] = end
        else:
            scan.nodes[index].spans += (start, end)
        scan.current, scan.contiguous = index, True

    def _chained(self, record: Record, data: bytes, start: int, end: int) -> None:
        scan = self.scan
        uuid = record.uuid or f"at-{start}"
        link = record.parent_uuid or record.logical_parent_uuid
        if not record.uuid and not link and scan.current != NOWHERE:
            link = scan.nodes[scan.current].tip
        index = scan.node_of.get(link, NOWHERE) if link else NOWHERE
        if uuid in scan.node_of:
            # History written again after a compaction: what hangs off it goes on from here.
            scan.node_of[uuid] = max(scan.node_of[uuid], index if link else scan.current)
            scan.contiguous = False
            return
        message = record.message
        results = _results_in(message) if message and record.type == "user" else None
        speech, text = Speech.HIDDEN, ""
        if record.type == "user":
            speech, text = classify(record)
            if results and speech is not Speech.INTERRUPT:
                speech = Speech.HIDDEN
        kind = kind_begun(record, data, speech, scan.nodes[index] if index != NOWHERE else None)
        if kind is not None:
            node = Node(kind, uuid, link, index, scan.current, started=record.timestamp or "")
            index, details = len(scan.nodes), begin(scan, self.session, node, record, data)
            if kind in (Kind.COMPACTION, Kind.LOOSE):
                node.wants_gist = True
            else:
                note_message(scan, node, record, details, speech, text)
        node = scan.nodes[index]
        scan.node_of[uuid] = index
        self._cover(index, start, end)
        if record.type == "progress":
            return
        node.tip, node.stamp = uuid, record.prompt_id or node.stamp
        if record.type == "assistant" and message:
            self._reply(index, node, record, message, start, end)
            return
        typed = [self._result(node, record, data, result) for result in results or ()]
        self._note_state(node, record, data, speech)
        if scan.workflows and (report := re.search(_WORKFLOW_REPORT, data)):
            self._count_agents(report[1].decode(), int(report[2]))
        is_output = message and len(message.content) == len(typed) and not any(typed)
        if not is_output and (speech is not Speech.META or kind is not None):
            self._index(index, text if speech is Speech.PROMPT else searchable(record), start, end)

    def _count_agents(self, call: str, agents: int) -> None:
        if (index := self.scan.workflows.pop(call, None)) is not None:
            self.scan.nodes[index].subagents += agents - 1

    def _note_state(self, node: Node, record: Record, data: bytes, speech: Speech) -> None:
        if speech is Speech.NOTICE and node.uuid != record.uuid:
            node.prompt_ids += filter(None, [details_of(data).turn_prompt_id or record.prompt_id])
        elif speech is Speech.SUMMARY:
            node.summarized = True
        elif speech is Speech.INTERRUPT:
            node.status = "interrupted"
        elif speech is Speech.OUTPUT or record.subtype == "local_command":
            if node.kind is Kind.COMMAND and not node.answered:
                node.kind = Kind.LOCAL
        elif record.attachment and record.attachment.type == "max_turns_reached":
            node.status, node.limit = "max_turns", record.attachment.max_turns or 0.0
        elif record.attachment and record.attachment.type == "budget_usd":
            node.budgeted, node.limit = True, record.attachment.total or 0.0

    def _reply(
        self, index: int, node: Node, record: Record, message: Message, start: int, end: int
    ) -> None:
        """Indexes what `searchable` would give, which here comes almost free."""
        if record.is_api_error_message:
            node.status, node.answered = "error", True
            self._index(index, searchable(record), start, end)
            return
        if message.model not in node.models:
            if message.model == SYNTHETIC:
                return
            node.models += (message.model,) if message.model else ()
        if not node.answered:
            node.answered = True
            if not node.copy_of:
                self.scan.unpriced.append(index)
            if record.request_session_id not in (None, self.session):
                node.source, node.live_copy = node.source or record.request_session_id or "", True
        node.ended = record.timestamp or node.ended
        content = message.content
        text = kind = ""
        for block in [Block("text", content)] if isinstance(content, str) else content:
            kind, part = block.type, block.text
            if kind == "tool_use":
                part = aimed_at(block.input)
                call = self.scan.calls[block.id] = Call(index)
                if (name := block.name) in READING:
                    call.asks = name == "AskUserQuestion"
                else:
                    node.writes, call.writer = node.writes + 1, name
                    if name in EDITING:
                        call.edit = bytes(block.input)
                    elif name in SPAWNING:
                        node.subagents += 1
                    elif "git " in part or "turnback commit" in part:
                        call.git = git_step(part)
                node.first_call = node.first_call or block.id
                node.open_calls += 1
            elif part and node.wants_gist:
                node.gist, node.wants_gist = gist(part), False
            if part:
                text = f"{text}\n{part}" if text else part
        spoke = kind == "text" and message.stop_reason != "tool_use"
        node.status = "done" if spoke else "incomplete"
        if text:  # `_index`, without the cost of a call
            passage = self.passages[index]
            passage.spans += (start, end)
            passage.texts.append(text)

    def _result(self, holder: Node, record: Record, data: bytes, block: Block) -> bool:
        """Returns whether a person may have typed some of it."""
        if record.tool_denial_kind == "interrupted":  # filler: how the call ended is unknown
            return False
        call = self.scan.calls.pop(block.tool_use_id, None)
        if call is None:
            return False
        node = self.scan.nodes[call.node]
        node.open_calls -= 1
        holder.ended = record.timestamp or holder.ended
        # A notification taken in mid-turn can give the rest of the turn a new prompt id.
        if record.prompt_id and not holder.live_copy and record.prompt_id not in holder.prompt_ids:
            holder.prompt_ids.append(record.prompt_id)
        if call.git and not block.is_error:
            node.commits += call.git == "commit"
            if (branch := details_of(data).git_branch) and branch not in node.git_branches:
                node.git_branches += (branch,)
        if call.writer and block.is_error:
            if call.edit or was_denied(call.writer, decode_or(block.content, str, ""), data):
                node.writes -= 1
                node.subagents -= call.writer in SPAWNING
        elif call.writer == WORKFLOW:  # one agent, until its report says how many
            node.subagents += 1
            self.scan.workflows[block.tool_use_id] = call.node
        elif call.writer:
            result = record.tool_use_result
            made = [edit_made(call.edit, result)] if call.edit else shell_edits_made(result)
            for file, added, removed in made:
                if file:
                    so_far = node.files.get(file, (0, 0))
                    node.files[file] = (so_far[0] + added, so_far[1] + removed)
        return block.is_error or call.asks


def _results_in(message: Message) -> list[Block]:
    if isinstance(message.content, str):
        return []
    return [block for block in message.content if block.type == "tool_result"]
