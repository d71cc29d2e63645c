"""The rows of a git branch's commits, and of the preview of a fold."""

from collections.abc import Sequence
from os.path import basename
from typing import NamedTuple

from rich.text import Text

from turnback.engine.files.versions.writer import Writer
from turnback.engine.review.folding import Folding, Placement
from turnback.engine.review.git_branch import KeptCount
from turnback.engine.review.review import Review
from turnback.engine.trials.check import Checked
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.strings import one_line
from turnback.tui.drawing import fold_wording
from turnback.tui.drawing.lines import change_counts, plain, spread
from turnback.tui.themes import Palette

_ROOM_FOR_SESSIONS = 36  # columns that a row needs to name them


class CommitRow(NamedTuple):
    """What the review's list of commits shows of one commit."""

    commit: WholeCommit
    progress: KeptCount
    authors: Sequence[Writer]
    has_threads: bool
    is_pushed: bool
    checked: Checked | None


def commit_row(row: CommitRow, width: int, palette: Palette) -> Text:
    """Draw a commit in the review's list: how much is kept, its subject, sessions and marks."""
    kept, hunks = row.progress
    name = (f"{row.commit.name[:7]} ", palette.muted)
    left = Text.assemble(_box(row.progress, palette), name, plain(row.commit.subject))
    sessions = sessions_of(row.authors, width // 4) if width >= _ROOM_FOR_SESSIONS else ""
    right = Text.assemble(
        plain(f" {sessions}" if sessions else "", palette.muted),
        (f" {kept}/{hunks}" if 0 < kept < hunks else "", palette.primary),
        (" ✎" if row.has_threads else "", palette.primary),
        (" ↑" if row.is_pushed else "", palette.warning),
        _verdict(row.checked, palette),
        " ",
    )
    return spread(left, right, width)


def uncommitted_row(review: Review, width: int, palette: Palette) -> Text:
    """Draw the row that stands for the uncommitted changes, in the review's list of commits."""
    counts = [file.whole.counts for file in review.files.values()]
    added, removed = sum(a for a, _ in counts), sum(r for _, r in counts)
    right = change_counts(added, removed, palette) if counts else Text(" nothing", palette.faint)
    left = Text.assemble(_box(KeptCount.of(review), palette), "uncommitted")
    return spread(left, Text.assemble(right, " "), width)


def sessions_of(authors: Sequence[Writer], room: int) -> str:
    """Name a commit's authors briefly: the first session's title and how many more, as "Fix+2".

    If no session wrote any of it, this names whoever did.
    """
    titles = list({w.id: w.owned.branch.title for w in authors if w.owned}.values())
    if not titles:
        return one_line(authors[0].name, room) if authors else ""
    others = f"+{len(titles) - 1}" if len(titles) > 1 else ""
    return one_line(titles[0], room - len(others)) + others


def placement_row(folding: Folding, one: Placement, width: int, palette: Palette) -> Text:
    """Draw a hunk in the preview of a fold: where it is, which commit it goes into, and why."""
    place = plain(basename(fold_wording.place_of(folding, one)))
    commit = folding.branch.by_name.get(one.to.commit)
    target = plain(f"→ {commit.name[:7]} {commit.subject}") if commit else Text("stays uncommitted")
    target.stylize("" if commit else palette.warning)
    columns = [spread(place, Text(" "), width // 5), spread(target, Text(" "), width // 3)]
    return spread(Text.assemble(" ", *columns, plain(one.to.why, palette.muted)), Text(), width)


def _box(progress: KeptCount, palette: Palette) -> Text:
    """Draw the mark of a commit whose hunks are all kept, or partly. It is blank if none is."""
    if not progress.kept:
        return Text("   ")
    return Text(" ✓ ", palette.good) if progress.is_complete else Text(" ◐ ", palette.primary)


def _verdict(checked: Checked | None, palette: Palette) -> Text:
    """Draw whether a commit passed its check, or nothing if it was not checked."""
    if not checked:
        return Text()
    return Text(" pass", palette.good) if checked.passed else Text(" FAIL", palette.bad)
