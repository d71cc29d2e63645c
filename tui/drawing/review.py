"""The rows and headings of a review."""

import os
from collections.abc import Sequence, Set

from rich.style import Style
from rich.text import Text

from turnback.engine.files.versions.writer import YOU
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.threads import Thread
from turnback.storage.strings import one_line
from turnback.storage.text.diff import Diff
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.picked_lines import NEW, lines_of
from turnback.tui import wording
from turnback.tui.drawing.diffs import Label
from turnback.tui.drawing.lines import change_counts, path_or_move, plain, spread
from turnback.tui.drawing.threads import notes_of
from turnback.tui.themes import Palette

_WIDEST = 400  # characters of a prompt; the heading cuts it to the screen
_ROOM_FOR_COUNTS = 30  # columns; in a narrower list the path has them all
_BOXES = {"new": "○", "kept": "✓", "partly": "◐", "changed": "~"}


def heading(review: Review, only: str, remarks: Sequence[str]) -> Text:
    """Draw the review's top line: what is under review, its filter, and how much is kept.

    `only` is the filter, which is a session's id or a word. `remarks` go at the end.
    """
    branches = review.catalog.branches
    parts = ["Review", os.path.basename(review.workspace.root), _extent(review)]
    if remarks:  # they need the room more than the project's name does
        parts = [review.commit.name[:7]] if review.commit else []
    if only:
        name = f"“{one_line(branches[only].title, 24)}”" if only in branches else only
        parts.append(f"only {name}")
    if states := [state for file in review.files.values() for state in file.states.values()]:
        parts.append(f"{states.count('kept')} of {len(states)} kept")
    return plain(" · ".join([*parts, *remarks]), "bold")


def _extent(review: Review) -> str:
    """Say what a review covers: one commit, or all the changes since some commit."""
    if review.commit:
        return f"{review.commit.name[:7]} {one_line(review.commit.subject, 36)}"
    if review.has_commits:
        return f"since {review.base[:7]}"
    return "since HEAD" if review.base else "since the start"


def file_row(file: ReviewedFile, has_comment: bool, width: int, palette: Palette) -> Text:
    """Draw a file in the review's list: how much is kept, its path, and its counts of lines."""
    states = set(file.states.values())
    if width < _ROOM_FOR_COUNTS:
        remark = Text()
    elif "changed" in states:
        remark = Text(" changed since", palette.warning)
    else:
        remark = change_counts(*file.whole.counts, palette)
    right = Text.assemble(remark, (" ✎ " if has_comment else " ", palette.primary))
    room = width - right.cell_len - 3
    path = plain(path_or_move(file.path, file.moved_from, room))
    if len(path) > room:  # its end, with the file's name, says the most
        path = Text.assemble("…", path[len(path) - room + 1 :])
    return spread(Text.assemble(_file_box(states, palette), path), right, width)


def _file_box(states: Set[str], palette: Palette) -> tuple[str, Style]:
    """The mark and colour that sum up the states of a file's hunks, such as ✓ if all are kept."""
    if "changed" in states:
        return " ~ ", palette.warning
    if states == {"kept"}:
        return " ✓ ", palette.good
    if states == {"new"}:
        return "   ", palette.muted
    return " ◐ ", palette.primary


def labels_of(
    review: Review, file: ReviewedFile, diff: Diff, threads: Sequence[Thread]
) -> dict[str, Label]:
    """Label each hunk of a file under review, by id, with its state, authors and comments.

    A comment stands under its last line, and one on the whole file under the first heading.
    """
    labels = {}
    for index, hunk in enumerate(diff.hunks):
        notes = notes_of(
            threads, file.path, _new_lines_shown(diff, index), is_first_hunk=index == 0
        )
        labels[hunk.id] = _label_of(review, file, hunk)._replace(notes=notes)
    return labels


def _new_lines_shown(diff: Diff, index: int) -> range:
    """The indexes of the lines of the new text that a hunk shows, with its context."""
    if not diff.hunks[index].edits:
        return range(0)
    with_context = diff.around(index)
    return range(with_context.new_start, with_context.new_end)


def _label_of(review: Review, file: ReviewedFile, hunk: Hunk) -> Label:
    """Label a hunk with its state and its authors, and tick the lines kept of a partly kept one.

    If both the person and others wrote the hunk, the person's lines get a dot.
    """
    state = file.states[hunk.id]
    remark = "" if state == "kept" else wording.HUNK_STATES[state]
    signs = {at: "✓ " for side, at in file.kept_in_part(hunk.id) if side == NEW}
    writers = review.writers_of(file.path, hunk.id)
    if YOU in writers and len(writers) > 1:
        signs |= dict.fromkeys(_lines_you_added(review, file, hunk), "+•")
        name = wording.writers(review, file.path, hunk.id, yours=" (lines with •)")
    else:
        name = wording.writers(review, file.path, hunk.id, most=_WIDEST) or "…"
    return Label(_BOXES[state], remark, name=name, signs=signs)


def _lines_you_added(review: Review, file: ReviewedFile, hunk: Hunk) -> list[int]:
    """The indexes of a hunk's added lines that are the person's, as no record explains them."""
    writers = review.writers[file.path].lines
    added = (at for side, at in lines_of(hunk.edits) if side == NEW)
    return [at for at in added if writers.get((NEW, at), YOU) == YOU]
