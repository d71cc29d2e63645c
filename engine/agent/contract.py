"""What goes into a run of the agent, what it asks on the way, and what comes out."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from turnback.engine.guard import Guard
from turnback.storage.config import PermissionMode, RunSettings
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.model import Status

RequestKind = Literal["permission", "questions", "plan"]


class Grants(Struct, frozen=True):
    """What a person allowed "for the session". A new process needs it again."""

    rules: tuple[str, ...] = ()
    directories: tuple[str, ...] = ()
    mode: PermissionMode | None = None


class RunSpec(Struct, frozen=True):
    """All that is needed to run one prompt in a new or a resumed session."""

    session: str
    cwd: str
    is_new: bool
    prompt: str
    settings: RunSettings
    guard: Guard | None = None
    context: str = ""  # told to the model along with the prompt
    grants: Grants = Grants()
    ask_model: bool = True  # off, the prompt is only added to the conversation
    warnings: tuple[str, ...] = ()  # for the person, from getting the session ready
    variables: dict[str, str] = {}  # added to the agent's environment
    claude_settings: dict[str, Any] = {}  # and to what its settings files say


class Request(Struct, frozen=True):
    """Something that the agent asks of the person: a permission, answers, or a plan's approval."""

    kind: RequestKind
    call: ToolCall
    reason: str = ""
    grant: str = ""  # what allowing it for the session would allow


class Answer(Struct, frozen=True):
    verdict: Literal["once", "session", "deny"]
    message: str = ""
    answers: dict[str, str] = {}


class Listener(Protocol):
    """Whoever follows a run, and answers the agent's requests."""

    def show(self, entries: list[Entry]) -> None:
        """Gets all the entries of the turn so far, whenever there may be more."""

    def report(self, activity: str) -> None:
        """Gets word of slow work that precedes the reply. It may be called from any thread."""

    async def ask(self, request: Request) -> Answer: ...


class Unattended:
    """A listener for a run that nobody watches. It shows nothing, and denies every request."""

    def show(self, entries: list[Entry]) -> None:
        """Nobody is looking."""

    def report(self, activity: str) -> None:
        """Nobody is waiting."""

    async def ask(self, request: Request) -> Answer:
        return Answer("deny")


class RunResult(Struct, frozen=True):
    id: str
    cwd: str
    status: Status
    reply: str = ""
    problem: str = ""
    worked: bool = False  # whether the model got as far as answering
    warnings: tuple[str, ...] = ()
    grants: Grants = Grants()
    tokens_in: int = 0  # of this run alone, cached ones included and subagents' left out
    tokens_out: int = 0
    cost: float = 0.0  # of this run alone, in US dollars


class SideAnswer(Struct, frozen=True):
    text: str
    cost: float  # of this question alone, in US dollars


class Vitals(Struct, frozen=True):
    """How a conversation stands. A zero or an empty text is not known yet."""

    model: str = ""
    mode: PermissionMode | None = None
    context_used: int = 0  # tokens
    context_size: int = 0
    cost: float = 0.0  # of the whole session
    background: int = 0  # tasks and schedules, which end with the connection


class SlashCommand(Struct, frozen=True):
    name: str
    description: str
    arguments: str


class Offered(Struct, frozen=True):
    """What the CLI says as it connects."""

    mode: PermissionMode
    commands: tuple[SlashCommand, ...]
    models: dict[str, str]  # each name with its description
