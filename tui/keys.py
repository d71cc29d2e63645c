"""Every key. The dispatch, the footer, the menu and the manual's list all come from here.

A row names an action and its keys. The screen or widget that carries it out lists that name in its
`handlers`, and `dispatch.py` joins the two.

A key means the same on every screen, so look at the others before you give one a job.
"""

from typing import Literal, NamedTuple

Need = Literal[
    "", "sessions", "branch", "turn", "entry", "find", "run", "waiting", "empty", "unrecorded"
]


class Key(NamedTuple):
    """An action, and the keys that it has unless the config says otherwise."""

    id: str  # its name in `handlers`, and under [keys] in the config
    keys: str  # parted by commas; with none, only a menu runs it
    help: str
    label: str = ""  # in the footer; the main screen picks its own for each pane
    needs: Need = ""  # what must be there for it to act on the main screen
    instant: bool = False  # the main screen does not queue it, but ends it before the next key
    under: str = ""  # the action whose menu offers this one as a choice
    letter: str = ""  # the key that chooses it in that menu


def _choices(under: str, **by_letter: Key) -> tuple[Key, ...]:
    """Makes actions the choices in the menu of another action, each chosen by its letter."""
    return tuple(key._replace(under=under, letter=letter) for letter, key in by_letter.items())


