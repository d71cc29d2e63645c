"""Why a key of the main screen cannot act now."""

from typing import NamedTuple

from turnback.storage.transcripts.model import Branch
from turnback.tui.keys import COMPOSER, Key, way_to

_RUNNING = "This session is running. Wait for it, interrupt it, or fork it."


class Situation(NamedTuple):
    """The facts that decide it."""

    branch: Branch | None
    in_timeline: bool  # then the branch is that of the row under its cursor, if it is a turn
    has_entry: bool  # there is such a row
    marked: str | None
    has_rows: bool
    why_empty: str  # if a view is on that can leave the list without rows
    shows_welcome: bool
    is_running: bool  # this app runs the selected branch
    may_have_forks: bool  # also while that is not known yet
    can_interrupt: bool
    is_finding: bool
    is_needed: bool  # by some session
    is_recording: bool
    in_changes: bool
    is_on_call: bool  # in the transcript
    has_expiring: bool


def why_not(key: Key, now: Situation) -> str:
    """Empty if it can."""
    match key.needs:
        case "branch" | "turn" if now.branch:
            return _why_not_on(now.branch, key, now)
        case "branch" | "turn" | "entry" if now.in_timeline:
            return _why_not_in_timeline(key, now)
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
        case "waiting" if not now.is_needed:
            return "No session needs you."
        case "unrecorded" if now.is_recording:
            return "Recording is on."
        case "empty" if not now.shows_welcome:
            return "Run `turnback demo` to try the demo."
    if key.id == "archive_expiring" and not now.has_expiring:
        return "No session is within a week of Claude's cleanup."
    if key in COMPOSER:
        return f"That works while you write a prompt. {way_to('resume')} starts one."
    return ""


def _why_not_in_timeline(key: Key, now: Situation) -> str:
    if key.needs != "entry":
        return "That needs a session. Choose one, or one of its turns in the timeline."
    if not now.has_entry:
        return "The timeline has no rows yet."
    return _RUNNING if key.id == "undo" and now.is_running else ""


def _why_not_on(branch: Branch, key: Key, now: Situation) -> str:
    if branch.unread:
        return "This session is still being read."
    if key.needs == "turn" and not branch.turns:
        return "This session has no turns yet."
    match key.id:
        case "compare" if not branch.parent and now.marked in (None, branch.id):
            return f"This session has no parent. Mark another to compare with: {way_to('mark')}."
        case "rank" if not (branch.parent or now.may_have_forks):
            return "This session has no forks or attempts to rank."
        case "take_out" if not now.in_changes:
            return f"Go to a file in Changes first, with {way_to('changes')}."
        case "rewind_step" if not now.is_on_call:
            return f"Go to a tool call in the transcript first, with {way_to('next_fold')}."
        case "undo" | "take_out" | "rewind_step" if now.is_running:
            return _RUNNING
        case "adopt" if not (branch.parent or branch.worktree or now.may_have_forks):
            return "Adopt chooses between forks, and this session has none."
        case "archive" if branch.archived:
            return "Only the archive has this session, so it is kept already."
        case "put_back" if not branch.archived:
            return "Claude still has this session, so there is nothing to put back."
        case "worktree" if not branch.worktree:
            return "This session has no worktree."
    return ""
