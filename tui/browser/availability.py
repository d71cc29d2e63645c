"""Why a key of the main screen cannot act now."""

from typing import NamedTuple

from turnback.storage.transcripts.model import Branch
from turnback.tui.keys import COMPOSER, Key, Need, way_to

_RUNNING = "This session is running. Wait for it, interrupt it, or fork it."


class Situation(NamedTuple):
    """The facts about the main screen that decide whether a key can act."""

    branch: Branch | None  # in a timeline, that of the row under the cursor, if it is a turn
    in_timeline: bool
    has_entry: bool  # the timeline has a row under its cursor
    marked: str | None  # the session that is marked for compare
    has_rows: bool  # in Sessions
    why_empty: str  # set if a view is on that can leave Sessions without rows
    shows_welcome: bool
    is_running: bool  # this app runs the selected branch
    may_have_forks: bool  # also true while that is not known yet
    can_interrupt: bool
    is_finding: bool
    is_needed: bool  # some session needs the person
    is_recording: bool
    in_changes: bool
    is_on_call: bool  # the transcript's cursor is on a tool call
    has_expiring: bool  # Claude will soon delete a session


def why_not(key: Key, now: Situation) -> str:
    """The reason why a key of the main screen cannot act now, or an empty string if it can."""
    if key.needs in ("branch", "turn"):
        return _why_not_on(now.branch, key, now) if now.branch else _why_no_session(now)
    if key.needs == "entry":
        return _why_not_on_entry(key, now) if now.in_timeline else ""
    if key.id == "archive_expiring" and not now.has_expiring:
        return "No session is within a week of Claude's cleanup."
    if key in COMPOSER:
        return f"That works while you write a prompt. {way_to('resume')} starts one."
    return _why_not_now(key.needs, now)


def _why_not_now(need: Need, now: Situation) -> str:
    """The reason for a key that needs some state of the app, and no particular session."""
    match need:
        case "sessions" if now.shows_welcome:
            return "There are no sessions yet."
        case "run" if not now.can_interrupt:
            return "Nothing is running here."
        case "find" if not now.is_finding:
            return "No find is in progress."
        case "waiting" if not now.is_needed:
            return "No session needs you."
        case "unrecorded" if now.is_recording:
            return "Recording is on."
        case "empty" if not now.shows_welcome:
            return "Run `turnback demo` to try the demo."
    return ""


def _why_no_session(now: Situation) -> str:
    """What to say for a key that needs a session while none is selected."""
    if now.in_timeline:
        return "That needs a session. Choose one, or one of its turns in the timeline."
    if now.has_rows:
        return "Choose a session first."
    return now.why_empty or "There are no sessions yet."


def _why_not_on_entry(key: Key, now: Situation) -> str:
    """The reason why a key cannot act on the selected row of a timeline."""
    if not now.has_entry:
        return "The timeline has no rows yet."
    return _RUNNING if key.id == "undo" and now.is_running else ""


def _why_not_on(branch: Branch, key: Key, now: Situation) -> str:
    """The reason why a key cannot act on the selected session."""
    if branch.unread:
        return "This session is still being read."
    if key.needs == "turn" and not branch.turns:
        return "This session has no turns yet."
    return (
        _why_not_undo(key.id, now)
        or _why_not_among_forks(branch, key.id, now)
        or _why_not_manage(branch, key.id)
    )


def _why_not_undo(name: str, now: Situation) -> str:
    """The reason why a key cannot undo a turn or a part of one. Empty for other keys too."""
    match name:
        case "take_out" if not now.in_changes:
            return f"Go to a file in Changes first, with {way_to('changes')}."
        case "rewind_step" if not now.is_on_call:
            return f"Go to a tool call in the transcript first, with {way_to('next_fold')}."
        case "undo" | "take_out" | "rewind_step" if now.is_running:
            return _RUNNING
    return ""


def _why_not_among_forks(branch: Branch, name: str, now: Situation) -> str:
    """The reason why a session cannot be compared, ranked or adopted. Empty for other keys too."""
    has_relatives = branch.parent or now.may_have_forks
    match name:
        case "compare" if not branch.parent and now.marked in (None, branch.id):
            return f"This session has no parent. Mark another to compare with: {way_to('mark')}."
        case "rank" if not has_relatives:
            return "This session has no forks or attempts to rank."
        case "adopt" if not (has_relatives or branch.worktree):
            return "Adopt chooses between forks, and this session has none."
    return ""


def _why_not_manage(branch: Branch, name: str) -> str:
    """The reason why a key for the archive or a worktree cannot act. Empty for other keys too."""
    match name:
        case "archive" if branch.archived:
            return "This session is already archived, and Claude no longer has it."
        case "put_back" if not branch.archived:
            return "Claude still has this session, so there is nothing to put back."
        case "worktree" if not branch.worktree:
            return "This session has no worktree."
    return ""