# fmt: off
# These apply only at times, and then they come before the keys they share with MAIN.
AT_TIMES = (
    Key("next_match", "n", "Next match", "next", needs="find"),
    Key("previous_match", "N", "Previous match", "previous", needs="find"),
    Key("interrupt", "escape", (
        "Interrupt this session's run"
    ), "interrupt", needs="run", instant=True),
    Key("record", "exclamation_mark", (
        "Record your own claude, or repair the recording"
    ), needs="unrecorded"),
    Key("demo", "enter", (
        "Try the demo, from the empty first screen"
    ), "demo", needs="empty", instant=True),
)
UNDO = (
    Key("review", "A", (
        "Review and commit all that is uncommitted in this project"
    ), needs="sessions"),
    Key("undo", "u", "Undo the latest turn that changed files", needs="turn"),
    Key("redo", "U", "Redo: take back the newest undo, rewind, adopt or commit", needs="branch"),
    Key("rewind", "w", "Rewind to before this turn or this tool call, or summarize", needs="turn"),
    Key("take_out", "x", (
        "Undo the file, hunk or lines under the cursor in Changes"
    ), needs="turn", instant=True),
    Key("rewind_step", "", "Rewind the files to before this tool call", needs="turn", instant=True),
    Key("operations", "", "Operations: list what turnback did, and take back any", needs="branch"),
    Key("bisect", "", "Bisect: find the turn and the step that broke a command", needs="turn"),
)
TALK = (
    Key("answer", "p", "Go to the next session that needs you", needs="waiting", instant=True),
    Key("all_read", "", "Mark all sessions that finished as read", needs="waiting"),
    Key("resume", "r", "Resume this session", needs="branch", instant=True),
    Key("resume_in_claude", "R", (
        "Resume it in your own claude, or go to its tmux pane"
    ), needs="branch"),
    Key("new", "n", "New session, in this project or the current directory", instant=True),
)
FORKS = (
    Key("fork_menu", "f", "Fork…", needs="turn"),
    *_choices(
        "fork_menu",
        f=Key("fork", "", (
            "Fork after this turn, in the same directory"
        ), needs="turn", instant=True),
        w=Key("fork_worktree", "", (
            "Fork into a worktree, with its own files"
        ), needs="turn", instant=True),
        e=Key("edit", "", (
            "Edit this turn's prompt, and retry it as a fork"
        ), needs="turn", instant=True),
        t=Key("attempts", "", (
            "Try several ways at once, after this turn"
        ), needs="turn", instant=True),
    ),
    Key("compare_menu", "equals_sign", "Compare…", needs="branch"),
    *_choices(
        "compare_menu",
        c=Key("compare", "", "Compare with the marked session, else the parent", needs="branch"),
        r=Key("rank", "", "Rank attempts, or any forks made after the same turn", needs="branch"),
        m=Key("mark", "", (
            "Mark this session, to compare another with it"
        ), needs="branch", instant=True),
    ),
    Key("adopt", "a", "Adopt this fork's files", needs="branch"),
)
READ = (
    Key("changes", "d", "Go to the files that this turn changed", needs="turn"),
    Key("widen", "D", "Changes of the whole session, or from the marked turn", needs="turn"),
    Key("mark_turn", "v", (
        "Select lines in a diff; else mark one end of a span of turns"
    ), needs="turn"),
    Key("blame", "b", (
        "Blame and versions of this file, or of one that you name"
    ), needs="branch", instant=True),
    Key("open", "o", "Open a changed file in $EDITOR", needs="turn"),
    Key("facts", "i", "Info: all the caveats, models, tokens and cost", needs="branch"),
    Key("blame_any", "", (
        "Blame and versions of any file, by its path"
    ), needs="branch", instant=True),
    Key("detail", "", (
        "Transcript: only prompts and answers, all unfolded, or as usual"
    ), needs="turn"),
)
FIND = (
    Key("search", "slash", "Search every project", instant=True),
    Key("find", "ctrl+f", "Find within this session", needs="turn", instant=True),
    Key("filter", "backslash", "Filter the list of sessions", needs="sessions"),
    Key("only_project", "full_stop", "Show all projects, or only this one", needs="sessions"),
    Key("stopped", "", "Show only stopped runs, or all again"),
    Key("by_time", "", (
        "Show the sessions as one list by time, or as a tree again"
    ), needs="sessions"),
    Key("fold_all", "", "Fold every project, or unfold them", needs="sessions"),
)
MANAGE = (
    Key("more", "m", "Manage…"),
    *_choices(
        "more",
        r=Key("rename", "", "Rename this session", needs="branch", instant=True),
        t=Key("tag", "", "Tag this session", needs="branch", instant=True),
        y=Key("copy", "", "Copy a reply, a code block or the resume command", needs="branch"),
        h=Key("handoff", "", "Hand off: what a restart would leave behind", needs="branch"),
        a=Key("archive", "", "Archive this session", needs="branch"),
        A=Key("archive_expiring", "", "Archive all that Claude will soon delete"),
        b=Key("put_back", "", "Put this archived session back in Claude's folder", needs="branch"),
        B=Key("restore_copy", "", "Put back an earlier archived copy of it", needs="branch"),
        e=Key("export", "", "Export as Markdown, JSON or a bundle", needs="branch"),
        i=Key("import", "", "Import a bundle"),
        p=Key("push", "", "Push this session to a team's store", needs="branch"),
        P=Key("pull", "", "Pull a session from a team's store"),
        M=Key("move", "", "Say where this project has moved to", needs="branch"),
        w=Key("worktree", "", "Remove this fork's worktree, or bring it back", needs="branch"),
        d=Key("delete", "", "Delete this session", needs="branch"),
        H=Key("hooks", "", "Turn recording of your own claude on or off (hooks)"),
    ),
    Key("plugin", "", "Add /turnback to your own claude, or remove it (plugin)"),
    Key("theme", "", "Change the theme"),
    Key("help", "question_mark,ctrl+p", (
        "List this screen's keys, and run one; while you type, use the second key"
    ), "keys"),
    Key("quit", "q", "Quit"),
)
MOVE = (
    Key("next_pane", "tab,l,right", "Next pane"),
    Key("previous_pane", "shift+tab,h,left", "Previous pane"),
    Key("next_turn", "J", "Next turn, from any pane", needs="turn"),
    Key("previous_turn", "K", "Previous turn, from any pane", needs="turn"),
    Key("zoom", "z", "Zoom this pane"),
    Key("escape", "escape", "Cancel, stop finding, or go back"),
)
JOBS = {
    "Review and undo": UNDO,
    "Talk": TALK,
    "Forks and attempts": FORKS,
    "Read": READ,
    "Find": FIND,
    "Manage": MANAGE,
    "Move around": MOVE,
}
MAIN = tuple(key for job in JOBS.values() for key in job)
# While a project's own row is selected, the keys with these names do this instead.
TIMELINE = (
    Key("undo", "u", "Undo this turn, of any session, or take back this operation", needs="entry"),
    Key("redo", "U", "Redo: take back the project's newest operation", needs="entry"),
    Key("rewind", "w", (
        "Rewind the whole project to before this row; your edits stay"
    ), needs="entry"),
    Key("operations", "", "Operations: list what turnback did, and take back any", needs="entry"),
    Key("bisect", "", "Bisect: find the turn, of any session, that broke a command", needs="entry"),
    Key("changes", "d", "Go to the files that this row changed", needs="entry"),
    Key("widen", "D", "Changes from this row on, or from the marked row", needs="entry"),
    Key("mark_turn", "v", (
        "Select lines in a diff; else mark one end of a span of rows"
    ), needs="entry"),
    Key("next_turn", "J", "Next row of the timeline, from any pane", needs="entry"),
    Key("previous_turn", "K", "Previous row of the timeline, from any pane", needs="entry"),
)
MOVES_IN_LISTS = (
    Key("down", "j,down", "Down"),
    Key("up", "k,up", "Up"),
    Key("page_down", "pagedown,ctrl+d", "A page down"),
    Key("page_up", "pageup,ctrl+u", "A page up"),
    Key("top", "g,home", "To the top; in the transcript, first to this turn's start"),
    Key("bottom", "G,end", "To the bottom; in the transcript, first to this turn's end"),
)
LISTS = (*MOVES_IN_LISTS, Key("choose", "enter", "Open, fold or unfold"))
TRANSCRIPT = (
    Key("next_fold", "right_square_bracket", "Next tool call or fold"),
    Key("previous_fold", "left_square_bracket", "Previous tool call or fold"),
)
DIFF = (
    Key("hunk_down", "right_square_bracket", "Next hunk"),
    Key("hunk_up", "left_square_bracket", "Previous hunk"),
    Key("diff_right", "L", "Scroll right"),
    Key("diff_left", "H", "Scroll left"),
)
COMPOSER = (
    Key("send", "enter", "Send, or during a run, queue", "send"),
    Key("put_away", "escape", (
        "Interrupt the run, or if none is going, close and keep the draft"
    ), "close"),
    Key("complete", "tab", "Complete a /command or @file; else go to a request, or to the lists"),
    Key("unfold", "ctrl+t", "Unfold the pastes, to edit them"),
    Key("directory", "ctrl+o", "Start a new session in the other directory"),
    Key("newline", "ctrl+j,shift+enter,alt+enter", "New line", "new line"),
    Key("mode", "shift+tab", "Change the permission mode", "mode"),
    Key("editor", "ctrl+g", "Write it in $EDITOR", "editor"),
    Key("recall", "up", "Take back a queued prompt, or recall an earlier one"),
    Key("recall_later", "down", "Recall a later prompt"),
    Key("read_up", "pageup", "Scroll the request, the command's output or the transcript up"),
    Key("read_down", "pagedown", "Scroll it down"),
)
PREVIEW = (
    Key("apply", "enter", "Apply the plan as shown", "apply"),
    Key("tick", "space", "Leave this row out, or put it in; on a conflict, settle it", "in/out"),
    *_choices(
        "tick",
        m=Key("keep_mine", "", "Keep the file as it is"),
        t=Key("merge_lines", "", "Merge by lines: later edits give way only where they must"),
        b=Key("keep_both", "", "Keep the clashing lines of both sides"),
        o=Key("overwrite", "", "Overwrite the whole file"),
    ),
    Key("tick_hunk", "x", "Leave this hunk out, or put it in", "hunk in/out"),
    Key("caveats", "i", "Info: all the caveats of this plan"),
)
WINNER = (Key("edit_note", "e", (
    "Read or edit the note that tells the model what else was tried"
), "note"),)
ATTEMPTS = (Key("other_files", "ctrl+t", "Start from the turn's files, or from today's again"),)
REVIEW = (
    Key("keep", "space", (
        "Keep this hunk, file or selection; press again to stop keeping it"
    ), "keep"),
    Key("keep_agents", "y", "Keep only the agents' lines of this hunk, and not yours"),
    Key("reject", "x", (
        "Reject this, which undoes it in the file; on a comment, delete it"
    ), "reject"),
    Key("pick_lines", "v", "Select lines, from here to where you move", "lines"),
    Key("comment", "c", "Comment on this line, selection or file; answer a reply", "comment"),
    Key("resolve", "X", "Resolve this thread of comments, or reopen it"),
    Key("send_comments", "s", "Send the comments to the sessions that wrote the lines", "send"),
    Key("commit", "C", "Commit what is kept", "commit"),
    Key("split", "S", "Split: make a commit for each session or turn", "split"),
    Key("check_kept", "t", (
        "Run a check, such as your tests, on what is kept; with D, on every commit"
    )),
    Key("its_turn", "enter", "Go to the turn that wrote it, and esc comes back; read a thread"),
    Key("open_line", "o", "Open it in $EDITOR, at this line"),
    Key("review_redo", "U", "Redo: take back the project's last rejection, commit, fold or undo"),
    Key("review_caveats", "i", "Info: all the caveats of the last rejection or redo"),
    Key("review_base", "D", "Show or hide this git branch's commits"),
    Key("review_only", "backslash", "Filter: only one session's hunks, or the unread"),
    Key("first_unread", "p", "Go to the first hunk that is not kept"),
    Key("review_find", "slash,ctrl+f", "Find in the lines of all files"),
    Key("review_next_match", "n", "Next match", "next"),
    Key("review_previous_match", "N", "Previous match", "previous"),
    Key("more_context", "plus", "More context around each hunk, up to the whole file, then back"),
    Key("white_space", "W", "Ignore changes of white space, or show them again"),
    Key("other_list", "tab,l,right", "Next pane: the diff, the files, the comments", "files"),
    Key("list_before", "shift+tab,h,left", "Previous pane"),
)
COMMITS = (
    Key("older_commit", "right_curly_bracket", "Read the next row of the commits, which is older"),
    Key("newer_commit", "left_curly_bracket", "Read the previous row of the commits"),
    Key("fold", "F", "Fold what is kept into the commits where it belongs, after a preview"),
    Key("reword", "e", "Edit this commit's message"),
    Key("drop", "minus,delete", "Drop this commit, and undo its changes in the files"),
)
FOLD = (
    Key("apply_fold", "enter", "Fold as shown", "fold"),
    Key("send_elsewhere", "space", (
        "Send this hunk to another commit, or leave it uncommitted"
    ), "send elsewhere"),
)
MESSAGE = (
    Key("ask_message", "ctrl+r", (
        "Ask the session that wrote the lines for a commit message"
    ), "ask"),
)
SERIES = (
    Key("make_series", "enter", "Make these commits, in this order", "commit"),
    Key("edit_message", "e", "Edit this commit's message", "edit"),
    *MESSAGE,
    Key("other_split", "S", "Split by turn, or by session again", "split"),
    Key("check_series", "t", "Run a check on each commit; one that fails joins the next", "check"),
    Key("series_pane", "tab,l,right", "Next pane: the commits, their files, the diff", "pane"),
    Key("series_pane_before", "shift+tab,h,left", "Previous pane"),
)
FILES = (
    Key("next_hunk", "right_square_bracket", "Next hunk", "hunk"),
    Key("previous_hunk", "left_square_bracket", "Previous hunk"),
    Key("next_file", "J", "Next file", "file"),
    Key("previous_file", "K", "Previous file"),
    Key("zoom_diff", "z", "Zoom the diff, then the list of files, then neither"),
    Key("pan_right", "L", "Scroll right"),
    Key("pan_left", "H", "Scroll left"),
)
RANKING = (
    Key("answer_here", "p", "Answer the waiting request", "answer"),
    Key("next_tab", "tab", "Next tab; while nothing runs, 1 to 3 go straight to one", "next tab"),
    Key("previous_tab", "shift+tab", "Previous tab"),
    Key("pick", "a", "Adopt this one, or one of the two sides", "adopt"),
    Key("check", "t", "Run a check on each one's files, and rank by it", "check"),
)
RANKING_TAB = (
    Key("side_by_side", "equals_sign", (
        "Compare with the marked one, else the best other"
    ), "compare"),
    Key("discard", "x", "Stop this one, discard it, or bring it back", "discard"),
    Key("mark_row", "space", "Mark this one, to compare another with it", "mark"),
    Key("pane_right", "l,right", "Next pane, to scroll the details or the check's output"),
    Key("pane_left", "h,left", "Previous pane"),
)
FILES_TAB = (Key("versus", "D", "Changes from the fork point, or A against B", "versus"),)
BISECT = (
    Key("take_step_out", "u", "Undo only this step", "undo this step"),
    Key("rewind_project", "w", "Take the whole project back to before this turn", "rewind project"),
    Key("start_later", "enter", (
        "If the start fails, bisect from a later turn"
    ), "from a later turn"),
    Key("check_output", "tab", "The checks and their output, or the diff again", "output/diff"),
)
VERSIONS = (
    Key("older", "J", "An older version", "older"),
    Key("newer", "K", "A newer version", "newer"),
    Key("go_to_turn", "enter", "Go to the turn that wrote this line or version", "turn"),
    Key("version_diff", "d", "What this version changed, or the whole file again", "diff"),
    Key("restore_version", "w", "Rewind the file to this version, after a preview", "rewind to it"),
    Key("open_version", "o", "Open it in $EDITOR; an old version as a read-only copy"),
    Key("next_change", "right_square_bracket", "Next change of this version", "change"),
    Key("previous_change", "left_square_bracket", "Previous change of this version"),
    Key("other_pane", "tab,l,right,shift+tab,h,left", "Switch between the versions and the file"),
    Key("zoom_file", "z", "Zoom the file"),
    Key("file_right", "L", "Scroll right"),
    Key("file_left", "H", "Scroll left"),
)
SEARCH = (
    Key("deep", "ctrl+t", "Look in edits and tool output too", "edits and tool output"),
    Key("next_session", "tab", "The next session's hits", "next session"),
    Key("previous_session", "shift+tab", "The previous session's hits"),
    Key("preview_down", "shift+down", "Scroll the preview down", "scroll preview"),
    Key("preview_up", "shift+up", "Scroll the preview up"),
)
CLOSE = (Key("close", "escape,q,ctrl+c", "Close", "close"),)
# fmt: on

