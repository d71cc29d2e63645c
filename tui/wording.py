"""Words and symbols that the app and the commands share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from turnback.engine.files.versions.writer import YOU, Writer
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

STATUS: dict[str, tuple[str, str]] = {
    "done": ("●", ""),
    "running": ("▶", "running"),
    "waiting": ("◉", "waiting"),
    "max_turns": ("■", "turn limit"),
    "budget": ("■", "budget"),
    "interrupted": ("■", "interrupted"),
    "error": ("✗", "error"),
    "incomplete": ("■", "cut off"),
}
COVERAGE = {"workspace": "◆", "edits": "◇", "none": "·"}
WORKTREE = "⎇"
_AGES = ((365 * 86400, "y"), (7 * 86400, "w"), (86400, "d"), (3600, "h"), (60, "m"))


def age(seconds: float) -> str:
    return next((f"{seconds // unit:.0f}{name}" for unit, name in _AGES if seconds >= unit), "now")


def symbol_of(branch: Branch) -> str:
    return "○" if branch.abandoned and branch.status == "done" else STATUS[branch.shown_status][0]


def wish(need: "Need") -> str:
    """What a session needs, to follow its title. It is uncut, and a command keeps its lines."""
    call, status = need.call, need.branch.status
    if not need.waits:
        return "finished" if status == "done" else f"stopped: {STATUS[status][1]}"
    if call and call.arguments.questions:
        return "asks: " + " ".join(map(_with_labels, call.arguments.questions))
    if call and call.arguments.plan:
        return "wants its plan approved"
    if need.branch.waiting_for == "input needed":
        return "needs your answer"
    return f"needs permission: {_requested(call, need.branch.cwd)}" if call else "needs permission"


def whole_wish(need: "Need") -> str:
    """As `wish`, where there is room for a plan and for what each choice means."""
    if need.call and need.call.arguments.questions:
        return f"asks: {questions_text(need.call.arguments.questions)}"
    if need.call and need.call.arguments.plan:
        return f"{wish(need)}:\n{need.call.arguments.plan}"
    return wish(need)


def questions_text(questions: "Iterable[Question]") -> str:
    """Each question, with its numbered choices on the lines below."""
    lines = []
    for question in questions:
        lines.append(question.question + (" (one or more)" if question.multi_select else ""))
        for number, option in enumerate(question.options, 1):
            meaning = f": {option.description}" if option.description else ""
            lines.append(f"  {number}. {option.label}{meaning}")
    return "\n".join(lines)


def _with_labels(question: "Question") -> str:
    labels = " / ".join(option.label for option in question.options)
    return f"{question.question} ({labels})" if labels else question.question


def _requested(call: "ToolCall", cwd: str) -> str:
    if call.arguments.command:
        return call.arguments.command
    target = call.target.replace(f"{cwd}/", "") or one_line(call.input_text, 2000)
    return f"{call.name} {target}"


def lines_changed(files: Iterable[FileChange]) -> tuple[int, int]:
    changes = list(files)
    return sum(file.added for file in changes), sum(file.removed for file in changes)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def titled(work: "Plan | Logged", branches: Mapping[str, Branch]) -> str:
    """The journal names an adopted branch by its id, since it outlives a deleted session."""
    title, branch = work.heading or work.title, branches.get("".join(work.branches[:1]))
    return title.replace(branch.id[:8], f"‘{one_line(branch.title, 40)}’") if branch else title


def outcome(plan: "Plan", branches: Mapping[str, Branch], most: int = 4) -> str:
    """One sentence on what a plan that has been applied did. It names at `most` so many files."""
    from turnback.storage.notices import Kind  # late: `list` has no notices

    title = sentence(titled(plan, branches))
    in_git = f" In git: {'; '.join(plan.git_rows)}." if plan.git else ""
    if not plan.changed:
        return f"{title}: {'; '.join(plan.git_rows) if plan.git else 'no file changed'}."
    if plan.traits.past_tense and not plan.uncovered:
        return f"{title.replace(sentence(plan.kind), sentence(plan.traits.past_tense), 1)}."
    words = {"delete": "deleted", "create": "added", "change": "updated"}
    if plan.traits.takes_work_out:
        words |= {"create": "restored", "change": "restored"}
    changed, done = set(plan.changed), dict[str, list[str]]()
    for step in plan.steps:
        if step.path in changed:
            done.setdefault(words[verb(step)], []).append(step.path)
    told = "; ".join(f"{word} {some(paths, most)}" for word, paths in done.items())
    if plan.merged:
        told += f". Other edits to {'it' if len(changed) == 1 else some(list(plan.merged))} stay"
    gaps = {notice.kind for notice in plan.notices if notice.kind.weight == "uncovered"}
    is_unknown = gaps <= {Kind.BEYOND_CHECKPOINTS, Kind.PARTLY_TOLD}  # so perhaps nothing is left
    extent = "" if not gaps else ", as far as it was recorded" if is_unknown else ", only partly"
    return f"{title}{extent}: {told}.{in_git}"


def what_redo_does(plan: "Plan") -> str:
    """The end of the hint, shown after a plan is applied, that says how to reverse the plan."""
    return "brings it back" if plan.traits.takes_work_out else "takes this back"


def writers(review: "Review", path: str, hunk: str, yours: str = "", most: int = 60) -> str:
    """Who wrote a hunk. A single session comes with `most` characters of its prompt."""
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
    """For JSON. Only what turnback itself did has an `operation`."""
    fields: dict[str, object] = {"by": who.by, "id": who.id, "turn": who.turn}
    return fields | {"operation": who.operation} if who.operation else fields


def changed_by_hooks(made: "Sequence[MadeCommit]") -> list[str]:
    paths = sorted({path for one in made for path in one.changed_by_hooks})
    return [f"A hook changed what was committed of {some(paths)}. See `git show`."] * bool(paths)


HUNK_STATES = {
    "new": "",
    "kept": "kept",
    "partly": "partly kept",
    "changed": "changed since",
}
_AUTHORS = {"agent": "", "unsure": "unsure", "git": "by git", "unknown": "you"}


def author_of(diff: "FileDiff") -> str:
    """In a word or two, for a row of Changes. Empty for the session's own work."""
    kinds = dict.fromkeys(map(_kind_of, diff.others))
    return " + ".join(kinds) or _AUTHORS[diff.author]


