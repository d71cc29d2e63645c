"""Why a key of the main screen cannot act now."""

from typing import NamedTuple

from turnback.storage.transcripts.model import Branch
from turnback.tui.keys import Key, first_of


class Situation(NamedTuple):
    """The facts that decide it."""

    branch: Branch | None
    marked: str | None
    has_rows: bool
    why_empty: str  # if a view is on that can leave the list without rows
    shows_welcome: bool
    is_running: bool  # this app runs the selected branch
    may_have_forks: bool  # also while that is not known yet
    can_interrupt: bool
    is_finding: bool
    has_request: bool
    has_expiring: bool


def why_not(key: Key, now: Situation) -> str:
    """Empty if it can."""
    match key.needs:
        case "branch" | "turn" if now.branch:
            return _why_not_on(now.branch, key, now)
        case "branch" | "turn" if now.why_empty and not now.has_rows:
            return now.why_empty
        case "branch" | "turn":
            return "Choose a session first." if now.has_rows else "There are no sessions yet."
        case "sessions" if now.shows_welcome:
            return "There are no sessions yet."
        case "run" if not now.can_interrupt:
            return "Nothing is running here."
        case "find" if not now.is_finding:
            return "Nothing is being looked for."
        case "request" if not now.has_request:
            return "No agent is waiting for an answer."
        case "empty" if not now.shows_welcome:
            return "Run `turnback demo` to try the demo."
        case "expiring" if not now.has_expiring:
            return "No session is within a week of Claude's cleanup."
    return ""


def _why_not_on(branch: Branch, key: Key, now: Situation) -> str:
    if branch.unread:
        return "This session is still being read."
    if key.needs == "turn" and not branch.turns:
        return "This branch has no turns yet."
    match key.id:
        case "compare" if not branch.parent and now.marked in (None, branch.id):
            mark = first_of("mark")
            return (
                f"This session has no parent. Mark another branch with {mark} to compare with it."
            )
        case "undo" | "take_out" | "rewind_step" if now.is_running:
            return "This branch is running. Wait for it, interrupt it, or fork it."
        case "adopt" if not (branch.parent or branch.worktree or now.may_have_forks):
            return "Adopt chooses between forks, and this session has none."
        case "archive" if branch.archived:
            return "Only the archive has this session, so it is kept already."
        case "put_back" if not branch.archived:
            return "Claude still has this session, so there is nothing to put back."
        case "worktree" if not branch.worktree:
            return "This branch has no worktree."
    return ""
