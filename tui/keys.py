"""Every key. The bindings, key bar, help, palette and docs/keys.md all come from here."""

from typing import Literal, NamedTuple

from textual.binding import Binding, BindingType

Need = Literal["", "sessions", "branch", "turn", "find", "run", "request", "empty", "expiring"]
VIEW = "view"  # what a key `does` if it only moves around, which `browser.keyboard` sees to


class Key(NamedTuple):
    id: str  # its name under [keys] in the config
    keys: str
    help: str
    label: str = ""  # in the key bar; without one it is not shown there
    does: str = (
        ""  # "module.function" in `browser.actions`, or VIEW, for the keys of the main screen
    )
    needs: Need = ""
    instant: bool = False  # done before the next key is read, so that typing ahead is safe
    letter: str = ""  # what chooses it under `m`
    gives_way: bool = False  # to a config that uses its key: one may be older than this action


# fmt: off
# These apply only at times, and then they come before the keys they share with MAIN.
AT_TIMES = (
    Key("next_match", "n", "Next match", "next", "finding.next_match", "find"),
    Key("previous_match", "N", "Previous match", "previous", "finding.previous_match", "find"),
    Key("answer", "p", "Answer the waiting request", "answer", "running.answer", "request", True),
    Key("interrupt", "escape", "Interrupt this branch's run", "interrupt", "running.interrupt", "run", True),
    Key("demo", "d", "Try the demo, from the empty first screen", "demo", "viewing.demo", "empty", True),
)
MAIN = (
    Key("review", "A", "Review all that is uncommitted in this project", "review", "reviewing.review", "sessions", gives_way=True),
    Key("resume", "r", "Resume this branch", "resume", "running.resume", "branch", True),
    Key("fork", "f", "Fork after this turn", "fork", "running.fork", "turn", True),
    Key("undo", "u", "Undo the latest turn that changed files", "undo", "undoing.undo", "turn"),
    Key("redo", "U", "Redo: reverse the newest undo, rewind or adopt", "redo", "undoing.redo", "branch"),
    Key("rewind", "w", "Rewind to before this turn, or summarize", "rewind", "undoing.rewind", "turn"),
    Key("compare", "c", "Compare with the marked branch, else the parent", "compare", "ranking.compare", "branch"),
    Key("search", "slash", "Search every project", "search", "searching.search", "", True),
    Key("changes", "d", "Go to the files that this turn changed", "changes", VIEW, "turn", True, gives_way=True),
    Key("new", "n", "New session, in this branch's project or the current directory", "new", "running.new", "", True),
    Key("fork_worktree", "F", "Fork into a worktree with this turn's files", "worktree", "running.fork_worktree", "turn", True),
    Key("attempts", "t", "Try several ways at once, after this turn", "try", "trying.attempts", "turn", True, gives_way=True),
    Key("rank", "T", "Rank attempts, or any forks that leave together", "rank", "ranking.rank", "branch", gives_way=True),
    Key("edit", "e", "Edit this prompt and retry it, as a fork", "edit", "running.edit", "turn", True),
    Key("mark", "space", "Mark this branch for compare", "mark", "comparing.mark", "branch", True),
    Key("adopt", "a", "Adopt this branch's files", "adopt", "undoing.adopt", "branch"),
    Key("resume_in_claude", "R", "Resume in your own claude, and come back", "", "other_programs.resume_in_claude", "branch"),
    Key("take_out", "x", "In Changes, take out the file, the hunk or the lines under the cursor", "", "undoing_parts.take_out", "turn", True, gives_way=True),
    Key("widen", "D", "Changes of the whole branch, or from the marked turn; again for one turn", "", VIEW, "turn", True, gives_way=True),
    Key("mark_turn", "v", "Mark this turn as one end of a span of changes; in a diff, select lines", "", VIEW, "turn", True, gives_way=True),
    Key("rewind_step", "W", "In the transcript, rewind the files to before this tool call", "", "undoing_parts.rewind_to_step", "turn", True, gives_way=True),
    Key("bisect", "B", "Bisect: find the turn and the step that broke a command", "bisect", "bisecting.bisect", "turn", gives_way=True),
    Key("blame", "b", "Versions and blame of the file under the cursor in Changes, else of any", "", "versions.of_file_at_hand", "branch", True, gives_way=True),
    Key("blame_any", "ctrl+o", "Versions and blame of any file, by its path", "", "versions.of_any_file", "branch", True, gives_way=True),
    Key("operations", "O", "Operations: list what was done, reverse any", "", "undoing.operations", "branch"),
    Key("find", "ctrl+f", "Find within this branch, as you type", "", "finding.find", "turn", True),
    Key("detail", "V", "Switch the transcript: only prompts and answers, all unfolded, as usual", "", VIEW, "turn", True, gives_way=True),
    Key("facts", "i", "About this branch: models, tokens, cost, git branches, pull requests", "", "facts.show", "branch", gives_way=True),
    Key("stopped", "s", "Show only stopped runs, or all again", "", VIEW, "", True),
    Key("filter", "backslash", "Filter the sessions as you type", "filter", VIEW, "sessions", True, gives_way=True),
    Key("only_project", "full_stop", "Show only this project, or all again", "", VIEW, "sessions", True, gives_way=True),
    Key("by_time", "equals_sign", "Show the sessions as one list by time, or as a tree again", "", VIEW, "sessions", True, gives_way=True),
    Key("fold_all", "minus", "Fold every project, or unfold them", "", VIEW, "sessions", True, gives_way=True),
    Key("copy", "y", "Copy a reply, a code block or the resume command", "", "other_programs.copy", "branch"),
    Key("open", "o", "Open one of this turn's files in $EDITOR; in Changes, at this line", "", "other_programs.open_file", "turn"),
    Key("more", "m", "More: name, hand off, archive, export, delete", "more", VIEW, "", True),
    Key("next_turn", "J", "Next turn, from any pane", "", VIEW, "turn", True),
    Key("previous_turn", "K", "Previous turn, from any pane", "", VIEW, "turn", True),
    Key("next_pane", "tab,l,right", "Next pane", "", VIEW, "", True),
    Key("previous_pane", "shift+tab,h,left", "Previous pane", "", VIEW, "", True),
    Key("zoom", "z", "Zoom this pane", "", VIEW, "", True),
    Key("escape", "escape", "Cancel, stop finding, or go back: to the hits, or to all sessions", "", VIEW, "", True),
    Key("help", "question_mark", "Explain keys and symbols", "help", "viewing.show_help", "", True),
    Key("quit", "q", "Quit", "", "viewing.leave", "", True),
)
# These have no key until the config gives them one. `m` and the palette list them.
MORE = (
    Key("rename", "", "Rename this session", "", "managing.rename", "branch", letter="r"),
    Key("tag", "", "Tag this session", "", "managing.tag", "branch", letter="t"),
    Key("handoff", "", "Hand off: what a restart would leave behind", "", "managing.handoff", "branch", letter="h"),
    Key("archive", "", "Archive this session", "", "archiving.archive", "branch", letter="a"),
    Key("archive_expiring", "", "Archive all that Claude will soon delete", "", "archiving.archive_expiring", "expiring", letter="A"),
    Key("put_back", "", "Put this archived session back in Claude's folder", "", "archiving.restore", "branch", letter="b"),
    Key("restore_copy", "", "Restore an archived copy of this session", "", "archiving.choose_copy", "branch", letter="B"),
    Key("export", "", "Export as Markdown, JSON or a bundle", "", "managing.export", "branch", letter="e"),
    Key("import", "", "Import a bundle", "", "managing.import_bundle", letter="i"),
    Key("push", "", "Push this session to a team's store", "", "managing.push", "branch", letter="p"),
    Key("pull", "", "Pull a session from a team's store", "", "managing.pull", letter="P"),
    Key("move", "", "Say where this project has moved to", "", "managing.move", "branch", letter="M"),
    Key("worktree", "", "Remove this fork's worktree, or bring it back", "", "comparing.worktree", "branch", letter="w"),
    Key("delete", "", "Delete this session", "", "managing.delete", "branch", letter="d"),
    Key("hooks", "", "Record turns run in plain claude too, or stop", "", "managing.hooks", letter="H"),
)
LISTS = (
    Key("down", "j,down", "Down"),
    Key("up", "k,up", "Up"),
    Key("page_down", "pagedown,ctrl+d", "A page down"),
    Key("page_up", "pageup,ctrl+u", "A page up"),
    Key("top", "g,home", "To the top; in the transcript, of the turn and then of the branch"),
    Key("bottom", "G,end", "To the bottom, likewise"),
    Key("choose", "enter", "Open, fold or unfold"),
)
TRANSCRIPT = (
    Key("next_fold", "right_square_bracket", "Next tool call or fold"),
    Key("previous_fold", "left_square_bracket", "Previous tool call or fold"),
)
DIFF = (
    Key("hunk_down", "right_square_bracket", "Next hunk, or the next file's first", "hunk", gives_way=True),
    Key("hunk_up", "left_square_bracket", "Previous hunk", gives_way=True),
    Key("diff_right", "L", "Scroll right", gives_way=True),
    Key("diff_left", "H", "Scroll left", gives_way=True),
)
COMPOSER = (
    Key("send", "enter", "Send, or during a run, queue", "send"),
    Key("put_away", "escape", "Interrupt the run; with none, close, keeping the draft", "close"),
    Key("complete", "tab", "Complete a /command or @file; else go to a request, or to the lists", gives_way=True),
    Key("unfold", "ctrl+t", "Unfold the pastes, to edit them", gives_way=True),
    Key("directory", "ctrl+o", "Start a new session in the other directory", gives_way=True),
    Key("newline", "ctrl+j,shift+enter,alt+enter", "New line", "new line"),
    Key("mode", "shift+tab", "Change the permission mode", "mode"),
    Key("editor", "ctrl+g", "Write it in $EDITOR", "editor"),
    Key("recall", "up", "Take back a queued prompt, or recall an earlier one", gives_way=True),
    Key("recall_later", "down", "Recall a later prompt", gives_way=True),
    Key("read_up", "pageup", "Scroll the request, the command's output or the transcript up", gives_way=True),
    Key("read_down", "pagedown", "Scroll it down", gives_way=True),
)
PREVIEW = (
    Key("apply", "enter", "Apply the plan as shown", "apply"),
    Key("keep_mine", "m", "On a conflict, keep the file as it is", "keep mine"),
    Key("merge_lines", "t", "On a conflict, merge line by line", "by lines"),
    Key("keep_both", "b", "On a conflict, keep the lines of both sides", "both"),
    Key("overwrite", "o", "On a conflict, overwrite the whole file", "overwrite"),
    Key("tick", "space", "Leave this file out, or put it in", "in/out"),
    Key("tick_hunk", "x", "Leave this hunk out, or put it in", "hunk in/out", gives_way=True),
)
REVIEW = (
    Key("keep", "space", "Keep this hunk, file or selection, and go to the next unread; again to take that back", "keep", gives_way=True),
    Key("reject", "x", "Reject it: undo it in the file. On a comment, delete that", "reject", VIEW, gives_way=True),
    Key("pick_lines", "v", "Select lines, from here to where you move", "lines", gives_way=True),
    Key("comment", "c", "Comment on this line, selection or file, or edit the comment", "comment", VIEW, gives_way=True),
    Key("send_comments", "s", "Send the comments to the sessions that wrote the lines", "send", VIEW, gives_way=True),
    Key("commit", "C", "Commit what is kept", "commit", VIEW, gives_way=True),
    Key("split", "S", "Make a commit for each session or turn", "split", VIEW, gives_way=True),
    Key("check_kept", "t", "Run a check on exactly what is kept", "check", VIEW, gives_way=True),
    Key("its_turn", "enter", "Go to the turn that wrote it; esc comes back", "its turn", VIEW, gives_way=True),
    Key("open_line", "o", "Open it in $EDITOR, at this line", "", VIEW, gives_way=True),
    Key("review_redo", "U", "Reverse the project's last rejection, commit or undo", "", VIEW, gives_way=True),
    Key("review_base", "D", "Also what this git branch has committed; again for only the uncommitted", "", VIEW, gives_way=True),
    Key("review_only", "backslash", "Show only one session's, or what is unread", "", VIEW, gives_way=True),
    Key("other_list", "tab", "Between the diff, the files and the comments", "pane", gives_way=True),
)
FILES = (
    Key("next_file", "right_square_bracket", "Next file", "file"),
    Key("previous_file", "left_square_bracket", "Previous file"),
    Key("next_hunk", "n", "Next hunk", "hunk"),
    Key("previous_hunk", "N", "Previous hunk"),
    Key("zoom_diff", "z", "Zoom the diff, then the list of files, then neither", "zoom"),
    Key("pan_right", "l,right", "Scroll the diff right"),
    Key("pan_left", "h,left", "Scroll the diff left"),
)
RANKING = (
    Key("answer_here", "p", "Answer the waiting request", "answer", gives_way=True),
    Key("next_tab", "tab", "Next tab; while nothing runs, 1 to 3 go straight to one", "next tab", gives_way=True),
    Key("previous_tab", "shift+tab", "Previous tab", gives_way=True),
    Key("pick", "a", "Adopt this one, or one of the two sides", "adopt"),
    Key("check", "t", "Run a command on each one's files, and rank by it", "check"),
)
RANKING_TAB = (
    Key("side_by_side", "c", "Compare with the marked one, else the best other", "compare"),
    Key("discard", "x", "Stop this one, discard it, or bring it back", "discard"),
    Key("mark_row", "space", "Mark this one for compare", "mark"),
    Key("pane_right", "l,right", "Next pane, to scroll the details or the check's output", "pane", gives_way=True),
    Key("pane_left", "h,left", "Previous pane", gives_way=True),
)
FILES_TAB = (Key("versus", "v", "A against B, or each against the fork point", "versus"),)
BISECT = (
    Key("take_step_out", "u", "Take out only this step", "take it out", gives_way=True),
    Key("start_later", "f", "If the start fails, bisect from a later turn", "from a later turn", gives_way=True),
    Key("check_output", "tab", "The checks and their output, or the diff again", "output/diff", gives_way=True),
)
VERSIONS = (
    Key("older", "left_square_bracket", "An older version", "older", gives_way=True),
    Key("newer", "right_square_bracket", "A newer version", "newer", gives_way=True),
    Key("go_to_turn", "enter", "Go to the turn that wrote this line or version", "turn", gives_way=True),
    Key("version_diff", "d", "What this version changed, or the whole file again", "diff", gives_way=True),
    Key("restore_version", "r", "Restore this version, after a preview", "restore", gives_way=True),
    Key("open_version", "o", "Open it in $EDITOR; an old version as a read-only copy", "open", gives_way=True),
    Key("next_change", "n", "Next change of this version", "change", gives_way=True),
    Key("previous_change", "N", "Previous change of this version", gives_way=True),
    Key("other_pane", "tab,shift+tab", "Between the versions and the file", "pane", gives_way=True),
    Key("zoom_file", "z", "Hide the versions, or show them again", "zoom", gives_way=True),
    Key("file_right", "l,right", "Scroll right", gives_way=True),
    Key("file_left", "h,left", "Scroll left", gives_way=True),
)
SEARCH = (
    Key("deep", "ctrl+t", "Look in edits and tool output too", "edits and tool output"),
    Key("next_session", "tab", "The next session's hits", "next session", gives_way=True),
    Key("previous_session", "shift+tab", "The previous session's hits", gives_way=True),
    Key("preview_down", "shift+down", "Scroll the preview down", "scroll preview", gives_way=True),
    Key("preview_up", "shift+up", "Scroll the preview up", gives_way=True),
)
CLOSE = (Key("close", "escape,q,ctrl+c", "Close", "close"),)
# fmt: on

