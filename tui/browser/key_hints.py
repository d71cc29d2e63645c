"""The keys that matter in each pane. The menu lists them first; the footer, those with a label."""

from typing import TYPE_CHECKING

from turnback.tui.browser.context import Context
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.tree_keys import TreeKeys

if TYPE_CHECKING:
    from turnback.engine.files.timeline.entries import Entry


def labels_in_pane(
    context: Context, panes: Panes, tree: TreeKeys, *, can_redo: bool
) -> dict[str, str]:
    undo = {"undo": "undo", "redo": "redo" if can_redo else ""}
    if context.selection.timeline_of:
        undo["undo"] = _undo_in_timeline(context.selection.entry)
    if context.runs.waiting and panes.has_focus_within:
        undo = {"answer": "answer"} | undo
    if panes.shows_welcome:
        return {"new": "new", "quit": "quit"}
    if panes.current is panes.sessions:
        branch, listing = panes.sessions.branch, panes.sessions.listing
        return {
            **({"escape": "back"} if tree.can_go_back else {}),
            "review": "review",
            **undo,
            **({"next_pane": "timeline"} if context.selection.timeline_of else {}),
            "resume": "resume" if branch else "",
            "fork_menu": "fork" if branch else "",
            "only_project": "all projects"
            if listing.view.project
            else "this project" * bool(listing.projects[1:]),
            "compare_menu": "compare" if branch and (branch.parent or context.marked) else "",
            "search": "search",
            "filter": "" if branch else "filter",
            **dict.fromkeys(("new", "adopt", "more"), ""),
        }
    if not panes.in_changes:
        is_reading = panes.current is panes.transcript
        return {
            **({"escape": "hits"} if context.is_on_hit else {}),
            **undo,
            "rewind": "rewind all" if context.selection.timeline_of else "rewind",
            "changes": "changes",
            "resume": "resume",
            "fork_menu": "fork",
            **({"next_fold": "next call", "find": "find", "detail": ""} if is_reading else {}),
            "facts": "",
        }
    file, in_diff = panes.changes.file, panes.current is panes.diff
    can_undo = file and file.by_agent and file.change.is_recorded and file.undone != "yes"
    return {
        "take_out": f"undo {'hunk' if in_diff else 'file'}" if can_undo else "",
        **undo,
        "undo": "",
        **(
            {"hunk_down": "next hunk", "mark_turn": "lines", "escape": "files"}
            if in_diff
            else {
                "choose": "hunks" if file else "",
                "widen": context.changes.wider,
                "mark_turn": "",
            }
        ),
        "blame": "blame" if file else "",
        "open": "open" if file else "",
    }


def _undo_in_timeline(entry: "Entry | None") -> str:
    if entry is None or entry.kind == "you":
        return ""
    if entry.kind == "turn":
        return "undo"
    return "take back" if entry.operation and not entry.is_reversed else ""
