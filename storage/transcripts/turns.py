"""The nodes of one turn, added up."""

from typing import cast

from turnback.storage.transcripts.headlines import AFTER_SUMMARY
from turnback.storage.transcripts.model import FileChange, Status, Turn
from turnback.storage.transcripts.nodes import Kind, Node
from turnback.storage.transcripts.records import seconds


def turn_from(
    nodes: list[Node], group: list[int], parent: int, lead: list[int], backups: list[int], gap: bool
) -> Turn:
    first = last = newest = nodes[group[0]]
    files, spans, prompt_ids = first.files, lead + first.spans, first.prompt_ids
    key, ended, cost = first.first_call, seconds(first.ended or first.started), first.cost
    answered, budgeted, writes = first.answered, first.budgeted, first.writes
    subagents, commits, models = first.subagents, first.commits, first.models
    git_branches, pull_requests, gist = first.git_branches, first.pull_requests, first.gist
    for part in map(nodes.__getitem__, group[1:]):  # most turns are one node
        if part.answered:
            ended = max(ended, seconds(part.ended or first.started))
            cost = None if cost is None or part.cost is None else cost + part.cost
        stopped = part.status in ("interrupted", "max_turns")
        if (part.answered or stopped) and part.spans[-1] > last.spans[-1]:
            last = part
        if part.spans[-1] > newest.spans[-1]:
            newest = part
        files, spans = _added_up(files, part.files), spans + part.spans
        key, prompt_ids = key or part.first_call, prompt_ids + part.prompt_ids
        gist = gist or part.gist
        answered, budgeted = answered or part.answered, budgeted or part.budgeted
        writes += part.writes
        subagents, commits = subagents + part.subagents, commits + part.commits
        models, pull_requests = _both(models, part.models), pull_requests + part.pull_requests
        git_branches = _both(git_branches, part.git_branches)
    status = last.status or "done"
    if status == "incomplete" and last.open_calls and budgeted:
        status = "budget"
    return Turn(
        uuid=first.uuid,
        key=key or first.uuid,
        parent=parent,
        link=first.link or "",
        tip=newest.tip,
        prompt=first.prompt or AFTER_SUMMARY,
        digest=first.digest,
        aliases=tuple(filter(None, (first.copy_of, first.turn_prompt_id))),
        source=first.source,
        live_copy=first.live_copy,
        compactions=compaction_names(nodes, group),
        prompt_ids=tuple(dict.fromkeys(prompt_ids)),
        cwd=first.cwd,
        git_branch=first.git_branch,
        started=seconds(first.started),
        ended=ended,
        status=cast(Status, status),
        limit=last.limit,
        answered=answered,
        gap=gap,
        spans=_pairs(spans),
        checkpoints=_pairs(backups),
        nodes=tuple(group),
        files=tuple([FileChange(path, *lines) for path, lines in files.items()]),
        writes=writes,
        cost=cost,
        sender=first.sender,
        woken=first.kind > Kind.COMMAND,
        gist=gist,
        subagents=subagents,
        commits=commits,
        models=models,
        git_branches=git_branches,
        pull_requests=pull_requests,
    )


def _both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))


def _added_up(
    first: dict[str, tuple[int, int]], second: dict[str, tuple[int, int]]
) -> dict[str, tuple[int, int]]:
    total = dict(first)
    for path, (added, removed) in second.items():
        so_far = total.get(path, (0, 0))
        total[path] = (so_far[0] + added, so_far[1] + removed)
    return total


def _pairs(edges: list[int]) -> tuple[tuple[int, int], ...]:
    return tuple(zip(edges[::2], edges[1::2], strict=True)) if edges else ()


def compaction_names(nodes: list[Node], group: list[int]) -> tuple[str, ...]:
    names: list[str] = []
    for index in group:
        if nodes[index].kind is Kind.COMPACTION:
            names += filter(None, (nodes[index].uuid, nodes[index].copy_of))
    return tuple(names)