SECTIONS = {
    "Main screen": MAIN,
    "Main screen, when they apply": AT_TIMES,
    "Under m, and in the palette (ctrl+p)": MORE,
    "Lists": LISTS,
    "Transcript": TRANSCRIPT,
    "The diff beside Changes": DIFF,
    "Composer": COMPOSER,
    "Preview": PREVIEW,
    "Review": REVIEW,
    "Ranking and compare": RANKING,
    "The Ranking tab": RANKING_TAB,
    "The Files tab": FILES_TAB,
    "The end of a bisect": BISECT,
    "Diffs, in preview and compare": FILES,
    "A file's versions": VERSIONS,
    "Search": SEARCH,
    "Any other screen": CLOSE,
}
BY_ID = {key.id: key for keys in SECTIONS.values() for key in keys}
OTHER_NAMES = {"board": "rank", "check_all": "check", "adopt_side": "pick"}  # configs may use these
custom: dict[str, str] = {}
SPELLED = {
    "slash": "/",
    "backslash": "\\",
    "full_stop": ".",
    "equals_sign": "=",
    "minus": "-",
    "question_mark": "?",
    "right_square_bracket": "]",
    "left_square_bracket": "[",
    "escape": "esc",
}


def bindings(*groups: tuple[Key, ...]) -> list[BindingType]:
    """All have priority, which makes Textual handle keys strictly in the order they were pressed."""
    return [
        Binding(
            key.keys or f"unbound_{key.id}",
            f"do('{key.id}')" if key.does else key.id,
            key.label,
            show=bool(key.label),
            priority=True,
            tooltip=key.help,
            id=key.id,
        )
        for keys in groups
        for key in keys
    ]


def keymap() -> dict[str, str]:
    """Moving an action makes Textual drop all that shared its key, unless they are named too."""
    moved = {BY_ID[name].keys for name in custom}
    return {key.id: key.keys for key in (*AT_TIMES, *MAIN) if key.keys in moved} | custom


def spelled(name: str) -> str:
    """An action's keys, as a person would write them."""
    return written(custom.get(name, BY_ID[name].keys))


def reached_by(key: Key) -> str:
    """Its own keys, else the way to it through `m`."""
    return spelled(key.id) or (f"{first_of('more')} then {key.letter}" if key.letter else "")


def written(keys: str) -> str:
    return " ".join(SPELLED.get(key.strip(), key.strip()) for key in keys.split(","))


def first_of(name: str) -> str:
    return spelled(name).partition(" ")[0]
