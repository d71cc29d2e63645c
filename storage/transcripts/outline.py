"""From a scan's nodes to a session's tree of turns.

First each node gets a parent, by its link or else by the order of the file. Then the nodes are
taken parents first. A prompt begins a turn, and so does a command or a notification that the model
answered. Any other node joins the turn above it, or the file's lead if there is none.

    node   what it is                   parent   turn
    0      a compaction                 none     the lead
    1      a prompt                     0        0
    2      `/model`, not answered       1        0
    3      a prompt                     2        1, below 0
    4      a prompt, after a rewind     2        2, below 0

A resume would go on from turn 2, so turns 0 and 2 are the live path, and turn 1 is abandoned.
"""

import os
import re
from typing import NamedTuple

from turnback.storage.transcripts.lines import read_records, transcript_from
from turnback.storage.transcripts.model import Outline, Turn, session_of
from turnback.storage.transcripts.nodes import NOWHERE, Kind, Node, Scan
from turnback.storage.transcripts.records import seconds
from turnback.storage.transcripts.scan import Scanner
from turnback.storage.transcripts.turns import Group, compaction_names, turn_from

_LONGEST_FOLDER = 200  # beyond this, Claude ends a project folder's name with a hash
_TURNS_IF_ANSWERED = (Kind.COMMAND, Kind.LOCAL, Kind.WAKE)
_TYPED = (Kind.PROMPT, Kind.COMMAND, Kind.LOCAL)
_NOT_ALPHANUMERIC = re.compile(r"[^a-zA-Z0-9]")


class _Grouping(NamedTuple):
    """A scan's nodes, sorted into turns."""

    groups: list[Group]  # one for each turn, parents first
    turn_of: list[int]  # by node; NOWHERE for a node of the lead
    lead: list[int]  # the nodes that come before any turn


def outline_of(scan: Scan, file: str) -> Outline:
    """Build a session's outline from its scan: its tree of turns, the live one, and its titles."""
    nodes = scan.nodes
    grouping = _group_into_turns(scan)
    live = _live_turn(scan, grouping)
    if _resume_bypasses(scan, grouping, live):
        grouping.groups[live].gap = True
    turns = _turns(scan, grouping)
    offline_fork = any(node.copy_of for node in nodes)
    # A copy that is filed elsewhere, by an import or a fork, still holds the record of the move.
    relocated = bool(scan.relocated) and is_filed_under(scan.relocated, file)
    own_summary, other_summaries = _split_summaries(scan)
    return Outline(
        session=session_of(file),
        file=file,
        cwd=scan.relocated if relocated else _home_directory(scan.directories, file),
        relocated=relocated,
        entrypoint=scan.entrypoint,
        cost=scan.total_cost,
        turns=turns,
        live=live,
        lead=compaction_names(nodes, grouping.lead),
        lead_nodes=tuple(grouping.lead),
        created=_created(scan, turns, offline_fork=offline_fork),
        offline_fork=offline_fork,
        custom_title=scan.custom_title,
        ai_title=scan.ai_title or own_summary,
        tag=scan.tag,
        summaries=other_summaries,
        ends=tuple(node.tip for node in nodes[-3:] if node.tip),
        damaged=scan.damaged,
        unknown_types=scan.unknown_types,
    )


def outline_of_bytes(transcript: bytes, session: str) -> Outline:
    """Scan a whole transcript that is held in memory, such as an archived one, into its outline."""
    scanner = Scanner(Scan(), session)
    scanner.feed(read_records(transcript_from(transcript)))
    return outline_of(scanner.scan, f"{session}.jsonl")


def _group_into_turns(scan: Scan) -> _Grouping:
    """Sort the nodes into turns: each begins a turn, or joins the turn of its parent."""
    parents, bridged = _resolve_parents(scan)
    order = _parents_first(parents)
    starts = _turn_starts(scan.nodes, order)
    groups: list[Group] = []
    turn_of = [NOWHERE] * len(parents)
    lead = []
    for index in order:
        above = turn_of[parents[index]] if parents[index] != NOWHERE else NOWHERE
        if index in starts:
            turn_of[index] = len(groups)
            groups.append(Group(above, [index]))
        elif above == NOWHERE:
            lead.append(index)
        else:
            turn_of[index] = above
            groups[above].nodes.append(index)
    for index in bridged:
        if turn_of[index] != NOWHERE:
            groups[turn_of[index]].gap = True
    return _Grouping(groups, turn_of, lead)


def _turn_starts(nodes: list[Node], order: list[int]) -> set[int]:
    """Find the nodes that begin a turn: prompts, and other messages that the model answered.

    A file may hold only a compaction and the work after it. Then its first node begins a turn.
    """
    starts = {index for index in order if _starts_turn(nodes[index])}
    if not starts and any(node.summarized or node.answered for node in nodes):
        return {order[0]}
    return starts


def _starts_turn(node: Node) -> bool:
    """Whether a node is a prompt, or a command or notification that set the model to work."""
    return node.kind is Kind.PROMPT or (node.answered and node.kind in _TURNS_IF_ANSWERED)


