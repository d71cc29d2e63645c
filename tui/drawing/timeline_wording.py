"""What is said of the entries of a timeline, in the app and in `log`."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from turnback.storage.strings import count, one_line
from turnback.storage.transcripts.model import Branch, FileChange
from turnback.tui.drawing.headings import is_same_day

if TYPE_CHECKING:
    from turnback.engine.files.branch_files import OwnedTurn
    from turnback.engine.files.timeline.entries import Entry

_MOST_LISTED = 12  # files
_ENDS_IN_TURN = re.compile(r" turns? \d+( to \d+)?$")


def name_of(entry: "Entry") -> str:
    """Name a timeline's entry in a few words that fit inside a sentence, such as "your edits"."""
    match entry.kind:
        case "turn":
            return _name_of_turn(entry.owned)
        case "you":
            return "your edits"
        case "commit":
            is_commit = entry.arrival.move.is_commit
            return f"{'commit' if is_commit else 'the move to'} {entry.arrival.commit[:7]}"
        case "operation":
            return f"operation {entry.operation.number}"


def _name_of_turn(owned: "OwnedTurn") -> str:
    return f"turn {owned.turn.number} of “{one_line(owned.branch.title, 30)}”"


def span_name(first: "Entry", last: "Entry") -> str:
    """Name a span of the timeline by its times or dates, or by its entry if it has only one."""
    if first.key == last.key:
        return name_of(first)
    start, end = time.localtime(first.time), time.localtime(last.time)
    form = "%H:%M" if is_same_day(start, end) else "%b %d"
    return f"{time.strftime(form, start)} to {time.strftime(form, end)}"


def text_of(entry: "Entry") -> str:
    """The main text of an entry: a prompt, a commit's subject, or what git or turnback did."""
    match entry.kind:
        case "turn":
            return entry.owned.turn.prompt
        case "you":
            return "you" if entry.is_sure else "you, or an unrecorded command"
        case "commit":
            move = entry.arrival.move
            return entry.arrival.subject if move.is_commit else move.message
        case "operation":
            return with_session(entry.heading, entry.branch)


def with_session(heading: str, branch: Branch | None) -> str:
    """Add the title of an operation's session to its heading, for the timeline.

    The journal says only "undo turn 2", or gives an id, which is too little among several sessions.
    """
    if branch is None:
        return heading
    title = f"‘{one_line(branch.title, 40)}’"
    if branch.id[:8] in heading:
        return heading.replace(branch.id[:8], title)
    return f"{heading} of {title}" if _ENDS_IN_TURN.search(heading) else heading


def account_of(entry: "Entry", files: Sequence[FileChange]) -> Iterator[str]:
    """Yield what shows in place of a transcript for an entry that is no turn, and its files."""
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time))
    if entry.kind == "you":
        yield "No turn, commit or operation explains these changes."
        yield f"{when}, or earlier"
        if not entry.is_sure:
            yield "An unrecorded session ran a command meanwhile, so this may be its work."
    else:
        yield one_line(text_of(entry), 400)
        yield f"{when} · {_origin(entry)}"
    yield ""
    for file in files[:_MOST_LISTED]:
        yield f"{one_line(file.path)}  +{file.added} -{file.removed}"
    if rest := files[_MOST_LISTED:]:
        yield f"and {count(len(rest), 'more file')}"
    if not files:
        yield "No file changed."


def _origin(entry: "Entry") -> str:
    """Say who made a commit or an operation: a turn, turnback or git, and if it was taken back."""
    if (entry.kind == "commit" or entry.kind == "operation") and entry.operation:
        owned = entry.asked_in if entry.kind == "commit" else None
        maker = _name_of_turn(owned) if owned else "turnback"
        return f"by {maker}, and taken back since" if entry.is_reversed else f"by {maker}"
    return "by git"
