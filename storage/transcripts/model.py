"""Turns, sessions and branches: the values that the rest of turnback works with."""

from typing import Literal

from msgspec import Struct

Status = Literal["done", "running", "max_turns", "budget", "interrupted", "error", "incomplete"]
STOPPED: tuple[Status, ...] = ("max_turns", "budget", "interrupted", "error", "incomplete")
# Who set the model to work.
Sender = Literal["person", "schedule", "agent", "task", "claude"]
SENDERS: dict[Sender, str] = {
    "person": "a person",
    "schedule": "a schedule",
    "agent": "another agent",
    "task": "a background task",
    "claude": "Claude Code",
}


def session_of(file: str) -> str:
    """The id of the session that a transcript's path names."""
    return file.rpartition("/")[2].removesuffix(".jsonl")


class FileChange(Struct, frozen=True, array_like=True, gc=False):
    """How many lines were added to a file and removed from it, as far as the transcript tells."""

    path: str
    added: int
    removed: int


class Turn(Struct, frozen=True, array_like=True, gc=False):
    """One turn as a scan found it: where its records lie, how it ended, and what it added up to."""

    uuid: str  # of the record that began it
    key: str  # the same in every copy that forks make of this turn
    parent: int  # index among its session's turns, or -1
    link: str  # the record that its prompt follows
    tip: str  # its last record
    prompt: str  # one line
    digest: int  # a checksum of its whole prompt
    aliases: tuple[str, ...]  # what it is called in the sessions it may have been copied from
    source: str  # a session that its records say they came from
    live_copy: bool  # a live fork copied it from another session, keeping its uuids
    compactions: tuple[str, ...]  # the uuids of those that it holds, and of their originals
    prompt_ids: tuple[str, ...]  # the ids that hooks were given, under which snapshots are filed
    cwd: str
    git_branch: str
    started: float
    ended: float
    status: Status
    limit: float  # the turn limit or budget that stopped it
    answered: bool  # the model replied
    gap: bool  # a link was missing, and file order bridged it
    spans: tuple[tuple[int, int], ...]  # the byte offsets of its records in the transcript
    checkpoints: tuple[tuple[int, int], ...]  # those of the records of Claude's checkpoint
    nodes: tuple[int, ...]  # the scan's, by which the search index knows it
    files: tuple[FileChange, ...]
    writes: int  # calls that may have changed files
    cost: float | None
    sender: Sender = "person"
    woken: bool = False  # set going by something other than a prompt or a plain command
    gist: str = ""  # how its first reply begins, if its prompt does not say what it is about
    subagents: int = 0  # how many it started
    commits: int = 0  # shell calls that ran `git commit` or `turnback commit`, and succeeded
    models: tuple[str, ...] = ()
    git_branches: tuple[str, ...] = ()  # the one it began on, then those it moved to
    pull_requests: tuple[str, ...] = ()  # their addresses


class Outline(Struct, frozen=True, array_like=True):
    """One session: a tree of turns, parents first."""

    session: str
    file: str
    cwd: str
    turns: tuple[Turn, ...]
    live: int  # the last turn of the path that a resume follows, or -1
    lead: tuple[str, ...]  # names of the compaction that the file starts with
    lead_nodes: tuple[int, ...]  # the scan's nodes that come before any turn
    created: float
    offline_fork: bool  # it was copied under new uuids, each of which names its original
    custom_title: str
    ai_title: str
    tag: str
    summaries: dict[str, str]  # titles that it holds for other sessions, by a record of each
    ends: tuple[str, ...]  # records that another file's summary may name
    damaged: int  # how many records could not be read
    unknown_types: dict[str, int]  # how many records it has of each
    relocated: bool = False  # Claude moved it to `cwd`, as into one of its worktrees
    entrypoint: str = ""  # the program that began it, as Claude names it
    cost: float = 0.0  # the last total that Claude saved

    def path_to(self, leaf: int) -> list[int]:
        """List the indexes of the turns that lead to turn `leaf`, from the first one to it."""
        path = []
        while leaf >= 0:
            path.append(leaf)
            leaf = self.turns[leaf].parent
        return path[::-1]


class Branch(Struct, frozen=True, array_like=True, gc=False):
    """A row of the session tree: a session's live path of turns, or one abandoned in its file."""

    id: str  # its session's, or for an abandoned path the uuid of its first own prompt
    session: str
    file: str  # "" for a fork made before turn 1 that has had no prompt yet
    title: str
    cwd: str
    parent: str | None
    shared_turns: int
    turns: int
    status: Status
    started: float  # of its first own turn
    updated: float
    leaf: int = -1  # the index of its last turn in its session's outline
    borrowed: int = 0  # leading turns that only an ancestor's file holds
    tag: str = ""
    worktree: bool = False
    archived: bool = False  # only the archive has it
    modified: float = 0.0  # of its file, which is what Claude's cleanup goes by
    length: int = 0  # how far its file has been read
    unread: bool = False  # so far only the start of its file is known
    damage: str = ""  # what is wrong with its fork record; it then has no directory
    discarded: bool = False  # it lost to a sibling, and its worktree is put away
    git_branches: tuple[str, ...] = ()  # of its own turns, oldest first
    pull_requests: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    twin_mark: str = ""  # such as "#2 ", put before a title that a sibling has too
    waiting_for: str = ""  # what its running turn needs of the person, in Claude's words

    @property
    def shown_status(self) -> "Status | Literal['waiting']":
        """The status to show: "waiting" if the turn needs the person, though it is running."""
        return "waiting" if self.waiting_for else self.status

    @property
    def own_title(self) -> str:
        """The title without the mark that tells it from a sibling's, for storing or for programs.

        The mark changes as siblings come and go.
        """
        return self.title.removeprefix(self.twin_mark)

    @property
    def abandoned(self) -> bool:
        """Whether this path was left behind in its file, so that a resume does not follow it."""
        return self.id != self.session
