"""Words and symbols that the app and the commands share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from turnback.engine.files.versions.writer import YOU, Writer
from turnback.storage.notices import Kind
from turnback.storage.strings import count, from_home, one_line, some
from turnback.storage.transcripts.model import Branch, FileChange

if TYPE_CHECKING:
    from turnback.engine.files.diff import FileDiff
    from turnback.engine.managing.deleting import Deletion
    from turnback.engine.managing.handoff import Restored
    from turnback.engine.operations.redo import Logged
    from turnback.engine.recording.install_hooks import HookStatus
    from turnback.engine.review.review import Review
    from turnback.engine.sessions.needs import Need
    from turnback.storage.transcripts.entries import ToolCall
    from turnback.storage.transcripts.tools import Question
    from turnback.storage.workspace.journal import MadeCommit, Write
    from turnback.storage.workspace.plan import Plan


class StatusLabel(NamedTuple):
    """How the status of a turn or a session is shown."""

    symbol: str
    word: str


STATUS = {
    "done": StatusLabel("●", ""),
    "running": StatusLabel("▶", "running"),
    "waiting": StatusLabel("◉", "waiting"),
    "max_turns": StatusLabel("■", "turn limit"),
    "budget": StatusLabel("■", "budget"),
    "interrupted": StatusLabel("■", "interrupted"),
    "error": StatusLabel("✗", "error"),
    "incomplete": StatusLabel("■", "cut off"),
}
COVERAGE = {"workspace": "◆", "edits": "◇", "none": "·"}
WORKTREE = "⎇"
_PAST_TENSES = {
    "adopt": "adopted",
    "bring": "brought",
    "commit": "committed",
    "delete": "deleted",
    "drop": "dropped",
    "fold": "folded",
    "make": "made",
    "move": "moved",
    "redo": "redid",
    "reject": "rejected",
    "restore": "restored",
    "rewind": "rewound",
    "reword": "reworded",
    "run": "ran",
    "stage": "staged",
    "switch": "switched",
    "take": "took",
    "undo": "undid",
    "unstage": "unstaged",
}
_AGES = ((365 * 86400, "y"), (7 * 86400, "w"), (86400, "d"), (3600, "h"), (60, "m"))


def age(seconds: float) -> str:
    """A length of time in its largest whole unit, such as "3d", or "now" under a minute."""
    return next((f"{seconds // unit:.0f}{name}" for unit, name in _AGES if seconds >= unit), "now")


def symbol_of(branch: Branch) -> str:
    """The symbol that shows a session's status in lists. A finished, abandoned path is hollow."""
    if branch.abandoned and branch.status == "done":
        return "○"
    return STATUS[branch.shown_status].symbol


def wish(need: "Need") -> str:
    """What a session needs from the person, or how it ended, in words that follow its title.

    The text is not shortened, and a command keeps its lines.
    """
    call, status = need.call, need.branch.status
    if not need.waits:
        return "finished" if status == "done" else f"stopped: {STATUS[status].word}"
    if call and call.arguments.questions:
        return "asks: " + " ".join(map(_with_labels, call.arguments.questions))
    if call and call.arguments.plan:
        return "wants its plan approved"
    if need.branch.waiting_for == "input needed":
        return "needs your answer"
    return f"needs permission: {_requested(call, need.branch.cwd)}" if call else "needs permission"


def whole_wish(need: "Need") -> str:
    """What a session needs from the person, with its whole plan or what each choice means."""
    if need.call and need.call.arguments.questions:
        return f"asks: {questions_text(need.call.arguments.questions)}"
    if need.call and need.call.arguments.plan:
        return f"{wish(need)}:\n{need.call.arguments.plan}"
    return wish(need)


def questions_text(questions: "Iterable[Question]") -> str:
    """An agent's questions as plain text, each with its numbered choices on the lines below."""
    lines = []
    for question in questions:
        lines.append(question.question + (" (one or more)" if question.multi_select else ""))
        for number, option in enumerate(question.options, 1):
            meaning = f": {option.description}" if option.description else ""
            lines.append(f"  {number}. {option.label}{meaning}")
    return "\n".join(lines)


def _with_labels(question: "Question") -> str:
    """An agent's question on one line, with its choices in brackets: "Which? (A / B)"."""
    labels = " / ".join(option.label for option in question.options)
    return f"{question.question} ({labels})" if labels else question.question


def _requested(call: "ToolCall", cwd: str) -> str:
    """What a tool call asks permission for: its command, or else its tool and target."""
    if call.arguments.command:
        return call.arguments.command
    target = call.target.replace(f"{cwd}/", "") or one_line(call.input_text, 2000)
    return f"{call.name} {target}"


def lines_changed(files: Iterable[FileChange]) -> tuple[int, int]:
    """The total numbers of lines added and removed in these files."""
    changes = list(files)
    return sum(file.added for file in changes), sum(file.removed for file in changes)


