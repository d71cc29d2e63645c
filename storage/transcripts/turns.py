"""Adding up the nodes of one turn."""

from functools import reduce
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.transcripts.headlines import AFTER_SUMMARY
from turnback.storage.transcripts.model import FileChange, Status, Turn
from turnback.storage.transcripts.nodes import Kind, Node
from turnback.storage.transcripts.records import seconds


class Group(Struct, gc=False):
    """The nodes of one turn, and what else the outline has found out about that turn."""

    parent: int  # the turn before, or NOWHERE
    nodes: list[int]  # the one that begins the turn comes first
    checkpoints: list[int] = []  # the spans of Claude's checkpoint records
    gap: bool = False


def turn_from(nodes: list[Node], group: Group, lead_spans: list[int]) -> Turn:
    """Make a turn from its nodes: the first says what was asked, and all add to the totals.

    `lead_spans` are records from before the file's first turn, which are shown with that turn.
    """
    first, *later = map(nodes.__getitem__, group.nodes)
    whole = reduce(_added_up, later, first)
    last = _last_at_work(first, later)
    return Turn(
        uuid=first.uuid,
        key=whole.first_call or first.uuid,
        parent=group.parent,
        link=first.link or "",
        tip=max(first, *later, key=_end_offset).tip if later else first.tip,
        prompt=first.prompt or AFTER_SUMMARY,
        digest=first.digest,
        aliases=tuple(filter(None, (first.copy_of, first.turn_prompt_id))),
        source=first.source,
        live_copy=first.live_copy,
        compactions=compaction_names(nodes, group.nodes),
        prompt_ids=tuple(dict.fromkeys(whole.prompt_ids)),
        cwd=first.cwd,
        git_branch=first.git_branch,
        started=seconds(first.started),
        ended=_end_time(first, later),
        status=_status(last, budgeted=whole.budgeted),
        limit=last.limit,
        answered=whole.answered,
        gap=group.gap,
        spans=_as_spans(lead_spans + whole.spans),
        checkpoints=_as_spans(group.checkpoints),
        nodes=tuple(group.nodes),
        files=tuple([FileChange(path, *lines) for path, lines in whole.files.items()]),
        writes=whole.writes,
        cost=whole.cost,
        sender=first.sender,
        woken=first.kind not in (Kind.PROMPT, Kind.COMMAND),
        gist=whole.gist,
        subagents=whole.subagents,
        commits=whole.commits,
        models=whole.models,
        git_branches=whole.git_branches,
        pull_requests=whole.pull_requests,
    )


def _added_up(whole: Node, part: Node) -> Node:
    """Return a copy of a turn's totals with one more of its nodes added."""
    total = replace(
        whole,
        spans=whole.spans + part.spans,
        prompt_ids=whole.prompt_ids + part.prompt_ids,
        first_call=whole.first_call or part.first_call,
        gist=whole.gist or part.gist,
        answered=whole.answered or part.answered,
        budgeted=whole.budgeted or part.budgeted,
        files=dict(whole.files),
        writes=whole.writes + part.writes,
        subagents=whole.subagents + part.subagents,
        commits=whole.commits + part.commits,
        models=tuple(dict.fromkeys(whole.models + part.models)),
        git_branches=tuple(dict.fromkeys(whole.git_branches + part.git_branches)),
        pull_requests=whole.pull_requests + part.pull_requests,
    )
    for path, (added, removed) in part.files.items():
        total.add_change(FileChange(path, added, removed))
    if part.answered:  # if the cost of one part is unknown, so is that of the whole
        total.cost = None if whole.cost is None or part.cost is None else whole.cost + part.cost
    return total


def _last_at_work(first: Node, later: list[Node]) -> Node:
    """Find the node that says how a turn ended: the last in which the model replied or was stopped.

    A local command or a notice that follows the work leaves the turn's status alone.
    """
    last = first
    for node in later:
        was_at_work = node.answered or node.status in ("interrupted", "max_turns")
        if was_at_work and _end_offset(node) > _end_offset(last):
            last = node
    return last


def _status(last: Node, *, budgeted: bool) -> Status:
    """Say how a turn ended, from its last node at work.

    Claude records no stop at a budget. The only sign is a call that got no result under one.
    """
    if last.status == "incomplete" and last.open_calls and budgeted:
        return "budget"
    return cast(Status, last.status or "done")


def _end_time(first: Node, later: list[Node]) -> float:
    """When a turn's work ended. Later nodes that the model did not answer do not count."""
    ended = seconds(first.ended or first.started)
    for node in later:
        if node.answered:
            ended = max(ended, seconds(node.ended or first.started))
    return ended


def _end_offset(node: Node) -> int:
    """Where in the file a node's last record ends."""
    return node.spans[-1]


def _as_spans(offsets: list[int]) -> tuple[tuple[int, int], ...]:
    """Pair up a flat list of byte offsets, as a scan keeps them, into starts and ends."""
    return tuple(zip(offsets[::2], offsets[1::2], strict=True)) if offsets else ()


def compaction_names(nodes: list[Node], indexes: list[int]) -> tuple[str, ...]:
    """List the uuids of the compactions among these nodes, and of those that they are copies of.

    A live fork of a compacted session starts at the compaction, so only these lead to its parent.
    """
    names: list[str] = []
    for index in indexes:
        if nodes[index].kind is Kind.COMPACTION:
            names += filter(None, (nodes[index].uuid, nodes[index].copy_of))
    return tuple(names)
