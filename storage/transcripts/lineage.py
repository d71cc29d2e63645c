"""Which branch left which, and at what turn.

A fork's file begins with copies of its parent's turns, and seldom says whose they are. So sessions
are taken oldest first. The first to hold a turn owns it, and a later path that holds the same turn,
under the same uuid or an alias, is a fork of the branch that owns its last such turn.

    session   its file holds   becomes
    A         a b c            a root, which owns a b c
    B         a b d e          a fork of A that shares 2 turns, and owns d e
    C         a b d f          a fork of B that shares 3 turns, and owns f

A path that was abandoned inside a file is placed in the same way, after that file's live path.
Where turnback made the fork, its own record of the fork overrules what the turns suggest.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.forks import Fork
from turnback.storage.transcripts.headlines import AFTER_SUMMARY
from turnback.storage.transcripts.model import Branch, Outline, Turn
from turnback.storage.transcripts.numbering import shared_turns

_AUTOMATIC_TITLE = re.compile(r" \((fork|branch)( \d+)?\)$", re.IGNORECASE)


class TurnInBranch(NamedTuple):
    """The branch that owns a turn, and the turn's number there."""

    branch: str
    number: int


class Placed(NamedTuple):
    """A branch whose parent is known."""

    branch: Branch
    own: list[tuple[int, Turn]]  # the turns it shares with no ancestor, numbered


class _Departure(Struct, frozen=True):
    """Where a path of turns leaves its parent branch."""

    parent: str | None = None
    shared: int = 0  # turns that it has in common with the parent
    copied: int = 0  # how many of those its own file holds
    borrowed: int = 0  # leading turns that only an ancestor's file holds


class _Path(Struct, frozen=True):
    """The turns that one file holds from a root down to a leaf, which become one branch."""

    outline: Outline
    leaf: int
    turns: list[Turn]
    is_live: bool


def kinship(outline: Outline) -> set[str]:
    """Collect the ids that a session may have in common with its parent, forks and siblings.

    Sessions that share none are unrelated, so the cache can place each family by itself.
    """
    names = {outline.session, *outline.lead, *outline.summaries, *outline.ends}
    for turn in outline.turns:
        names.update(turn.compactions)
        if turn.parent < 0:
            names.update((turn.uuid, turn.source, *turn.aliases))
    return names - {""}


def place_branches(outlines: Iterable[Outline], forks: Mapping[str, Fork]) -> list[Placed]:
    """Turn the outlines of related sessions into branches, each with its parent and own turns."""
    family = _Family(list(outlines), forks)
    return [placed for outline in family.parents_first() for placed in family.add(outline)]


def _topic(turns: list[Turn]) -> str:
    """Title some turns that have no name, by the first prompt of a person or a schedule.

    Failing that, use another agent's first message, and then the start of the first reply.
    """
    for senders in (("person", "schedule"), ("agent",)):
        for turn in turns:
            if turn.sender in senders and turn.prompt != AFTER_SUMMARY:
                return turn.prompt.removeprefix("/goal ")
    return next((turn.gist for turn in turns if turn.gist), turns[0].prompt)


def _oldest_first(outlines: list[Outline]) -> list[Outline]:
    """Sort sessions by when their files were made, so that a turn's owner comes before its copies.

    A file that holds a turn which ran in another file is younger than that turn, even if nothing
    in it says so. Of two files of one age, the one with no marks of copying comes first.
    """
    ran_in = _where_turns_ran(outlines)

    def age(outline: Outline) -> tuple[float, bool, list[float], str]:
        """Sort by the time of making, then by marks of copying, the turns' times and the path."""
        turns = outline.turns
        copies_ended = [t.ended for t in turns if ran_in.get(t.uuid, outline) is not outline]
        has_marks = any(turn.live_copy or turn.source for turn in turns)
        starts = [turn.started for turn in turns]
        return max([outline.created, *copies_ended]), has_marks, starts, outline.file

    return sorted(outlines, key=age)


def _where_turns_ran(outlines: list[Outline]) -> dict[str, Outline]:
    """Map a turn's uuid to the session that is known to have run it, and not to have copied it.

    That is known of a fork whose time of making is recorded: it ran the turns that began later.
    """
    ran_in: dict[str, Outline] = {}
    for outline in sorted(outlines, key=lambda outline: outline.created):
        starts = [turn.started for turn in outline.turns]
        if outline.created > starts[0] and outline.created not in starts:
            for turn in outline.turns:
                if turn.started >= outline.created:
                    ran_in.setdefault(turn.uuid, outline)
    return ran_in


