"""One pass over a transcript that sorts its records into nodes. It can stop and go on later.

A node is a run of records that hangs off one earlier record: a prompt and its work, a slash
command, a compaction, or records whose parent has not been seen. A record joins its parent's
node, so parallel tool calls and progress records never branch. `outline` turns nodes into turns.
"""

import zlib
from collections.abc import Iterable
from enum import IntEnum

from msgspec import Struct

from turnback.storage.text import one_line
from turnback.storage.transcripts.lines import Located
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
from turnback.storage.transcripts.tools import (
    Arguments,
    Outcome,
    Target,
    lines_in_arguments,
    lines_in_patch,
)

NOWHERE = -1
_MOST_DIRECTORIES = 20
_NO_TARGET = Target()


class Kind(IntEnum):
    PROMPT = 0
    COMMAND = 1
    LOCAL = 2  # a command that printed its own answer
    COMPACTION = 3
    LOOSE = 4


class Node(Struct, array_like=True):
    kind: Kind
    uuid: str
    link: str | None  # the uuid it hangs off
    parent: int  # the node that held `link` when this one began
    previous: int  # the node written just before
    prompt: str = ""
    digest: int = 0
    copy_of: str = ""
    source: str = ""  # a session that this node's records say they came from
    live_copy: bool = False
    turn_prompt_id: str = ""
    prompt_ids: list[str] = []
    cwd: str = ""
    git_branch: str = ""
    started: str = ""
    ended: str = ""
    tip: str = ""
    spans: list[int] = []
    status: str = ""
    answered: bool = False
    summarized: bool = False
    budgeted: bool = False
    limit: float = 0.0
    first_call: str = ""
    calls: int = 0
    open_calls: int = 0
    failures: int = 0
    writes: int = 0
    files: dict[str, tuple[int, int]] = {}
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None


class Call(Struct, array_like=True, gc=False):
    node: int
    writes: bool
    file: str = ""
    added: int = 0
    removed: int = 0


class Passage(Struct, array_like=True):
    """The searchable text that one pass found in one node, and the records that hold it."""

    spans: list[int] = []
    texts: list[str] = []


class Scan(Struct, array_like=True):
    offset: int = 0
    nodes: list[Node] = []
    node_of: dict[str, int] = {}
    current: int = NOWHERE
    contiguous: bool = False  # whether the next record can extend the current node's last span
    calls: dict[str, Call] = {}
    checkpoints: dict[str, list[int]] = {}
    last_usage: tuple[str, int, int] = ("", 0, 0)
    total_cost: float = 0.0
    unpriced: list[int] = []
    leaf: str = ""
    born: str = ""
    forked_at: str = ""
    directories: list[str] = []
    custom_title: str = ""
    ai_title: str = ""
    tag: str = ""
    summaries: dict[str, str] = {}
    damaged: int = 0
    early_damage: list[int] = []
    unknown_types: dict[str, int] = {}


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
        scan = self.scan
        for start, end, record, _ in records:
            scan.offset = end
            if not scan.born and record.timestamp:
                scan.born = record.timestamp
            if record.type in CHAINED and not record.is_sidechain:
                self._chained(record, start, end)
            else:
                self._unchained(record, start, end)
                self._cover(scan.current, start, end)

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
        if record.type == "user" and not (results and message and len(message.content) == 1):
            speech, text = classify(record)
            if results and speech is not Speech.INTERRUPT:
                speech = Speech.HIDDEN
        if (kind := _kind_begun(record, speech, index)) is not None:
            index = self._begin(kind, record, uuid, link, index, text)
        node = scan.nodes[index]
        scan.node_of[uuid] = index
        self._cover(index, start, end)
        if record.type == "progress":
            return
        node.tip = uuid
        if record.type == "assistant" and message:
            self._reply(index, record, message)
        elif results:
            for result in results:
                self._result(node, record, result)
            if speech is not Speech.INTERRUPT:
                return
        self._note_state(node, record, speech)
        if text := searchable(record):
            passage = self.passages.get(index) or self.passages.setdefault(index, Passage())
            passage.spans += (start, end)
            passage.texts.append(text)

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

    def _reply(self, index: int, record: Record, message: Message) -> None:
        scan, node = self.scan, self.scan.nodes[index]
        if record.is_api_error_message:
            node.status, node.answered = "error", True
            return
        if message.model == "<synthetic>":  # filler that a resume adds after a stopped run
            return
        if not node.answered and not node.copy_of:
            scan.unpriced.append(index)
        if record.request_session_id not in (None, self.session) and not node.answered:
            node.source = node.source or record.request_session_id or ""
            node.live_copy = True
        node.answered, node.ended = True, record.timestamp or node.ended
        blocks = [Block("text")] if isinstance(message.content, str) else message.content
        for block in blocks:
            if block.type == "tool_use":
                self._call(index, block)
        spoke = bool(blocks) and blocks[-1].type == "text" and message.stop_reason != "tool_use"
        node.status = "done" if spoke else "incomplete"
        if usage := message.usage:
            read = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            read += usage.cache_read_input_tokens or 0
            read, written = read % 2**40, (usage.output_tokens or 0) % 2**40
            last_id, last_read, last_written = scan.last_usage
            again = message.id == last_id  # each block of a reply repeats it; the last is right
            node.tokens_in += read - again * last_read
            node.tokens_out += written - again * last_written
            scan.last_usage = (message.id or "", read, written)

    def _call(self, index: int, block: Block) -> None:
        node = self.scan.nodes[index]
        node.first_call = node.first_call or block.id
        node.calls += 1
        node.open_calls += 1
        call = self.scan.calls[block.id] = Call(index, block.name not in READING)
        node.writes += call.writes
        if block.name in EDITING:
            arguments = decode_or(block.input, Arguments, Arguments())
            call.file = arguments.file
            call.added, call.removed = lines_in_arguments(arguments)

    def _result(self, holder: Node, record: Record, block: Block) -> None:
        if record.tool_denial_kind == "interrupted":  # filler again: how the call ended is unknown
            return
        call = self.scan.calls.pop(block.tool_use_id, None)
        if call is None:
            return
        node = self.scan.nodes[call.node]
        node.open_calls -= 1
        holder.ended = record.timestamp or holder.ended
        if block.is_error:
            node.failures += 1
            node.writes -= bool(call.file)
        elif call.file:
            outcome = decode_or(record.tool_use_result, Outcome, Outcome())
            patch = outcome.structured_patch
            added, removed = lines_in_patch(patch) if patch else (call.added, call.removed)
            file = outcome.file_path or call.file
            so_far = node.files.get(file, (0, 0))
            node.files[file] = (so_far[0] + added, so_far[1] + removed)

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
