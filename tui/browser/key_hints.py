"""The keys that matter in each pane. The menu lists them first; the footer, those with a label."""

from turnback.tui.browser.context import Context
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.browser.tree_keys import TreeKeys

Labels = dict[
    str, str
]  # by action, in the footer's order; with an empty one it is only in the menu


class PaneHints:
    def __init__(
        self, context: Context, panes: Panes, tree: TreeKeys, loader: SelectionLoader
    ) -> None:
        self._context, self._panes, self._tree, self._loader = context, panes, tree, loader

    def labels(self) -> Labels:
        """The actions that matter in the pane with the focus, with their labels for the footer."""
        panes, in_timeline = self._panes, bool(self._context.selection.timeline_of)
        if panes.shows_welcome:
            return {"new": "new", "quit": "quit"}
        if panes.current is panes.sessions:
            return self._on_a_project() if in_timeline else self._on_a_session()
        if panes.in_changes:
            return self._in_changes()
        return self._in_timeline() if in_timeline else self._in_turns()

    def _on_a_session(self) -> Labels:
        """The labels for Sessions, unless its cursor is on a project's own row."""
        branch = self._panes.sessions.branch
        can_compare = branch and (branch.parent or self._context.marked)
        return {
            **self._back_in_tree(),
            "review": "review",
            **self._answer_and_undo("undo"),
            "resume": "resume" if branch else "",
            "fork_menu": "fork" if branch else "",
            "only_project": self._other_scope(),
            "compare_menu": "compare" if can_compare else "",
            "search": "search",
            "filter": "" if branch else "filter",
            "new": "",
            "adopt": "",
            "more": "",
        }

    def _on_a_project(self) -> Labels:
        """The labels for Sessions while its cursor is on a project, whose timeline is beside it."""
        return {
            **self._back_in_tree(),
            "review": "review",
            **self._answer_and_undo(self._undo_of_entry()),
            "next_pane": "timeline",
            "resume": "",
            "fork_menu": "",
            "only_project": self._other_scope(),
            "compare_menu": "",
            "search": "search",
            "filter": "filter",
            "new": "",
            "adopt": "",
            "more": "",
        }

    def _in_turns(self) -> Labels:
        """The labels for a session's list of turns and its transcript."""
        return {
            **self._back_to_hits(),
            **self._answer_and_undo("undo"),
            "rewind": "rewind",
            "changes": "changes",
            "resume": "resume",
            "fork_menu": "fork",
            **self._reading(),
            "facts": "",
        }

    def _in_timeline(self) -> Labels:
        """The labels for a project's timeline and the transcript beside it."""
        return {
            **self._back_to_hits(),
            **self._answer_and_undo(self._undo_of_entry()),
            "rewind": "rewind all",
            "changes": "changes",
            "resume": "resume",
            "fork_menu": "fork",
            **self._reading(),
            "facts": "",
        }

    def _in_changes(self) -> Labels:
        """The labels for the list of changed files and its diff."""
        file = self._panes.changes.file
        if self._panes.current is self._panes.diff:
            undo, moves = "undo hunk", {"hunk_down": "next hunk", "mark_turn": "lines"}
            moves["escape"] = "files"
        else:
            undo, moves = "undo file", {"choose": "hunks" if file else ""}
            moves |= {"widen": self._context.changes.wider, "mark_turn": ""}
        return {
            "take_out": undo if self._can_undo_file() else "",
            **self._answer_and_undo(""),
            **moves,
            "blame": "blame" if file else "",
            "open": "open" if file else "",
        }

    def _can_undo_file(self) -> bool:
        """Whether the file under the cursor in Changes has an agent's change that is still in."""
        file = self._panes.changes.file
        return bool(file and file.by_agent and file.change.is_recorded and file.undone != "yes")

    def _answer_and_undo(self, undo: str) -> Labels:
        """The labels that every pane has. Answering comes first, while an agent waits for that."""
        is_asked = self._context.runs.waiting and self._panes.has_focus_within
        answer = {"answer": "answer"} if is_asked else {}
        return answer | {"undo": undo, "redo": "redo" if self._loader.can_redo else ""}

    def _undo_of_entry(self) -> str:
        """The label of undo for the timeline's selected row. Empty if that cannot be undone."""
        entry = self._context.selection.entry
        if entry is None or entry.kind == "you":
            return ""
        if entry.kind == "turn":
            return "undo"
        return "take back" if entry.operation and not entry.is_reversed else ""

    def _other_scope(self) -> str:
        """The label of the key that switches between one project and all. Empty if they are one."""
        listing = self._panes.sessions.listing
        if listing.view.project:
            return "all projects"
        return "this project" if len(listing.projects) > 1 else ""

    def _back_in_tree(self) -> Labels:
        return {"escape": "back"} if self._tree.can_go_back else {}

    def _back_to_hits(self) -> Labels:
        return {"escape": "hits"} if self._context.is_on_hit else {}

    def _reading(self) -> Labels:
        """The transcript's own labels, while it has the focus."""
        if self._panes.current is not self._panes.transcript:
            return {}
        return {"next_fold": "next call", "find": "find", "detail": ""}
