"""The rows and headings of a review."""

import os
from collections.abc import Sequence

from rich.text import Text

from turnback.engine.files.versions.writer import YOU
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.threads import Thread
from turnback.storage.strings import one_line
from turnback.storage.text.diff import Diff
from turnback.storage.text.picked_lines import lines_of
from turnback.tui import wording
from turnback.tui.drawing.diffs import Label
from turnback.tui.drawing.lines import change_counts, path_or_move, plain, spread
from turnback.tui.drawing.threads import notes_of
from turnback.tui.themes import Palette

_WIDEST = 400  # characters of a prompt; the heading cuts it to the screen
_ROOM_FOR_COUNTS = 30  # columns; in a narrower list the path has them all
_BOXES = {"new": "○", "kept": "✓", "partly": "◐", "changed": "~"}


def heading(review: Review, only: str, remarks: Sequence[str]) -> Text:
    """The screen's top line. `only` is the filter: a session's id, or a word."""
    branches = review.catalog.branches
    parts = ["Review", os.path.basename(review.workspace.root), _extent(review)]
    if remarks:  # they need the room more
        parts = [review.commit.name[:7]] if review.commit else []
    if only:
        name = f"“{one_line(branches[only].title, 24)}”" if only in branches else only
        parts.append(f"only {name}")
    if states := [state for file in review.files.values() for state in file.states.values()]:
        parts.append(f"{states.count('kept')} of {len(states)} kept")
    return plain(" · ".join([*parts, *remarks]), "bold")


def _extent(review: Review) -> str:
    if review.commit:
        return f"{review.commit.name[:7]} {one_line(review.commit.subject, 36)}"
    if review.has_commits:
        return f"since {review.base[:7]}"
    return "since HEAD" if review.base else "since the start"


def file_row(file: ReviewedFile, has_comment: bool, width: int, palette: Palette) -> Text:
    states = set(file.states.values())
    box, ink = (" ", palette.muted) if states == {"new"} else ("◐", palette.primary)
    if states == {"kept"}:
        box, ink = "✓", palette.good
    right = change_counts(*file.whole.counts, palette)
    if "changed" in states:
        box, ink, right = "~", palette.warning, Text(" changed since", palette.warning)
    if width < _ROOM_FOR_COUNTS:
        right = Text()
    right = Text.assemble(right, (" ✎ " if has_comment else " ", palette.primary))
    room = width - right.cell_len - 3
    path = plain(path_or_move(file.path, file.moved_from, room))
    path = path if len(path) <= room else Text.assemble("…", path[len(path) - room + 1 :])
    return spread(Text.assemble((f" {box} ", ink), path), right, width)


def labels_of(
    review: Review, file: ReviewedFile, diff: Diff, threads: Sequence[Thread]
) -> dict[str, Label]:
    """A comment stands under its last line, and one on the file under the first heading."""
    labels = {}
    for at, hunk in enumerate(diff.hunks):
        state = file.states[hunk.id]
        shown = range(*diff.around(at)[2:]) if hunk.edits else range(0)
        notes = notes_of(threads, file.path, shown, is_first_hunk=not at)
        name = wording.writers(review, file.path, hunk.id, most=_WIDEST) or "…"
        remark = "" if state == "kept" else wording.HUNK_STATES[state]
        signs = {at: "✓ " for side, at in file.kept_in_part(hunk.id) if side}
        found = review.writers_of(file.path, hunk.id)
        if YOU in found and len(found) > 1:
            added = (line for line in lines_of(hunk.edits) if line[0])
            writers = review.writers[file.path].lines
            signs |= {at: "+•" for side, at in added if writers.get((side, at), YOU) == YOU}
            name = wording.writers(review, file.path, hunk.id, yours=" (lines with •)")
        labels[hunk.id] = Label(_BOXES[state], remark, name=name, notes=notes, signs=signs)
    return labels
