"""A branch's turns in order, each tied to the session that first ran it."""

from collections.abc import Iterator

from msgspec import Struct

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.outputs import with_outputs
from turnback.storage.errors import BadRequest
from turnback.storage.forks import Fork
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import count, some
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.entry_reader import read_entries
from turnback.storage.transcripts.model import Branch, Outline, Status, Turn
from turnback.storage.transcripts.numbering import shared_turns
from turnback.storage.transcripts.subagents import read_subagent
from turnback.storage.transcripts.tool_names import WITH_AGENTS


class FiledTurn(Struct, frozen=True, gc=False):
    """A turn as one session's file holds it."""

    turn: Turn
    file: str
    session: str
    home: str  # the directory that its paths were recorded in
    # Claude makes no checkpoint for a notification. Its edits go into that of an earlier turn:
    # these are that turn, and those after it that edited files.
    checkpointed_with: tuple[Turn, ...] = ()


_Copies = tuple[FiledTurn, ...]  # of one turn: a branch's own first, the original last


class NumberedTurn(Struct, frozen=True, gc=False):
    """A turn at its place in a branch, with every copy of it that forks have made."""

    number: int
    copies: tuple[FiledTurn, ...]  # this branch's own first, the original last
    inherited: bool
    status: Status

    @property
    def is_live(self) -> bool:
        return self.status == "running"

    @property
    def as_filed(self) -> Turn:
        """The turn as this branch's own file holds it, which may be a copy that a fork made."""
        return self.copies[0].turn

    @property
    def as_run(self) -> Turn:
        """The turn as the session that first ran it recorded it."""
        return self.copies[-1].turn

    @property
    def key(self) -> str:
        return self.as_run.key

    @property
    def prompt(self) -> str:
        return self.as_filed.prompt

    @property
    def started(self) -> float:
        return self.as_run.started

    @property
    def ended(self) -> float:
        return self.as_run.ended

    @property
    def file(self) -> str:
        return self.copies[0].file

    @property
    def original(self) -> FiledTurn:
        return self.copies[-1]

    def entries(self) -> list[Entry]:
        """Reads the turn's messages and tool calls from the transcript."""
        # What a file holds before its first turn is shown with the turn before, if there is one.
        lead = self.as_filed.parent >= 0 or self.number == 1
        return with_outputs(read_entries(self.file, self.as_filed, lead=lead), self.file)

    def steps_of(self, call: ToolCall) -> list[Entry]:
        """Reads what the subagents did that a tool call started, if it started any."""
        if call.name not in WITH_AGENTS:
            return []
        file = self.original.file
        return with_outputs(read_subagent(file, self.as_run, call) or [], file)


class History(Struct, frozen=True):
    """A branch with all its turns, those that it inherited included."""

    branch: Branch
    turns: tuple[NumberedTurn, ...]
    lacking: tuple[Notice, ...] = ()  # what a fork that has had no prompt could not be given

    def turn(self, number: int) -> NumberedTurn:
        if not 1 <= number <= len(self.turns):
            raise BadRequest(
                f"There is no turn {number}: this session has {count(len(self.turns), 'turn')}."
            )
        return self.turns[number - 1]

    @property
    def own(self) -> tuple[NumberedTurn, ...]:
        """The turns that the branch ran itself, after the point where it was forked."""
        return self.turns[self.branch.shared_turns :]

    @property
    def homes(self) -> list[str]:
        """The directories that the paths in its turns may start with."""
        return [
            self.branch.cwd,
            *{turn.original.home for turn in (*self.turns[:1], *self.turns[-1:])},
        ]

    def shared_with(self, other: "History") -> int:
        """Counts the leading turns that this branch and another have in common."""
        pairs = zip(self.turns, other.turns, strict=False)
        return next(
            (index for index, (mine, theirs) in enumerate(pairs) if not _same(mine, theirs)),
            min(len(self.turns), len(other.turns)),
        )


async def load_history(catalog: Catalog, branch: Branch) -> History:
    """Returns a branch's turns, by laying each of its line's files over those of its ancestors."""
    line: list[_Copies] = []
    for member in reversed([branch, *catalog.ancestors(branch)]):
        line = await _extend(catalog, member, line)
    turns = [
        NumberedTurn(number, copies, number <= branch.shared_turns, copies[0].turn.status)
        for number, copies in enumerate(line, 1)
    ]
    if turns and branch.status == "running":
        turns[-1] = NumberedTurn(len(turns), turns[-1].copies, turns[-1].inherited, branch.status)
    return History(branch, tuple(turns), lacking_in(catalog, branch))


def lacking_in(catalog: Catalog, branch: Branch) -> tuple[Notice, ...]:
    """Returns a notice of the records that a fork could not be given, until it has had a prompt."""
    fork = catalog.forks.get(branch.id)
    if fork is None or not fork.left_out or branch.turns > branch.shared_turns:
        return ()
    return (Kind.FORK_LACKS.about(records=some(list(fork.left_out))),)


async def _extend(catalog: Catalog, branch: Branch, parents: list[_Copies]) -> list[_Copies]:
    """Returns a branch's turns, each with its copies, given those of the branch's parent.

    The turns that only an ancestor's file holds come first. Each turn in the branch's own file
    then goes in front of the parent's copies of that turn, if the parent has it.
    """
    if not branch.file:
        return []
    outline = await catalog.outline(branch)
    fork = catalog.forks.get(branch.session)
    by_key = {(copies[0].turn.key, copies[0].turn.digest): copies for copies in parents}
    line = parents[: branch.borrowed]
    path = [outline.turns[index] for index in outline.path_to(branch.leaf)]
    copied = shared_turns(fork, [copies[0].turn for copies in line], path) if fork else 0
    for turn, checkpointed_with in _with_shared_checkpoints(path):
        position = len(line)
        if position < min(branch.shared_turns, len(parents)):
            earlier = parents[position]
        else:  # a summarized fork carries turns from past the point where it left
            earlier = by_key.get((turn.key, turn.digest), ())
        home = _home_of(outline, fork, is_copy=position < copied)
        filed = FiledTurn(turn, outline.file, outline.session, home, checkpointed_with)
        line.append((filed, *earlier))
    return line


def _with_shared_checkpoints(path: list[Turn]) -> Iterator[tuple[Turn, tuple[Turn, ...]]]:
    """Pairs each turn with the earlier turns whose checkpoint Claude put its edits in, if any.

    That happens to a turn that a notification began, for which Claude makes no checkpoint.
    """
    since_checkpoint: tuple[Turn, ...] = ()
    for turn in path:
        if turn.checkpoints or not turn.woken:
            since_checkpoint = ()
        yield turn, since_checkpoint
        if turn.checkpoints or (since_checkpoint and turn.files):
            since_checkpoint += (turn,)


def _home_of(outline: Outline, fork: Fork | None, *, is_copy: bool) -> str:
    """Returns the directory that a turn's paths were recorded in.

    A turn that a fork copied keeps its parent's paths, and the fork's own turns have the fork's.
    """
    if fork and (fork.worktree or not outline.relocated):
        return outline.turns[0].cwd if is_copy else fork.cwd
    return outline.cwd


def _same(first: NumberedTurn, second: NumberedTurn) -> bool:
    """Whether two branches' turns are one turn, which was run once and then copied."""
    mine, theirs = first.as_run, second.as_run
    return (mine.uuid, mine.digest) == (theirs.uuid, theirs.digest)
