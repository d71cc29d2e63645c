"""What a scan of a transcript has found so far.

A node is a run of records that hangs off one earlier record: a prompt and its work, a slash
command, a message that wakes the model, a compaction, or records whose parent has not been seen.
A record joins its parent's node, so parallel tool calls and progress records never branch.
`outline` turns nodes into turns.
"""

from enum import IntEnum

from msgspec import Struct

from turnback.storage.transcripts.model import Sender

NOWHERE = -1


class Kind(IntEnum):
    PROMPT = 0
    COMMAND = 1
    LOCAL = 2  # a command that printed its own answer
    COMPACTION = 3
    LOOSE = 4
    WAKE = 5  # a notification, a scheduled prompt or a `!` line, which the model may answer


class Node(Struct, array_like=True, gc=False):
    kind: Kind
    uuid: str
    link: str | None  # the uuid it hangs off
    parent: int  # the node that held `link` when this one began
    previous: int  # the node written just before
    prompt: str = ""
    digest: int = 0
    copy_of: str = ""
    source: str = ""  # a session that this node's records say they came from
    live_copy: bool = False
    turn_prompt_id: str = ""
    prompt_ids: list[str] = []
    cwd: str = ""
    git_branch: str = ""
    started: str = ""
    ended: str = ""
    tip: str = ""
    spans: list[int] = []
    status: str = ""
    answered: bool = False
    summarized: bool = False
    budgeted: bool = False
    limit: float = 0.0
    first_call: str = ""
    open_calls: int = 0
    writes: int = 0
    files: dict[str, tuple[int, int]] = {}
    cost: float | None = None
    sender: Sender = "person"
    stamp: str = ""  # the prompt id on its latest message, which a live fork rewrites
    wants_gist: bool = False
    gist: str = ""
    subagents: int = 0
    commits: int = 0
    models: tuple[str, ...] = ()
    git_branches: tuple[str, ...] = ()
    pull_requests: tuple[str, ...] = ()


class Call(Struct, array_like=True, gc=False):
    node: int
    edit: bytes = b""  # the input, if it is an edit tool
    asks: bool = False  # whether its result holds a person's answers
    git: str = ""  # "commit", "checkout" or "switch", if it is a shell call that does that
    writer: str = ""  # the tool, if it can write


class Passage(Struct, array_like=True):
    """The searchable text that one pass found in one node, and the records that hold it."""

    spans: list[int] = []
    texts: list[str] = []


class Scan(Struct, array_like=True):
    offset: int = 0
    nodes: list[Node] = []
    node_of: dict[str, int] = {}
    current: int = NOWHERE
    contiguous: bool = False  # whether the next record can extend the current node's last span
    calls: dict[str, Call] = {}
    workflows: dict[str, int] = {}  # the node of each call whose agents are not counted yet
    checkpoints: dict[str, list[int]] = {}
    total_cost: float = 0.0
    unpriced: list[int] = []
    leaf: str = ""
    queued: list[tuple[int, int, bytes]] = []  # messages that wait: start, end and content
    born: str = ""
    entrypoint: str = ""
    pull_requests: set[str] = set()
    forked_at: str = ""
    directories: list[str] = []
    relocated: str = ""  # where Claude last moved the session, as into one of its worktrees
    custom_title: str = ""
    ai_title: str = ""
    tag: str = ""
    summaries: dict[str, str] = {}
    damaged: int = 0
    early_damage: list[int] = []
    unknown_types: dict[str, int] = {}
