"""One pass over a transcript that sorts its records into nodes. It can stop and go on later."""

import zlib
from collections.abc import Iterable

from turnback.storage.text import one_line
from turnback.storage.transcripts.lines import Located
from turnback.storage.transcripts.nodes import NOWHERE, Call, Kind, Node, Passage, Scan
from turnback.storage.transcripts.records import (
    CHAINED,
    DAMAGED,
    KNOWN,
    Block,
    Message,
    Record,
    decode_or,
)
from turnback.storage.transcripts.speech import Speech, classify, classify_text, text_of
from turnback.storage.transcripts.tool_names import EDITING, READING
from turnback.storage.transcripts.tools import Target, edit_made

_MOST_DIRECTORIES = 20
_NO_TARGET = Target()


def searchable(record: Record) -> str:
    """The indexed text of a record: what was said, and what tools were aimed at."""
    if record.attachment and record.attachment.type == "queued_command":
        speech, text = classify_text(text_of(record.attachment.prompt))
        return text if speech is Speech.PROMPT else ""
    if record.message is None:
        return ""
    if record.type == "user":
        speech, text = classify(record)
        return text if speech in (Speech.PROMPT, Speech.COMMAND, Speech.SHELL) else ""
    content = record.message.content
    if isinstance(content, str):
        return content
    texts = [decode_or(b.input, Target, _NO_TARGET).words if b.name else b.text for b in content]
    return "\n".join(filter(None, texts))


