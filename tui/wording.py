"""Words and symbols that the app and the commands share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from turnback.storage.text import count, some
from turnback.storage.transcripts.model import Branch, FileChange, Status

if TYPE_CHECKING:
    from turnback.engine.compare import Figures
    from turnback.engine.handoff import Restored
    from turnback.engine.hooks import HookStatus
    from turnback.engine.manage import Deletion
    from turnback.storage.workspace.journal import Step
    from turnback.storage.workspace.plan import Plan

STATUS: dict[Status, tuple[str, str]] = {
    "done": ("●", ""),
    "running": ("▶", "running"),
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
    return "○" if branch.abandoned and branch.status == "done" else STATUS[branch.status][0]


def lines_changed(files: Iterable[FileChange]) -> tuple[int, int]:
    changes = list(files)
    return sum(file.added for file in changes), sum(file.removed for file in changes)


def outcome(plan: "Plan") -> str:
    """One sentence on what a plan that has been applied did."""
    title = plan.title[0].upper() + plan.title[1:]
    if not plan.changed:
        return f"{title}: no file changed."
    words = {"delete": "deleted", "create": "added", "change": "updated"}
    if plan.kind in ("undo", "rewind"):
        words |= {"create": "restored", "change": "restored"}
    changed, done = set(plan.changed), dict[str, list[str]]()
    for step in plan.steps:
        if step.path in changed:
            done.setdefault(words[verb(step)], []).append(step.path)
    told = "; ".join(f"{word} {some(paths)}" for word, paths in done.items())
    return f"{title}{', only partly' * bool(plan.uncovered)}: {told}."


def verb(step: "Step") -> str:
    return "delete" if step.after is None else "create" if step.before is None else "change"


def hooks_disabled(status: "HookStatus") -> list[str]:
    if status.installed and status.disabled_by:
        return [f"Claude will not run them, because of {status.disabled_by}."]
    return []


def restored_lines(restored: "Restored") -> list[str]:
    by_hand = [f"Restart by hand: {item}" for item in restored.restart_by_hand]
    return [*(f"Came back: {item}" for item in restored.restored), *by_hand]


def figure_rows(a: "Figures", b: "Figures") -> list[tuple[str, str, str]]:
    def column(figures: "Figures") -> list[str]:
        def known(value: float | None, form: str) -> str:
            return "unknown" if value is None else form.format(value)

        return [
            f"{figures.turns:,}",
            f"{figures.tool_calls:,}",
            f"{figures.failures:,}",
            known(figures.seconds, "{:,.1f} s"),
            known(figures.tokens_in, "{:,}"),
            known(figures.tokens_out, "{:,}"),
            f"+{figures.added:,} -{figures.removed:,}",
            known(figures.cost_usd, "${:,.4f}"),
        ]

    names = [
        "turns",
        "tool calls",
        "failed calls",
        "time",
        "tokens in",
        "tokens out",
        "lines",
        "cost",
    ]
    return list(zip(names, column(a), column(b), strict=True))


def deletion_lines(deletion: "Deletion") -> list[str]:
    lines = [f"Deletes {path}" for path in deletion.paths]
    lines += ["Deletes its copy in the archive."] * deletion.archived
    if deletion.abandoned_branches:
        lines.append(f"The paths abandoned inside it ({deletion.abandoned_branches}) go too.")
    if deletion.forks:
        lines.append(
            f"Keeps {count(len(deletion.forks), 'fork')}: each holds a copy of the turns it shares."
        )
    return lines