SECTIONS = {
    **JOBS,
    "In a project's timeline": TIMELINE,
    "At times": AT_TIMES,
    "Lists": LISTS,
    "Transcript": TRANSCRIPT,
    "The diff beside Changes": DIFF,
    "Composer": COMPOSER,
    "Review": REVIEW,
    "A review's commits": COMMITS,
    "The preview of a fold": FOLD,
    "A commit's message": MESSAGE,
    "A series of commits": SERIES,
    "Preview": PREVIEW,
    "The form that starts attempts": ATTEMPTS,
    "Ranking and compare": (*RANKING, *RANKING_TAB, *FILES_TAB),
    "The preview of adopting a winner": WINNER,
    "The end of a bisect": BISECT,
    "Diffs on those screens": FILES,
    "A file's versions": VERSIONS,
    "Search": SEARCH,
    "Any screen but the main one": CLOSE,
}
BY_ID = {key.id: key for keys in SECTIONS.values() if keys is not TIMELINE for key in keys}
IN_TIMELINE = {key.id: key for key in TIMELINE}
OTHER_NAMES = {"board": "rank", "check_all": "check", "adopt_side": "pick"}  # configs may use these
custom: dict[str, str] = {}  # the keys that the config gives to actions, set as the app starts
SPELLED = {
    "slash": "/",
    "backslash": "\\",
    "full_stop": ".",
    "equals_sign": "=",
    "minus": "-",
    "plus": "+",
    "question_mark": "?",
    "exclamation_mark": "!",
    "right_square_bracket": "]",
    "left_square_bracket": "[",
    "right_curly_bracket": "}",
    "left_curly_bracket": "{",
    "escape": "esc",
}