def _turns(scan: Scan, grouping: _Grouping) -> tuple[Turn, ...]:
    """Make a turn of each group, with its checkpoints. A turn with no parent gets the lead too."""
    groups, turn_of, lead = grouping
    for uuid, spans in scan.checkpoints.items():
        if uuid in scan.node_of and (turn := turn_of[scan.node_of[uuid]]) != NOWHERE:
            groups[turn].checkpoints += spans
    lead_spans = list(scan.early_damage)
    for index in lead:
        lead_spans += scan.nodes[index].spans
    return tuple(
        turn_from(scan.nodes, group, lead_spans if group.parent == NOWHERE else [])
        for group in groups
    )


def _resolve_parents(scan: Scan) -> tuple[list[int], list[int]]:
    """Find each node's parent. File order stands in for a link that dangles or goes in a circle.

    Also returns the nodes whose link was bridged in that way, so that the gap can be shown.
    """
    parents = [node.parent for node in scan.nodes]
    orphans = [index for index, parent in enumerate(parents) if parent == NOWHERE]
    for index in orphans:
        node = scan.nodes[index]
        if node.link and node.kind is not Kind.COMPACTION:  # a child written before its parent
            _attach(parents, index, scan.node_of.get(node.link, NOWHERE))
    return parents, _bridge_by_file_order(scan.nodes, parents, orphans)


def _bridge_by_file_order(nodes: list[Node], parents: list[int], orphans: list[int]) -> list[int]:
    """Hang each node that still has no parent off the one written before it, and list the gaps.

    What was typed with no link at all is a fresh start, and stays a root. A compaction is no gap,
    since its link often names a record that is not in the file.
    """
    gaps = []
    for index in orphans:
        node = nodes[index]
        is_fresh_start = node.link is None and node.kind in _TYPED
        if parents[index] != NOWHERE or is_fresh_start:
            continue
        _attach(parents, index, node.previous)
        if parents[index] != NOWHERE and node.kind is not Kind.COMPACTION:
            gaps.append(index)
    return gaps


def _attach(parents: list[int], index: int, parent: int) -> None:
    """Give a node that has no parent this one, unless that would close a circle."""
    ancestor = parent
    while ancestor not in (NOWHERE, index):
        ancestor = parents[ancestor]
    if ancestor == NOWHERE:
        parents[index] = parent


def _parents_first(parents: list[int]) -> list[int]:
    """Order the nodes as the file does, but move up any parent that was written after its child."""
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


def _live_turn(scan: Scan, grouping: _Grouping) -> int:
    """Find the turn that a resume goes on from: the newest at or below the one that Claude names.

    Claude's `last-prompt` record lags behind during a turn. With no such record, it is the newest.
    """
    groups = grouping.groups
    named = grouping.turn_of[scan.node_of[scan.leaf]] if scan.leaf in scan.node_of else NOWHERE
    if named == NOWHERE:
        return len(groups) - 1
    below = {named}
    for turn in range(named + 1, len(groups)):
        if groups[turn].parent in below:
            below.add(turn)
    return max(below)


def _resume_bypasses(scan: Scan, grouping: _Grouping, live: int) -> bool:
    """Whether Claude would resume from a late record that lies outside the live turn.

    When no `last-prompt` record names a place, Claude goes on from the last record in the file.
    """
    if not grouping.groups or scan.leaf in scan.node_of:
        return False
    return grouping.turn_of[scan.current] != live


def _home_directory(directories: list[str], file: str) -> str:
    """Of the directories that a session was in, choose the one it is filed under, or the first."""
    if len(directories) < 2:
        return directories[0] if directories else ""
    return next((cwd for cwd in directories if is_filed_under(cwd, file)), directories[0])


def is_filed_under(directory: str, file: str) -> bool:
    """Whether a transcript lies in the project folder that Claude names after this directory."""
    folder = os.path.basename(os.path.dirname(file))
    return _NOT_ALPHANUMERIC.sub("-", directory)[:_LONGEST_FOLDER] == folder[:_LONGEST_FOLDER]


def _split_summaries(scan: Scan) -> tuple[str, dict[str, str]]:
    """Part Claude's summaries into the last one about this session, and those about others.

    Claude often writes a session's summary, which serves as its title, into a later session's file.
    """
    own, others = "", {}
    for uuid, text in scan.summaries.items():
        if uuid in scan.node_of:
            own = text
        else:
            others[uuid] = text
    return own, others


def _created(scan: Scan, turns: tuple[Turn, ...], *, offline_fork: bool) -> float:
    """Work out when a transcript was made, which decides whether it is a parent or a fork.

    Copied records keep their old times, so a fork dates from its first turn that is no copy.
    """
    born = seconds(scan.born)
    if offline_fork and scan.forked_at:
        return max(born, seconds(scan.forked_at))
    for index, turn in enumerate(turns):
        copied = turn.live_copy or turn.source
        if not copied:
            return max(born, turn.started) if index else born
    return max([born, *(turn.ended for turn in turns)])
