"""Which branch left which, and at what turn.

Sessions are taken oldest first. The first to hold a turn owns it, and a later path that holds the
same turn, under the same uuid or an alias, is a fork of the branch it was last found in.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from turnback.storage.forks import Fork
from turnback.storage.transcripts.headlines import AFTER_SUMMARY
from turnback.storage.transcripts.model import Branch, Outline, Turn
from turnback.storage.transcripts.numbering import shared_turns

_AUTOMATIC_TITLE = re.compile(r" \((fork|branch)( \d+)?\)$", re.IGNORECASE)


class TurnInBranch(NamedTuple):
    branch: str
    number: int


class Placed(NamedTuple):
    branch: Branch
    own: list[tuple[int, Turn]]  # the turns it shares with no ancestor, numbered


def kinship(outline: Outline) -> set[str]:
    """Names that relatives have in common. Sessions with none in common are unrelated."""
    names = {outline.session, *outline.lead, *outline.summaries, *outline.ends}
    for turn in outline.turns:
        names.update(turn.compactions)
        if turn.parent < 0:
            names.update((turn.uuid, turn.source, *turn.aliases))
    return names - {""}


def place_branches(outlines: Iterable[Outline], forks: Mapping[str, Fork]) -> list[Placed]:
    family = _Family(list(outlines), forks)
    return [placed for outline in family.oldest_first() for placed in family.add(outline)]


def _topic(turns: list[Turn]) -> str:
    """What was first asked, by another agent if by nobody else. Failing that, the first reply."""
    for senders in (("person", "schedule"), ("agent",)):
        for turn in turns:
            if turn.sender in senders and turn.prompt != AFTER_SUMMARY:
                return turn.prompt.removeprefix("/goal ")
    return next((turn.gist for turn in turns if turn.gist), turns[0].prompt)


class _Family:
    def __init__(self, outlines: list[Outline], forks: Mapping[str, Fork]) -> None:
        self.members = [outline for outline in outlines if outline.turns]
        self.outlines = {outline.session: outline for outline in self.members}
        self.forks = forks
        self.summaries = {
            uuid: text for outline in outlines for uuid, text in outline.summaries.items()
        }
        # Unrelated files can share a uuid, so a turn's name includes a digest of its prompt.
        self.turns: dict[tuple[str, int], TurnInBranch] = {}
        self.compactions: dict[str, TurnInBranch] = {}
        self.branches: dict[str, Branch] = {}
        self.lines: dict[str | None, list[Turn]] = {}  # each branch's turns, borrowed ones too

    def oldest_first(self) -> Iterator[Outline]:
        if len(self.members) < 2:
            yield from self.members
            return
        # A file known to be a copy ran the turns that began after it was made. So any other file
        # that holds one of those is younger than that turn, even if nothing in it says so.
        ran_in: dict[str, Outline] = {}
        for outline in sorted(self.members, key=lambda outline: outline.created):
            starts = [turn.started for turn in outline.turns]
            birth_is_recorded = outline.created > starts[0] and outline.created not in starts
            for turn in outline.turns if birth_is_recorded else ():
                if turn.started >= outline.created:
                    ran_in.setdefault(turn.uuid, outline)

        def age(outline: Outline) -> tuple[float, bool, list[float], str]:
            copies = any(turn.live_copy or turn.source for turn in outline.turns)
            copied = [t.ended for t in outline.turns if ran_in.get(t.uuid, outline) is not outline]
            return (
                max([outline.created, *copied]),
                copies,
                [t.started for t in outline.turns],
                outline.file,
            )

        seen: set[str] = set()
        for outline in sorted(self.members, key=age):
            stack = [(outline, False)]
            while stack:  # a session that names its source comes after it, whatever the clock says
                current, sources_done = stack.pop()
                if sources_done:
                    yield current
                elif current.file not in seen:
                    seen.add(current.file)
                    stack.append((current, True))
                    stack += [(source, False) for source in self._sources(current)]

    def _sources(self, outline: Outline) -> list[Outline]:
        names = {turn.source for turn in outline.turns}
        if fork := self.forks.get(outline.session):
            names.add(fork.parent_session)
        return [self.outlines[name] for name in sorted(names) if name in self.outlines]

    def add(self, outline: Outline) -> Iterator[Placed]:
        yield (placed := self._add_path(outline, outline.live))
        turns = outline.turns
        if len(placed.own) == len(turns):  # as in most sessions: nothing shared or abandoned
            return
        for index, turn in reversed(list(enumerate(turns))):
            if place := self._find(turn):
                # Perhaps a copy of an abandoned path, which forks of this fork will copy again.
                self._register(outline, turn, place)
            elif turn.answered:  # a prompt that was replaced before any answer is no branch
                yield self._add_path(outline, index)

    def _register(self, outline: Outline, turn: Turn, place: TurnInBranch) -> None:
        for name in (turn.uuid, f"{outline.session}/{turn.uuid}", *turn.aliases):
            self.turns.setdefault((name, turn.digest), place)
        for compaction in turn.compactions:
            self.compactions.setdefault(compaction, place)

    def _find(self, turn: Turn) -> TurnInBranch | None:
        # An offline fork says which session it copied, though others may hold the same uuid.
        names = [turn.uuid, *(f"{turn.source}/{alias}" for alias in turn.aliases), *turn.aliases]
        places = (self.turns.get((name, turn.digest)) for name in names)
        return next(filter(None, places), None)

    def _add_path(self, outline: Outline, leaf: int) -> Placed:
        path = [outline.turns[index] for index in outline.path_to(leaf)]
        live = leaf == outline.live
        fork = self.forks.get(outline.session)
        parent, shared, copied = self._departure(outline, path)
        borrowed = max(0, shared - copied)
        above = self.lines.get(parent, [])[:borrowed]
        if live and fork and (fork.parent in self.branches or parent is None):
            parent = fork.parent if fork.parent in self.branches else None
            recorded = shared_turns(fork, above, path)
            shared = copied = min(recorded, borrowed + len(path)) if parent else 0
            copied = max(0, copied - borrowed)
        elif not live and parent is None:  # rewound to before the first prompt
            parent = outline.session
        own = path[copied:]
        # Journals and fork records know an abandoned path by its first prompt.
        named_by = [] if live else [turn for turn in own if not turn.woken] or own
        name = named_by[0].uuid if named_by else outline.session
        while name in self.branches:  # the same session, filed in two folders
            name += "+"
        self.lines[name] = above + path
        numbered = list(enumerate(path, borrowed + 1))
        if len(self.members) > 1 or len(path) < len(outline.turns):  # else nothing will look
            for number, turn in numbered:
                self._register(outline, turn, TurnInBranch(name, number))
        branch = self.branches[name] = Branch(
            id=name,
            session=outline.session,
            file=outline.file,
            title=self._title(outline, live, parent, own or path, bool(own)),
            cwd=fork.cwd if fork and (fork.worktree or not outline.relocated) else outline.cwd,
            parent=parent,
            shared_turns=shared,
            turns=borrowed + len(path),
            status=path[-1].status,
            started=own[0].started if own else outline.created,
            updated=max(path[-1].ended, outline.created if live else 0.0),
            leaf=leaf,
            borrowed=borrowed,
            tag=outline.tag,
            worktree=bool(fork and fork.worktree),
            git_branches=tuple({name: None for turn in own for name in turn.git_branches}),
            models=tuple({name: None for turn in own for name in turn.models}),
            pull_requests=tuple([address for turn in own for address in turn.pull_requests]),
        )
        return Placed(branch, numbered[copied:])

    def _departure(self, outline: Outline, path: list[Turn]) -> tuple[str | None, int, int]:
        """The parent, the turns shared with it, and how many of those this path holds."""
        if not self.branches:
            return None, 0, 0
        place, copied = None, 0
        for turn in path:
            if (found := self._find(turn)) is None:
                break
            place, copied = found, copied + 1
        if place is None:  # a live fork of a compacted session starts at the boundary
            leads = (self.compactions[name] for name in outline.lead if name in self.compactions)
            place = next(leads, None)
        if place is None:
            return None, 0, 0
        return place.branch, max(place.number, copied), copied

    def _title(
        self, outline: Outline, live: bool, parent: str | None, turns: list[Turn], has_own: bool
    ) -> str:
        if not live:
            return _topic(turns)
        given = outline.custom_title
        if parent is None:
            if outline.offline_fork and _AUTOMATIC_TITLE.search(given):
                given = ""
            summary = next((self.summaries[e] for e in outline.ends if e in self.summaries), "")
            return given or outline.ai_title or summary or _topic(turns)
        inherited = self.outlines[self.branches[parent].session].custom_title
        if given and given != inherited and not _AUTOMATIC_TITLE.search(given):
            return given
        return _topic(turns) if has_own else "(a fork with no new prompt yet)"
