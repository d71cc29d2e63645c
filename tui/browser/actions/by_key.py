"""The function behind each key of the main screen, by the key's name in `keys.py`.

Importing this imports every action, so the main screen does that only when it first needs one.
"""

from collections.abc import Awaitable, Callable

from turnback.tui.browser.actions import (
    archiving,
    bisecting,
    comparing,
    facts,
    finding,
    going_there,
    managing,
    other_programs,
    plugin,
    ranking,
    recording,
    reviewing,
    running,
    searching,
    timeline,
    trying,
    undoing,
    undoing_parts,
    versions,
    viewing,
)
from turnback.tui.browser.context import Context

Action = Callable[[Context], Awaitable[None]]

ACTIONS: dict[str, Action] = {
    "next_match": finding.next_match,
    "previous_match": finding.previous_match,
    "interrupt": running.interrupt,
    "record": recording.turn_on,
    "demo": viewing.demo,
    "review": reviewing.review,
    "undo": undoing.undo,
    "redo": undoing.redo,
    "rewind": undoing.rewind,
    "take_out": undoing_parts.take_out,
    "rewind_step": undoing_parts.rewind_to_step,
    "operations": undoing.operations,
    "bisect": bisecting.bisect,
    "answer": going_there.answer,
    "all_read": viewing.mark_all_read,
    "resume": running.resume,
    "resume_in_claude": other_programs.resume_in_claude,
    "new": running.new,
    "fork": running.fork,
    "fork_worktree": running.fork_worktree,
    "edit": running.edit,
    "attempts": trying.attempts,
    "compare": ranking.compare,
    "rank": ranking.rank,
    "mark": comparing.mark,
    "adopt": undoing.adopt,
    "blame": versions.of_file_at_hand,
    "open": other_programs.open_file,
    "facts": facts.show,
    "blame_any": versions.of_any_file,
    "search": searching.search,
    "find": finding.find,
    "rename": managing.rename,
    "tag": managing.tag,
    "copy": other_programs.copy,
    "handoff": managing.handoff,
    "archive": archiving.archive,
    "archive_expiring": archiving.archive_expiring,
    "put_back": archiving.restore,
    "restore_copy": archiving.choose_copy,
    "export": managing.export,
    "import": managing.import_bundle,
    "push": managing.push,
    "pull": managing.pull,
    "move": managing.move,
    "worktree": comparing.worktree,
    "delete": managing.delete,
    "hooks": recording.switch,
    "plugin": plugin.switch,
}
# While a project's own row is selected, these take the place of the ones above.
IN_TIMELINE: dict[str, Action] = {
    "undo": timeline.undo,
    "redo": timeline.redo,
    "rewind": timeline.rewind,
    "operations": timeline.operations,
    "bisect": timeline.bisect,
}