def _kind_of(writer: Writer) -> str:
    return "other session" if writer.id else "turnback" if writer.operation else _AUTHORS[writer.by]


def verb(step: "Write") -> str:
    return "delete" if step.after is None else "create" if step.before is None else "change"


def hooks_disabled(status: "HookStatus") -> list[str]:
    if status.installed and status.disabled_by:
        return [f"Claude will not run them, because of {status.disabled_by}."]
    return []


def commits_kept(git_branches: tuple[str, ...]) -> list[str]:
    noun = "branch" if len(git_branches) == 1 else "branches"
    return [f"Its commits are on the git {noun} {', '.join(git_branches)}."] if git_branches else []


def restored_lines(restored: "Restored") -> list[str]:
    by_hand = [f"Restart by hand: {item}" for item in restored.restart_by_hand]
    return [*(f"Came back: {item}" for item in restored.restored), *by_hand]


def operation_line(logged: "Logged", branches: Mapping[str, Branch], now: float) -> str:
    from turnback.storage.workspace.plan import changed_paths  # late: `list` needs no plans

    title, operation = titled(logged, branches), logged.operation
    state = "(partly taken back) " if logged.partly else "(taken back) " if logged.reversed else ""
    names = [
        f"‘{one_line(branches[name].title, 24)}’" for name in logged.branches if name in branches
    ]
    is_named = title != (logged.heading or logged.title)
    parts = [
        state + title,
        "" if is_named else some(names, 2),
        some(changed_paths(operation.steps), 3),
    ]
    return f"{logged.number:>3} {age(now - operation.time):>4}  {' · '.join(filter(None, parts))}"


def deletion_lines(deletion: "Deletion") -> list[str]:
    lines = ["Deleting it for good takes its copy in the archive too."] if deletion.archived else []
    if deletion.unknown:
        lines.append(f"What only its worktree holds cannot be listed. {deletion.unknown}")
    elif deletion.unadopted:
        lines.append("Deleting it for good takes its worktree, and these files never adopted:")
        lines += [f"  {path}" for path in deletion.unadopted]
    elif deletion.worktree:
        lines.append("Deleting it for good takes its worktree, where no file waits to be adopted.")
    if deletion.abandoned_branches:
        lines.append(f"The paths abandoned inside it ({deletion.abandoned_branches}) go too.")
    if deletion.forks:
        lines.append(
            f"Keeps {count(len(deletion.forks), 'fork')}: each holds a copy of the turns it shares."
        )
    return lines + files_kept(deletion) + [f"Deletes {from_home(p)}" for p in deletion.paths]


def deletion_choice(deletion: "Deletion") -> str:
    lost = ", and lose the work that was never adopted" if deletion.loses_work else ""
    return f"Delete it for good{lost}"


def files_kept(deletion: "Deletion") -> list[str]:
    return [
        f"Keeps {from_home(path)}, which another session needs or the archive cannot take."
        for path in deletion.kept
    ]