def _each_once(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Join lists of names into one, with each name only where it first comes."""
    return tuple({name: None for names in lists for name in names})


class _Family:
    """Related sessions, and the branches that have been made of them so far."""

    def __init__(self, outlines: list[Outline], forks: Mapping[str, Fork]) -> None:
        self.members = [outline for outline in outlines if outline.turns]
        self.outlines = {outline.session: outline for outline in self.members}
        self.forks = forks
        self.summaries = {
            uuid: text for outline in outlines for uuid, text in outline.summaries.items()
        }
        # Unrelated files can share a uuid, so a turn's name includes a digest of its prompt.
        self.owners: dict[tuple[str, int], TurnInBranch] = {}
        self.compactions: dict[str, TurnInBranch] = {}  # the turn that holds each
        self.branches: dict[str, Branch] = {}
        self.turns_of: dict[str | None, list[Turn]] = {}  # by branch, borrowed ones too

    def parents_first(self) -> Iterator[Outline]:
        """Yield the sessions oldest first, but each after any that it names as its source."""
        if len(self.members) < 2:
            yield from self.members
            return
        seen: set[str] = set()
        for outline in _oldest_first(self.members):
            stack = [(outline, False)]
            while stack:
                current, sources_done = stack.pop()
                if sources_done:
                    yield current
                elif current.file not in seen:
                    seen.add(current.file)
                    stack.append((current, True))
                    stack += [(source, False) for source in self._sources(current)]

    def _sources(self, outline: Outline) -> list[Outline]:
        """List the sessions that a session's records, or its fork record, say it was made from."""
        names = {turn.source for turn in outline.turns}
        if fork := self.forks.get(outline.session):
            names.add(fork.parent_session)
        return [self.outlines[name] for name in sorted(names) if name in self.outlines]

    def add(self, outline: Outline) -> Iterator[Placed]:
        """Make the branches of one session: its live path, and then each path that it abandoned."""
        live = self._add_path(outline, outline.live)
        yield live
        turns = outline.turns
        if len(live.own) == len(turns):  # as in most sessions: nothing shared or abandoned
            return
        for index, turn in reversed(list(enumerate(turns))):
            if owner := self._owner_of(turn):
                # Perhaps a copy of an abandoned path, which forks of this fork will copy again.
                self._register(outline, turn, owner)
            elif turn.answered:  # a prompt that was replaced before any answer is no branch
                yield self._add_path(outline, index)

    def _register(self, outline: Outline, turn: Turn, owner: TurnInBranch) -> None:
        """File a turn's owner under each name by which a copy may know it. The first one stays."""
        for name in (turn.uuid, f"{outline.session}/{turn.uuid}", *turn.aliases):
            self.owners.setdefault((name, turn.digest), owner)
        for compaction in turn.compactions:
            self.compactions.setdefault(compaction, owner)

    def _owner_of(self, turn: Turn) -> TurnInBranch | None:
        """Find the branch that already has this turn, or the turn that it is a copy of."""
        # An offline fork says which session it copied, though others may hold the same uuid.
        names = [turn.uuid, *(f"{turn.source}/{alias}" for alias in turn.aliases), *turn.aliases]
        owners = (self.owners.get((name, turn.digest)) for name in names)
        return next(filter(None, owners), None)

    def _add_path(self, outline: Outline, leaf: int) -> Placed:
        """Make a branch of the path that ends at turn `leaf`, and register the turns it owns."""
        turns = [outline.turns[index] for index in outline.path_to(leaf)]
        path = _Path(outline, leaf, turns, is_live=leaf == outline.live)
        found = self._departure_by_turns(path)
        borrowed_turns = self.turns_of.get(found.parent, [])[: found.borrowed]
        departure = self._corrected(found, path, borrowed_turns)
        branch = self._branch(path, departure)
        self.branches[branch.id] = branch
        self.turns_of[branch.id] = borrowed_turns + turns
        numbered = list(enumerate(turns, departure.borrowed + 1))
        if len(self.members) > 1 or len(turns) < len(outline.turns):  # else nothing will look
            for number, turn in numbered:
                self._register(outline, turn, TurnInBranch(branch.id, number))
        return Placed(branch, numbered[departure.copied :])

    def _departure_by_turns(self, path: _Path) -> _Departure:
        """Find a path's parent by its leading turns that other branches own: the last one's owner.

        A live fork of a compacted session has no such turn, only the compaction that it starts at.
        """
        if not self.branches:
            return _Departure()
        owner, copied = None, 0
        for turn in path.turns:
            if (found := self._owner_of(turn)) is None:
                break
            owner, copied = found, copied + 1
        if owner is None:
            owner = next(filter(None, map(self.compactions.get, path.outline.lead)), None)
        if owner is None:
            return _Departure()
        shared = max(owner.number, copied)
        return _Departure(owner.branch, shared, copied, borrowed=shared - copied)

    def _corrected(self, found: _Departure, path: _Path, borrowed_turns: list[Turn]) -> _Departure:
        """Correct the departure that a path's turns suggest, where something else knows better.

        turnback's record of a fork wins, if the parent that it names is still there. An abandoned
        path that shares no turn was rewound to before the first prompt, and hangs off its session.
        """
        if not path.is_live:
            return replace(found, parent=path.outline.session) if found.parent is None else found
        fork = self.forks.get(path.outline.session)
        if fork is None or fork.parent not in self.branches:
            return found
        recorded = shared_turns(fork, borrowed_turns, path.turns)
        shared = min(recorded, found.borrowed + len(path.turns))
        return _Departure(fork.parent, shared, max(0, shared - found.borrowed), found.borrowed)

    def _branch(self, path: _Path, departure: _Departure) -> Branch:
        """Describe a path as a branch. Its start, models and the like come from its own turns."""
        outline, last = path.outline, path.turns[-1]
        own = path.turns[departure.copied :]
        fork = self.forks.get(outline.session)
        return Branch(
            id=self._free_id(path, own),
            session=outline.session,
            file=outline.file,
            title=self._title(path, departure.parent, own),
            cwd=_directory(outline, fork),
            parent=departure.parent,
            shared_turns=departure.shared,
            turns=departure.borrowed + len(path.turns),
            status=last.status,
            started=own[0].started if own else outline.created,
            updated=max(last.ended, outline.created if path.is_live else 0.0),
            leaf=path.leaf,
            borrowed=departure.borrowed,
            tag=outline.tag,
            worktree=bool(fork and fork.worktree),
            git_branches=_each_once([turn.git_branches for turn in own]),
            models=_each_once([turn.models for turn in own]),
            pull_requests=tuple([address for turn in own for address in turn.pull_requests]),
        )

    def _free_id(self, path: _Path, own: list[Turn]) -> str:
        """Choose a branch's id: its session's, or for an abandoned path its first own prompt's.

        Journals and fork records store these ids, so the rule must not change.
        """
        name = path.outline.session
        if own and not path.is_live:
            name = next((turn for turn in own if not turn.woken), own[0]).uuid
        while name in self.branches:  # the same session, filed in two folders
            name += "+"
        return name

    def _title(self, path: _Path, parent: str | None, own: list[Turn]) -> str:
        """Title a branch by the name that a person gave it, or else by what its own turns ask.

        A fork's file also holds its parent's name, which is no name for the fork.
        """
        if not path.is_live:
            return _topic(own or path.turns)
        if parent is None:
            return self._root_title(path.outline) or _topic(own or path.turns)
        given = path.outline.custom_title
        inherited = self.outlines[self.branches[parent].session].custom_title
        if given and given != inherited and not _AUTOMATIC_TITLE.search(given):
            return given
        return _topic(own) if own else "(a fork with no new prompt yet)"

    def _root_title(self, outline: Outline) -> str:
        """Title a session with no parent by a person's name for it, or by Claude's. May be ""."""
        given = outline.custom_title
        is_automatic = outline.offline_fork and _AUTOMATIC_TITLE.search(given)
        if given and not is_automatic:
            return given
        summaries = (self.summaries[end] for end in outline.ends if end in self.summaries)
        return outline.ai_title or next(summaries, "")


def _directory(outline: Outline, fork: Fork | None) -> str:
    """Choose a branch's directory: the one that turnback forked it into, or else Claude's.

    Claude's also wins if it has since moved a fork that has no worktree of its own.
    """
    if fork and (fork.worktree or not outline.relocated):
        return fork.cwd
    return outline.cwd