def keys_of(name: str) -> list[str]:
    """The keys that run an action, as Textual names them, after the config has had its say."""
    return _parted(custom.get(name, BY_ID[name].keys))


def default_keys_of(name: str) -> list[str]:
    return _parted(BY_ID[name].keys)


def spelled(name: str) -> str:
    """An action's keys, as a person would write them, such as "? ctrl+p"."""
    return written(custom.get(name, BY_ID[name].keys))


def first_of(name: str) -> str:
    """An action's first key, as a person would write it. Empty if the action has no key."""
    return spelled(name).partition(" ")[0]


def reached_by(key: Key) -> str:
    """The keys to press for an action, one after the other. Empty if only the menu runs it."""
    if own := first_of(key.id):
        return own
    opener = first_of(key.under) if key.under else ""
    return f"{opener} {key.letter}" if opener else ""


def way_to(name: str) -> str:
    """How to run an action, in words that fit a sentence: "u", "f then w" or "“Bisect” under ?"."""
    key = BY_ID[name]
    if pressed := reached_by(key):
        return pressed.replace(" ", " then ")
    return f"“{key.help.partition(':')[0]}” under {first_of('help')}"


def written(keys: str) -> str:
    """Turns Textual's names of keys into a person's: "slash,ctrl+f" into "/ ctrl+f"."""
    return " ".join(SPELLED.get(key, key) for key in _parted(keys))


def _parted(keys: str) -> list[str]:
    return [key.strip() for key in keys.split(",") if key]
