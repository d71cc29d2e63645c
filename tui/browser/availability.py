"""Why a key of the main screen cannot act now."""

from typing import TYPE_CHECKING

from turnback.storage.transcripts.model import Branch
from turnback.tui.keys import Key, first_of

if TYPE_CHECKING:
    from turnback.tui.browser.screen import Browser


def why_not(browser: "Browser", key: Key) -> str:
    """Empty if it can."""
    sessions, finding = browser.sessions, bool(browser.transcript.patterns)
    match key.needs:
        case "branch" | "turn" if sessions.branch:
            return _why_not_on(sessions.branch, browser, key)
        case "branch" | "turn" if browser.follower.only_stopped and not sessions.count:
            return f"No run has stopped early. {first_of('stopped')} shows every session again."
        case "branch" | "turn":
            return "Choose a session first." if sessions.count else "There are no sessions yet."
        case "run" if not browser.run_at_hand or browser.cancellable or finding:
            return "Nothing is running here."  # or escape has something else to do first
        case "find" if not finding:
            return "Nothing is being looked for."
        case "request" if not browser.runs.waiting:
            return "No agent is waiting for an answer."
        case "empty" if not browser.has_class("-empty"):
            return "Run `turnback demo` to try the demo."
        case "expiring" if not sessions.expiry:
            return "No session is within a week of Claude's cleanup."
    return ""


def _why_not_on(branch: Branch, browser: "Browser", key: Key) -> str:
    if branch.unread:
        return "This session is still being read."
    if key.needs == "turn" and not branch.turns:
        return "This branch has no turns yet."
    match key.id:
        case "compare" if not branch.parent and browser.sessions.marked in (None, branch.id):
            mark = first_of("mark")
            return (
                f"This session has no parent. Mark another branch with {mark} to compare with it."
            )
        case "resume" | "undo" if branch.id in browser.runs.by_branch:
            return "This branch is running. Wait for it, interrupt it, or fork it."
        case "adopt" if _has_no_relatives(branch, browser):
            return "Adopt chooses between forks, and this session has none."
        case "archive" if branch.archived:
            return "Only the archive has this session, so it is kept already."
        case "put_back" if not branch.archived:
            return "Claude still has this session, so there is nothing to put back."
        case "worktree" if not branch.worktree:
            return "This branch has no worktree."
    return ""


def _has_no_relatives(branch: Branch, browser: "Browser") -> bool:
    history = browser.turns.history
    is_loaded = history is not None and history.branch == branch
    return is_loaded and not (branch.parent or branch.worktree or browser.turns.has_forks)