def sentence(text: str) -> str:
    """Capitalise the first letter only. `str.capitalize` would lower the names that follow."""
    return text[:1].upper() + text[1:]


def titled(work: "Plan | Logged", branches: Mapping[str, Branch]) -> str:
    """The heading to show for a plan or an operation, with its session named by its title."""
    return with_session_named(work.heading, work.branches, branches)


def with_session_named(heading: str, ids: Sequence[str], branches: Mapping[str, Branch]) -> str:
    """An operation's heading, with the id of the first of its sessions replaced by its title.

    The journal names an adopted fork by its id, since the entry outlives a deleted session.
    """
    branch = branches.get(ids[0]) if ids else None
    return heading.replace(branch.id[:8], f"‘{one_line(branch.title, 40)}’") if branch else heading


def in_past_tense(command: str) -> str:
    """Turn a heading or a row about git into a report: "undo turn 2" becomes "undid turn 2"."""
    first, space, rest = command.partition(" ")
    return _PAST_TENSES.get(first, first) + space + rest


def outcome(plan: "Plan", branches: Mapping[str, Branch], most: int = 4) -> str:
    """The message that says what an applied plan did, such as "Undid turn 2: restored a.py."

    Each list of files in it names at `most` so many.
    """
    heading = titled(plan, branches)
    done = sentence(in_past_tense(heading)) + _extent(plan)
    git_rows = "; ".join(map(in_past_tense, plan.git_rows)) if plan.git else ""
    if plan.changed:
        files = "" if _heading_tells_all(plan) else f": {_files_written(plan, most)}"
        return f"{done}{files}." + (f" In git: {git_rows}." if git_rows else "")
    if git_rows:
        return f"{done}: {git_rows}."
    if plan.uncovered or plan.git_rows or plan.is_empty:
        return f"Tried to {heading}, but no file changed."
    return f"{done}: no file changed."


def _heading_tells_all(plan: "Plan") -> bool:
    """Whether a list of an applied plan's files would only repeat its heading."""
    only_edits = all(verb(step) == "change" for step in plan.steps)
    return plan.heading_names_files and only_edits and not plan.uncovered


def _files_written(plan: "Plan", most: int) -> str:
    """What an applied plan did to which files, as in "restored a.py; deleted b.py".

    It adds which of those files keep other edits.
    """
    words = {"delete": "deleted", "create": "added", "change": "updated"}
    if plan.traits.takes_work_out:
        words |= {"create": "restored", "change": "restored"}
    changed = set(plan.changed)
    paths_by_word: dict[str, list[str]] = {}
    for step in plan.steps:
        if step.path in changed:
            paths_by_word.setdefault(words[verb(step)], []).append(step.path)
    text = "; ".join(f"{word} {some(paths, most)}" for word, paths in paths_by_word.items())
    if plan.merged:
        text += f". Other edits to {'it' if len(changed) == 1 else some(list(plan.merged))} stay"
    return text


def _extent(plan: "Plan") -> str:
    """The words after an outcome's title that admit that the plan was partial, or may have been."""
    gaps = {notice.kind for notice in plan.notices if notice.kind.weight == "uncovered"}
    if plan.traits.is_reversal and plan.has(Kind.GIT_STAYS):  # only the files came back
        gaps.add(Kind.GIT_STAYS)
    if not gaps:
        return ""
    if gaps <= {Kind.BEYOND_CHECKPOINTS, Kind.PARTLY_TOLD}:  # so perhaps nothing is left
        return ", as far as it was recorded"
    return ", but only in part"


def what_redo_does(plan: "Plan") -> str:
    """The end of the hint, shown after a plan is applied, that says how to reverse the plan."""
    return "brings it back" if plan.traits.takes_work_out else "takes this back"


def writers(review: "Review", path: str, hunk: str, yours: str = "", most: int = 60) -> str:
    """The label that says who wrote a hunk in the review.

    A single session comes with `most` characters of its prompt. `yours` is added after "you".
    """
    found = review.writers_of(path, hunk)
    you = "you, or an unrecorded command" if review.has_blind_spot else "you"
    if len(found) == 1 and (owned := found[0].owned):
        name, prompt = found[0].name, one_line(owned.turn.prompt, most)
        title = one_line(owned.branch.title, 24)
        if one_line(prompt, 24) == title and len(prompt) <= 60:  # once is enough
            return name.replace(title, prompt, 1)
        return f"{name} · “{prompt}”"
    return " + ".join(you + yours if writer == YOU else writer.name for writer in found)


def writer_fields(who: Writer) -> dict[str, object]:
    """The JSON fields that name who made a change. Only turnback's own has an `operation`."""
    fields: dict[str, object] = {"by": who.by, "id": who.id, "turn": who.turn}
    return fields | {"operation": who.operation} if who.operation else fields