class Scanner:
    def __init__(self, scan: Scan, session: str) -> None:
        self.scan = scan
        self.session = session
        self.passages: dict[int, Passage] = {}

    def feed(self, records: Iterable[Located]) -> None:
        scan, node_of = self.scan, self.scan.node_of
        for start, end, record, _ in records:
            scan.offset = end
            uuid, index = record.uuid, scan.current
            # Nine records in ten only carry on the work of the current node, and skip the rest.
            carries_on = scan.contiguous and node_of.get(record.parent_uuid or "") == index
            is_new = carries_on and uuid and uuid not in node_of and not record.is_sidechain
            if is_new and self._work(index, record, start, end):
                node_of[uuid or ""] = index
                scan.nodes[index].spans[-1] = end
                continue
            if not scan.born and record.timestamp:
                scan.born = record.timestamp
            if record.type in CHAINED and not record.is_sidechain:
                self._chained(record, start, end)
            else:
                self._unchained(record, start, end)
                self._cover(scan.current, start, end)

    def _work(self, index: int, record: Record, start: int, end: int) -> bool:
        """Take in a reply, a lone tool result or progress. Returns whether it was one of those."""
        kind, message = record.type, record.message
        if message is None:
            return kind == "progress"
        content, node = message.content, self.scan.nodes[index]
        if kind == "assistant":
            self._index(index, self._reply(index, record, message), start, end)
        elif (
            kind != "user"
            or isinstance(content, str)
            or len(content) != 1
            or content[0].type != "tool_result"
        ):
            return False
        else:
            self._result(node, record, content[0])
        node.tip = record.uuid or f"at-{start}"
        return True

    def _index(self, index: int, text: str, start: int, end: int) -> None:
        if text:
            passage = self.passages.get(index) or self.passages.setdefault(index, Passage())
            passage.spans += (start, end)
            passage.texts.append(text)

    def _cover(self, index: int, start: int, end: int) -> None:
        scan = self.scan
        if index == NOWHERE:
            return
        if scan.contiguous and index == scan.current:
            scan.nodes[index].spans[-1] = end
        else:
            scan.nodes[index].spans += (start, end)
        scan.current, scan.contiguous = index, True

    def _chained(self, record: Record, start: int, end: int) -> None:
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
        if (kind := _kind_begun(record, speech, index)) is not None:
            index = self._begin(kind, record, uuid, link, index, text)
        node = scan.nodes[index]
        scan.node_of[uuid] = index
        self._cover(index, start, end)
        if record.type == "progress" or self._work(index, record, start, end):
            return
        node.tip = uuid
        for result in results or ():
            self._result(node, record, result)
        self._note_state(node, record, speech)
        self._index(index, searchable(record), start, end)

    def _begin(
        self, kind: Kind, record: Record, uuid: str, link: str | None, parent: int, text: str
    ) -> int:
        scan = self.scan
        node = Node(kind, uuid, link, parent, scan.current)
        node.started = record.timestamp or ""
        node.cwd, node.git_branch = record.cwd or "", record.git_branch or ""
        directories = scan.directories
        if node.cwd and node.cwd not in directories and len(directories) < _MOST_DIRECTORIES:
            directories.append(node.cwd)
        if record.forked_from:
            node.copy_of = record.forked_from.message_uuid
            node.source = record.forked_from.session_id
        elif record.session_id and record.session_id != self.session:
            node.source = record.session_id
        if kind <= Kind.COMMAND:
            node.prompt, node.digest = one_line(text), zlib.crc32(text.encode())
            node.status, node.ended = "incomplete", node.started
            node.turn_prompt_id = record.turn_prompt_id or ""
            node.live_copy = self._has_rewritten_id(record, parent)
        scan.nodes.append(node)
        return len(scan.nodes) - 1

    def _has_rewritten_id(self, record: Record, parent: int) -> bool:
        """A live fork stamps every prompt it copies with the id of its own first prompt."""
        if record.turn_prompt_id or not record.prompt_id:
            return bool(record.prompt_id) and record.turn_prompt_id != record.prompt_id
        if parent != NOWHERE and self.scan.nodes[parent].prompt_ids[:1] == [record.prompt_id]:
            self.scan.nodes[parent].live_copy = self.scan.nodes[parent].answered
        return False

    def _note_state(self, node: Node, record: Record, speech: Speech) -> None:
        if speech in (Speech.PROMPT, Speech.COMMAND, Speech.NOTICE):
            if prompt_id := record.turn_prompt_id or record.prompt_id:
                node.prompt_ids.append(prompt_id)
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

    def _reply(self, index: int, record: Record, message: Message) -> str:
        """Returns what `searchable` would, which here comes almost free."""
        scan, node = self.scan, self.scan.nodes[index]
        if record.is_api_error_message:
            node.status, node.answered = "error", True
            return searchable(record)
        if message.model == "<synthetic>":  # filler that a resume adds after a stopped run
            return ""
        if not node.answered:
            node.answered = True
            scan.unpriced += [] if node.copy_of else [index]
            if record.request_session_id not in (None, self.session):
                node.source, node.live_copy = node.source or record.request_session_id or "", True
        node.ended = record.timestamp or node.ended
        content, text, spoke = message.content, "", False
        for block in [Block("text", content)] if isinstance(content, str) else content:
            spoke = block.type == "text"
            if part := self._call(index, block) if block.type == "tool_use" else block.text:
                text = f"{text}\n{part}" if text else part
        node.status = "done" if spoke and message.stop_reason != "tool_use" else "incomplete"
        if usage := message.usage:
            read = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            read += usage.cache_read_input_tokens or 0
            written = usage.output_tokens or 0
            if message.id == scan.last_usage[0]:  # each block repeats it, and the last is right
                node.tokens_in -= scan.last_usage[1]
                node.tokens_out -= scan.last_usage[2]
            node.tokens_in += read
            node.tokens_out += written
            scan.last_usage = (message.id or "", read, written)
        return text

    def _call(self, index: int, block: Block) -> str:
        node, writes = self.scan.nodes[index], block.name not in READING
        node.first_call = node.first_call or block.id
        node.calls += 1
        node.open_calls += 1
        node.writes += writes
        self.scan.calls[block.id] = Call(
            index, bytes(block.input) if block.name in EDITING else b""
        )
        return decode_or(block.input, Target, _NO_TARGET).words

    def _result(self, holder: Node, record: Record, block: Block) -> None:
        if record.tool_denial_kind == "interrupted":  # filler again: how the call ended is unknown
            return
        call = self.scan.calls.pop(block.tool_use_id, None)
        if call is None:
            return
        node = self.scan.nodes[call.node]
        node.open_calls -= 1
        holder.ended = record.timestamp or holder.ended
        # A notification taken in mid-turn can give the rest of the turn a new prompt id.
        if record.prompt_id and not holder.live_copy and record.prompt_id not in holder.prompt_ids:
            holder.prompt_ids.append(record.prompt_id)
        if block.is_error:
            node.failures += 1
            node.writes -= bool(call.edit)
        elif call.edit:
            file, added, removed = edit_made(call.edit, record.tool_use_result)
            so_far = node.files.get(file, (0, 0))
            node.files |= {file: (so_far[0] + added, so_far[1] + removed)} if file else {}

    def _unchained(self, record: Record, start: int, end: int) -> None:
        scan = self.scan
        if record.type not in KNOWN:
            name = one_line(record.type, 60)
            scan.unknown_types[name] = scan.unknown_types.get(name, 0) + 1
        elif (
            prompt := record.snapshot.message_id if record.snapshot else record.snapshot_message_id
        ):
            scan.checkpoints.setdefault(prompt, []).extend((start, end))
        elif record.type == "last-prompt" and record.leaf_uuid:
            scan.leaf = record.leaf_uuid
        elif record.type == "custom-title":
            scan.custom_title = one_line(record.custom_title or "")
            if record.uuid and not scan.forked_at:  # only an offline fork writes one with a uuid
                scan.forked_at = record.timestamp or ""
        elif record.type == "ai-title":
            scan.ai_title = one_line(record.ai_title or "")
        elif record.type == "tag":
            scan.tag = one_line(record.tag or "")
        elif record.type == "summary" and record.leaf_uuid and record.summary:
            scan.summaries[record.leaf_uuid] = one_line(record.summary)
        elif record.total_cost is not None:
            # The total is cumulative, so it prices a turn only if that turn alone ran since.
            if len(scan.unpriced) == 1 and record.total_cost >= scan.total_cost:
                scan.nodes[scan.unpriced[0]].cost = record.total_cost - scan.total_cost
            scan.total_cost, scan.unpriced = record.total_cost, []
        elif record.type == DAMAGED:
            scan.damaged += 1
            if scan.current == NOWHERE:
                scan.early_damage += (start, end)


def _results_in(message: Message) -> list[Block]:
    if isinstance(message.content, str):
        return []
    return [block for block in message.content if block.type == "tool_result"]


def _kind_begun(record: Record, speech: Speech, parent: int) -> Kind | None:
    if speech is Speech.PROMPT:
        return Kind.PROMPT
    if speech is Speech.COMMAND:
        return Kind.COMMAND
    if record.subtype == "compact_boundary" or (speech is Speech.SUMMARY and parent == NOWHERE):
        return Kind.COMPACTION
    return Kind.LOOSE if parent == NOWHERE else None
