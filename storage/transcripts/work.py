"""What a scan takes from the model's replies and from the results of its tool calls.

Nearly every record of a transcript passes through here, so each step costs indexing time.
"""

import re

from turnback.storage.transcripts.denials import was_denied
from turnback.storage.transcripts.headlines import gist
from turnback.storage.transcripts.nodes import Call, Node, Scan
from turnback.storage.transcripts.records import (
    SYNTHETIC,
    Block,
    Message,
    Record,
    decode_or,
    details_of,
)
from turnback.storage.transcripts.searchable import searchable
from turnback.storage.transcripts.tool_names import EDITING, READING, SPAWNING, WORKFLOW
from turnback.storage.transcripts.tools import aimed_at, edit_made, git_step, shell_edits_made

_WORKFLOW_REPORT = rb"<tool-use-id>([\w-]+)</tool-use-id>.*?<usage><agent_count>(\d{1,6})<"


def note_reply(scan: Scan, session: str, node: Node, record: Record, message: Message) -> str:
    """Update the scan's current node from a reply of the model, and return its text for search.

    The node is done if the reply ends in words, and otherwise incomplete until the next reply.
    The text is what `searchable` would give, which here comes almost free.
    """
    if record.is_api_error_message:
        node.status, node.answered = "error", True
        return searchable(record)
    if message.model == SYNTHETIC:
        return ""
    if message.model not in node.models or not node.answered:
        _note_answerer(scan, session, node, record, message.model)
    node.ended = record.timestamp or node.ended
    content = message.content
    text = last_type = ""
    for block in [Block("text", content)] if isinstance(content, str) else content:
        last_type, words = block.type, block.text
        if last_type == "tool_use":
            words = _note_call(scan, node, block)
        elif words and node.wants_gist:
            node.gist, node.wants_gist = gist(words), False
        if words:
            text = f"{text}\n{words}" if text else words
    has_finished = last_type == "text" and message.stop_reason != "tool_use"
    node.status = "done" if has_finished else "incomplete"
    return text


def _note_answerer(scan: Scan, session: str, node: Node, record: Record, model: str | None) -> None:
    """Note which model replies in the current node and, at the first reply, that it is answered.

    A reply that was requested in another session shows that a live fork copied the node from there.
    """
    if model and model not in node.models:
        node.models += (model,)
    if node.answered:
        return
    node.answered = True
    if not node.copy_of:
        scan.unpriced.append(scan.current)
    if record.request_session_id not in (None, session):
        node.source = node.source or record.request_session_id or ""
        node.live_copy = True


def _note_call(scan: Scan, node: Node, block: Block) -> str:
    """Count a tool call in the current node, and keep what reading its result will need.

    Any tool that is not known only to read counts as a write. Returns the call's text for search.
    """
    name, target = block.name, aimed_at(block.input)
    call = scan.calls[block.id] = Call(scan.current)
    node.first_call = node.first_call or block.id
    node.open_calls += 1
    if name in READING:
        call.asks = name == "AskUserQuestion"
        return target
    call.writer = name
    node.writes += 1
    if name in EDITING:
        call.edit = bytes(block.input)
    elif name in SPAWNING:
        node.subagents += 1
    elif "git " in target or "turnback commit" in target:
        call.git = git_step(target)
    return target


def note_result(scan: Scan, holder: Node, record: Record, data: bytes, result: Block) -> bool:
    """Close the call that a result answers, and credit what it did to the node that made the call.

    `holder` is the node in which the result lies, which may be a later one. Returns whether a
    person may have typed part of the result, as an answer or as the reason for a rejection.
    """
    if record.tool_denial_kind == "interrupted":  # filler: how the call ended is unknown
        return False
    call = scan.calls.pop(result.tool_use_id, None)
    if call is None:
        return False
    scan.nodes[call.node].open_calls -= 1
    holder.ended = record.timestamp or holder.ended
    # A notification taken in mid-turn can give the rest of the turn a new prompt id.
    if record.prompt_id and not holder.live_copy and record.prompt_id not in holder.prompt_ids:
        holder.prompt_ids.append(record.prompt_id)
    if result.is_error:
        _note_failure(scan.nodes[call.node], call, data, result)
        return True
    if call.git:
        _note_git_step(scan.nodes[call.node], call.git, data)
    if call.writer:
        _note_writes(scan, call, record, result)
    return call.asks


def _note_failure(node: Node, call: Call, data: bytes, result: Block) -> None:
    """Stop counting a failed call as a write, if it cannot have written anything.

    That holds for an edit, and for a call that was denied. A command may write and then fail.
    """
    if not call.writer:
        return
    if call.edit or was_denied(call.writer, decode_or(result.content, str, ""), data):
        node.writes -= 1
        if call.writer in SPAWNING:
            node.subagents -= 1


def _note_writes(scan: Scan, call: Call, record: Record, result: Block) -> None:
    """Credit a node with the lines that a successful call changed, or the workflow it started."""
    node = scan.nodes[call.node]
    if call.writer == WORKFLOW:  # it counts as one agent, until its report says how many
        node.subagents += 1
        scan.workflows[result.tool_use_id] = call.node
    elif call.edit:
        node.add_change(edit_made(call.edit, record.tool_use_result))
    else:
        for change in shell_edits_made(record.tool_use_result):
            node.add_change(change)


def _note_git_step(node: Node, verb: str, data: bytes) -> None:
    """Count a commit, and note the git branch that the result of a git command was recorded on."""
    if verb == "commit":
        node.commits += 1
    branch = details_of(data).git_branch
    if branch and branch not in node.git_branches:
        node.git_branches += (branch,)


def note_workflow_report(scan: Scan, data: bytes) -> None:
    """If a record reports the end of a workflow, count its agents for the node that started it."""
    if report := re.search(_WORKFLOW_REPORT, data):
        call_id, agents = report[1].decode(), int(report[2])
        if (index := scan.workflows.pop(call_id, None)) is not None:
            scan.nodes[index].subagents += agents - 1  # one was counted when it started
