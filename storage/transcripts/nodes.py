"""What a scan of a transcript has found so far.

A node is a run of records that hangs off one earlier record: a prompt and its work, a slash
command, a message that wakes the model, a compaction, or records whose parent has not been seen.
A record joins its parent's node, so parallel tool calls and progress records never branch.
`outline` turns nodes into turns.
"""

from enum import IntEnum

from msgspec import Struct

from turnback.storage.transcripts.model import FileChange, Sender

NOWHERE = -1  # in place of the index of a node or a turn


class Kind(IntEnum):
    """What began a node. The cache stores the numbers."""

    PROMPT = 0
    COMMAND = 1  # a slash command
    LOCAL = 2  # a slash command that printed its own answer
    COMPACTION = 3
    LOOSE = 4  # a record of any other kind whose parent has not been seen
    WAKE = 5  # a notification, a scheduled prompt or a `!` line, which the model may answer


class Node(Struct, array_like=True, gc=False):
    """What the scan has added up of one run of records. Most fields are explained in `Turn`."""

    kind: Kind
    uuid: str  # of its first record
    link: str | None  # the uuid it hangs off
    parent: int  # the node that held `link` when this one began
    previous: int  # the node written just before
    prompt: str = ""
    digest: int = 0
    copy_of: str = ""  # the uuid of the record that an offline fork copied its first one from
    source: str = ""
    live_copy: bool = False
    turn_prompt_id: str = ""  # the one prompt id that a live fork does not rewrite
    prompt_ids: list[str] = []
    cwd: str = ""
    git_branch: str = ""
    started: str = ""
    ended: str = ""
    tip: str = ""
    spans: list[int] = []  # byte offsets of its records: a start, an end, a start and so on
    status: str = ""
    answered: bool = False
    summarized: bool = False  # whether it holds a compaction's summary
    budgeted: bool = False  # whether it ran under a budget
    limit: float = 0.0
    first_call: str = ""  # the id of its first tool call
    open_calls: int = 0  # calls with no result yet
    writes: int = 0
    files: dict[str, tuple[int, int]] = {}  # lines added and removed, by path
    cost: float | None = None
    sender: Sender = "person"
    stamp: str = ""  # the prompt id on its latest message, which a live fork rewrites
    wants_gist: bool = False  # whether the next words of the model are to be its gist
    gist: str = ""
    subagents: int = 0
    commits: int = 0
    models: tuple[str, ...] = ()
    git_branches: tuple[str, ...] = ()
    pull_requests: tuple[str, ...] = ()

    def add_change(self, change: FileChange) -> None:
        """Add a call's lines to the node's totals for that file, if the call names a file."""
        if change.path:
            added, removed = self.files.get(change.path, (0, 0))
            self.files[change.path] = (added + change.added, removed + change.removed)


class Call(Struct, array_like=True, gc=False):
    """A tool call that waits for its result."""

    node: int  # the node that made it
    edit: bytes = b""  # the input, if it is an edit tool
    asks: bool = False  # whether its result holds a person's answers
    git: str = ""  # "commit", "checkout" or "switch", if it is a shell call that does that
    writer: str = ""  # the tool, if it can write


class Passage(Struct, array_like=True):
    """The searchable text that one pass found in one node, and the records that hold it."""

    spans: list[int] = []
    texts: list[str] = []

    def add(self, text: str, start: int, end: int) -> None:
        """Add the text of the record that lies at these offsets."""
        self.spans += (start, end)
        self.texts.append(text)


class Scan(Struct, array_like=True):
    """All that is known of a transcript so far. The cache keeps it, to go on as the file grows."""

    offset: int = 0  # where the last record that was read ends
    nodes: list[Node] = []
    node_of: dict[str, int] = {}  # by each record's uuid
    current: int = NOWHERE  # the node of the last record
    contiguous: bool = False  # whether the next record can extend the current node's last span
    calls: dict[str, Call] = {}  # by id
    workflows: dict[str, int] = {}  # the node of each call whose agents are not counted yet
    checkpoints: dict[str, list[int]] = {}  # the spans of Claude's, by the uuid of their prompt
    total_cost: float = 0.0  # the last running total that Claude saved
    unpriced: list[int] = []  # the nodes that were answered since that total
    leaf: str = ""  # the record that Claude says a resume goes on from
    queued: list[tuple[int, int, bytes]] = []  # messages that wait: start, end and content
    born: str = ""  # the first timestamp in the file
    entrypoint: str = ""
    pull_requests: set[str] = set()
    forked_at: str = ""  # when an offline fork made the file
    directories: list[str] = []  # those in which nodes began
    relocated: str = ""  # where Claude last moved the session, as into one of its worktrees
    custom_title: str = ""
    ai_title: str = ""
    tag: str = ""
    summaries: dict[str, str] = {}  # Claude's older titles, by the last record that each covers
    damaged: int = 0
    early_damage: list[int] = []  # the spans of damaged records before the first node
    unknown_types: dict[str, int] = {}  # how many records there are of each
