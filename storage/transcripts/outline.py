"""From a scan's nodes to a session's tree of turns."""

import os
import re

from turnback.storage.transcripts.lines import read_records, transcript_from
from turnback.storage.transcripts.model import Outline, Turn, session_of
from turnback.storage.transcripts.nodes import NOWHERE, Kind, Node, Scan
from turnback.storage.transcripts.records import seconds
from turnback.storage.transcripts.scan import Scanner
from turnback.storage.transcripts.turns import compaction_names, turn_from

_LONGEST_FOLDER = 200  # beyond this, Claude ends a project folder's name with a hash
_TURNS_IF_ANSWERED = (Kind.COMMAND, Kind.LOCAL, Kind.WAKE)
_NOT_ALPHANUMERIC = re.compile(r"[^a-zA-Z0-9]")


def outline_of(scan: Scan, file: str) -> Outline:
    nodes = scan.nodes
    parents, gaps = _resolve_parents(scan)
    order = _parents_first(parents)
    starts = {index for index in order if _starts_turn(nodes[index])}
    if not starts:  # only what follows a compaction is left, and it has no prompt
        summarized = any(node.summarized or node.answered for node in nodes)
        starts = {index for index in order[:1] if summarized}

    turn_of = [NOWHERE] * len(nodes)
    members: list[list[int]] = []
    turn_parents: list[int] = []
    lead: list[int] = []
    for index in order:
        above = turn_of[parents[index]] if parents[index] != NOWHERE else NOWHERE
        if index in starts:
            turn_of[index] = len(members)
            members.append([index])
            turn_parents.append(above)
        elif above == NOWHERE:
            lead.append(index)
        else:
            turn_of[index] = above
            members[above].append(index)

    checkpoints: dict[int, list[int]] = {}
    for uuid, spans in scan.checkpoints.items():
        if uuid in scan.node_of:
            checkpoints.setdefault(turn_of[scan.node_of[uuid]], []).extend(spans)
    lead_spans = scan.early_damage + [edge for index in lead for edge in nodes[index].spans]
    live = _live_turn(scan, turn_of, turn_parents)
    if members and scan.leaf not in scan.node_of and turn_of[scan.current] != live:
        gaps.add(members[live][0])  # Claude resumes from the last record, which bypasses this turn
    turns = tuple(
        turn_from(
            nodes,
            group,
            parent,
            lead_spans if parent == NOWHERE else [],
            checkpoints.get(number, []),
            gap=not gaps.isdisjoint(group),
        )
        for number, (group, parent) in enumerate(zip(members, turn_parents, strict=True))
    )
    offline_fork = any(node.copy_of for node in nodes)
    # A copy that is filed elsewhere, by an import or a fork, still holds the record of the move.
    relocated = bool(scan.relocated) and is_filed_under(scan.relocated, file)
    return Outline(
        session=session_of(file),
        file=file,
        cwd=scan.relocated if relocated else _home_directory(scan.directories, file),
        relocated=relocated,
        entrypoint=scan.entrypoint,
        cost=scan.total_cost,
        turns=turns,
        live=live,
        lead=compaction_names(nodes, lead),
        lead_nodes=tuple(lead),
        created=_created(scan, turns, offline_fork),
        offline_fork=offline_fork,
        custom_title=scan.custom_title,
        ai_title=scan.ai_title or _own_summary(scan),
        tag=scan.tag,
        summaries={uuid: text for uuid, text in scan.summaries.items() if uuid not in scan.node_of},
        ends=tuple(node.tip for node in nodes[-3:] if node.tip),
        damaged=scan.damaged,
        unknown_types=scan.unknown_types,
    )


def outline_of_bytes(transcript: bytes, session: str) -> Outline:
    scanner = Scanner(Scan(), session)
    scanner.feed(read_records(transcript_from(transcript)))
    return outline_of(scanner.scan, f"{session}.jsonl")


def _starts_turn(node: Node) -> bool:
    return node.kind is Kind.PROMPT or (node.answered and node.kind in _TURNS_IF_ANSWERED)


def _resolve_parents(scan: Scan) -> tuple[list[int], set[int]]:
    """Each node's parent. File order stands in for a link that dangles or goes in a circle."""
    parents = [node.parent for node in scan.nodes]
    gaps: set[int] = set()
    if NOWHERE not in parents[1:] and not (parents and scan.nodes[0].link):
        return parents, gaps

    def attach(index: int, parent: int) -> bool:
        above = parent
        while above not in (NOWHERE, index):
            above = parents[above]
        if parent != NOWHERE and above == NOWHERE:
            parents[index] = parent
        return parents[index] != NOWHERE

    waiting = [index for index, parent in enumerate(parents) if parent == NOWHERE]
    for index in waiting:
        node = scan.nodes[index]
        if node.link and node.kind is not Kind.COMPACTION:  # a child written before its parent
            attach(index, scan.node_of.get(node.link, NOWHERE))
    for index in waiting:
        node = scan.nodes[index]
        fresh_start = node.link is None and node.kind <= Kind.LOCAL
        if parents[index] != NOWHERE or fresh_start:
            continue
        bridged = attach(index, node.previous)
        if bridged and node.kind is not Kind.COMPACTION:
            gaps.add(index)
    return parents, gaps


def _parents_first(parents: list[int]) -> list[int]:
    order: list[int] = []
    placed = {NOWHERE}
    for index in range(len(parents)):
        chain = []
        while index not in placed:
            placed.add(index)
            chain.append(index)
            index = parents[index]
        order += reversed(chain)
    return order


def _live_turn(scan: Scan, turn_of: list[int], turn_parents: list[int]) -> int:
    """Where a resume goes on: the newest turn at or below the one that `last-prompt` names."""
    named = turn_of[scan.node_of[scan.leaf]] if scan.leaf in scan.node_of else NOWHERE
    if named == NOWHERE:
        return len(turn_parents) - 1
    below = {named}
    for turn in range(named + 1, len(turn_parents)):
        if turn_parents[turn] in below:
            below.add(turn)
    return max(below)


def _home_directory(directories: list[str], file: str) -> str:
    """Of the directories a session was in, the one it is filed under, else the first."""
    if len(directories) < 2:
        return "".join(directories)
    return next((cwd for cwd in directories if is_filed_under(cwd, file)), directories[0])


def is_filed_under(directory: str, file: str) -> bool:
    folder = os.path.basename(os.path.dirname(file))
    return _NOT_ALPHANUMERIC.sub("-", directory)[:_LONGEST_FOLDER] == folder[:_LONGEST_FOLDER]


def _own_summary(scan: Scan) -> str:
    own = [text for uuid, text in scan.summaries.items() if uuid in scan.node_of]
    return own[-1] if own else ""


def _created(scan: Scan, turns: tuple[Turn, ...], offline_fork: bool) -> float:
    """When the file was made. Copied records keep their old times, so look past them."""
    born = seconds(scan.born)
    if offline_fork and scan.forked_at:
        return max(born, seconds(scan.forked_at))
    for index, turn in enumerate(turns):
        copied = turn.live_copy or turn.source
        if not copied:
            return max(born, turn.started) if index else born
    return max([born, *(turn.ended for turn in turns)])
