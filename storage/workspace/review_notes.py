"""What a person has kept and written in a workspace's review."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import write_private
from turnback.storage.workspace.directory import Workspace

FORMAT = 2
NOWHERE = -1  # the place of a mark on a move, which lies on no line
_MARKS_LAST = 60 * 86400  # seconds; so do resolved threads


class Seen(Struct, frozen=True):
    """A hunk as it was kept, or as it was when a comment on it was sent."""

    path: str
    hunk: str
    base: str  # the version of the file that `start` and `end` count the lines of
    start: int
    end: int
    lines: str | None  # what stood in their place, as Latin-1; None if it was no short text
    kept: bool
    in_part: bool = False
    time: float = 0
    # Of a hunk that is kept in part, the lines that are, counted from its start on each side.
    removed: tuple[int, ...] = ()
    added: tuple[int, ...] = ()
    in_git: str = ""  # where git has `base`, as COMMIT:PATH

    @property
    def content(self) -> bytes:
        """The bytes of the hunk's new lines when it was seen. Empty if they were not stored."""
        return (self.lines or "").encode("latin-1")

    @property
    def has_place(self) -> bool:
        """Whether `start` and `end` are real lines, which shift when a commit changes the file.

        They are not in a mark on a move, a mode or a binary file.
        """
        return self.lines is not None or self.end > 0


class Handover(Struct, frozen=True):
    """A prompt with a comment in it has left turnback. Only a transcript tells that it arrived."""

    session: str
    time: float
    expected_until: float = 0  # it counts as sent until then, even if no transcript has it


class Answer(Struct, frozen=True):
    """What a session made of a comment."""

    session: str
    turn_key: str
    reply: str


class Comment(Struct, frozen=True):
    """The person's latest message in a thread, and what became of it."""

    path: str
    line: int  # from 1, or 0 for the whole file
    end: int
    text: str
    quoted: tuple[str, ...] = ()
    around: tuple[str, str] = ("", "")  # the lines before and after, which tell twins apart
    removed: tuple[str, ...] = ()  # lines that are gone, if it is about those too
    to: tuple[str, ...] = ()  # the sessions that it is for
    time: float = 0  # when the thread began, which also identifies it
    fingerprint: str | None = None  # of the version of the file that `line` and `end` count in
    commit: str = ""  # that its lines were in, by its name then; empty for uncommitted lines
    commit_identity: str = ""  # that commit's author date and subject
    handovers: tuple[Handover, ...] = ()
    answers: tuple[Answer, ...] = ()  # of turns that are over, kept in case the transcript goes
    resolved: float = 0  # when
    previous: "Comment | None" = None  # the message before this one

    @property
    def id(self) -> str:
        """The thread's short name in commands and prompts, such as `c1a2b3`."""
        return "c" + hashlib.sha256(repr(float(self.time)).encode()).hexdigest()[:5]

    @property
    def messages(self) -> "list[Comment]":
        """All that the person wrote in this thread, oldest first, ending with this message."""
        return [*self.previous.messages, self] if self.previous else [self]

    @property
    def tag(self) -> str:
        """The label by which a transcript shows that this message arrived in a prompt.

        It is `[c1a2b3]` for a thread's first message, then `[c1a2b3.2]` and so on.
        """
        return f"[{self.id}.{len(self.messages)}]" if self.previous else f"[{self.id}]"


class Trail(Struct, frozen=True):
    """What helps to find a file with marks or comments again after it has moved."""

    names: tuple[str, ...] = ()  # the other paths that it has had, latest first
    blob: str = ""  # what it last held while it was in no commit
    commit: str = ""  # the review's base at that time


class Notes(Struct):
    """All that is stored of one workspace's review."""

    seen: list[Seen] = []
    comments: list[Comment] = []
    kept_until: float = 0  # outside a repository: all turns before this time are kept
    version: int = FORMAT
    trails: dict[str, Trail] = {}  # by the path that the marks and comments have

    @property
    def paths(self) -> set[str]:
        """The files that have a review mark or a comment."""
        return {mark.path for mark in self.seen} | {comment.path for comment in self.comments}


def read_notes(workspace: Workspace) -> Notes:
    """Load a workspace's review marks and comments. They are empty if it was never reviewed."""
    path = workspace.folder / "review.json"
    try:
        fields = json.loads(path.read_bytes())
        require_version(fields["version"], FORMAT, path)
        return msgspec.convert(fields, Notes)
    except FileNotFoundError:
        return Notes()
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise Failure(f"{path} is damaged. Move it aside to begin the review again.") from error


@contextmanager
def changing_notes(workspace: Workspace) -> Iterator[Notes]:
    """Yield a workspace's review notes to be changed under a lock, and then save them.

    Marks and resolved threads are dropped after 60 days.
    """
    with workspace.lock("review"):
        notes = read_notes(workspace)
        yield notes
        notes.seen = [seen for seen in notes.seen if time.time() - seen.time < _MARKS_LAST]
        long_ago = time.time() - _MARKS_LAST
        notes.comments = [c for c in notes.comments if not 0 < c.resolved < long_ago]
        notes.version = FORMAT
        # json, since msgspec cannot write a file name that is not UTF-8
        write_private(
            workspace.folder / "review.json", json.dumps(msgspec.to_builtins(notes)).encode()
        )