def changed_by_hooks(made: "Sequence[MadeCommit]") -> list[str]:
    """The line that warns that a git hook altered these commits, or no line if none did."""
    paths = sorted({path for one in made for path in one.changed_by_hooks})
    if not paths:
        return []
    return [f"A git hook changed {some(paths)} in the commit. See `git show`."]


HUNK_STATES = {
    "new": "",
    "kept": "kept",
    "partly": "partly kept",
    "changed": "changed since",
}
_AUTHORS = {"agent": "", "unsure": "unsure", "git": "by git", "unknown": "you"}


def author_of(diff: "FileDiff") -> str:
    """Who changed a file, in a word or two for its row in Changes. Empty for the session's own
    work.
    """
    kinds = dict.fromkeys(map(_kind_of, diff.other_writers))
    return " + ".join(kinds) or _AUTHORS[diff.author]


def _kind_of(writer: Writer) -> str:
    """What sort of author someone is, for a row in Changes, where there is no room for a name."""
    if writer.id:
        return "other session"
    return "turnback" if writer.operation else _AUTHORS[writer.by]


def verb(step: "Write") -> str:
    """The word for what a plan's step does to its path, as previews list it."""
    if step.after is None:
        return "delete"
    return "create" if step.before is None else "change"


def hooks_disabled(status: "HookStatus") -> list[str]:
    """The line that warns that a setting keeps Claude from running the installed hooks, if one
    does.
    """
    if status.installed and status.disabled_by:
        return [f"Claude will not run them, because of {status.disabled_by}."]
    return []


def commits_kept(git_branches: tuple[str, ...]) -> list[str]:
    """The line that says which git branches keep a removed worktree's commits, if any do."""
    noun = "branch" if len(git_branches) == 1 else "branches"
    return [f"Its commits are on the git {noun} {', '.join(git_branches)}."] if git_branches else []


def restored_lines(restored: "Restored") -> list[str]:
    """The lines that say what came back with a handed-off session, and what must be restarted."""
    by_hand = [f"Restart yourself: {item}" for item in restored.restart_by_hand]
    return [*(f"Came back: {item}" for item in restored.restored), *by_hand]


def operation_line(logged: "Logged", branches: Mapping[str, Branch], now: float) -> str:
    """One row in the list of operations: its number, age, title, sessions and files."""
    from turnback.storage.workspace.plan import changed_paths  # late: `list` needs no plans

    title, operation = titled(logged, branches), logged.operation
    names = [
        f"‘{one_line(branches[name].title, 24)}’" for name in logged.branches if name in branches
    ]
    title_names_session = title != logged.heading
    parts = [
        _reversal_label(logged) + title,
        "" if title_names_session else some(names, 2),
        some(changed_paths(operation.steps), 3),
    ]
    return f"{logged.number:>3} {age(now - operation.time):>4}  {' · '.join(filter(None, parts))}"


def _reversal_label(logged: "Logged") -> str:
    """The words before a listed operation's title that say that it was reversed, if it was."""
    if logged.partly:
        return "(partly taken back) "
    return "(taken back) " if logged.reversed else ""


def deletion_lines(deletion: "Deletion") -> list[str]:
    """The lines that say what deleting a session takes and keeps, before the person confirms."""
    lines = (
        ["Deleting it for good also removes its copy in the archive."] if deletion.archived else []
    )
    if deletion.unknown:
        lines.append(
            f"The files that exist only in its worktree cannot be listed. {deletion.unknown}"
        )
    elif deletion.unadopted:
        lines.append("Deleting it for good removes its worktree, with these files never adopted:")
        lines += [f"  {path}" for path in deletion.unadopted]
    elif deletion.worktree:
        lines.append("Deleting it for good removes its worktree, which has nothing left to adopt.")
    if deletion.abandoned_branches:
        lines.append(
            f"Also deletes {count(deletion.abandoned_branches, 'abandoned fork')} inside it."
        )
    if deletion.forks:
        lines.append(
            f"Keeps {count(len(deletion.forks), 'fork')}: each holds a copy of the turns it shares."
        )
    return lines + files_kept(deletion) + [f"Deletes {from_home(p)}" for p in deletion.paths]


def deletion_choice(deletion: "Deletion") -> str:
    """The answer that confirms deleting a session. It warns if unadopted work goes too."""
    lost = ", and lose the work that was never adopted" if deletion.loses_work else ""
    return f"Delete it for good{lost}"


def files_kept(deletion: "Deletion") -> list[str]:
    """A line for each file that stays when a session is deleted or archived, with the reason."""
    return [
        f"Keeps {from_home(path)}, which another session needs or the archive cannot take."
        for path in deletion.kept
    ]
