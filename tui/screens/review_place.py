"""Where the person is in a review, and which of its hunks they have chosen to see."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.trials.check import Checked
from turnback.storage.text.diff import CONTEXT, Diff
from turnback.storage.text.picked_lines import Line, lines_of

WHOLE_FILE = sys.maxsize
CONTEXTS = (CONTEXT, 10, 30, WHOLE_FILE)  # unchanged lines around a hunk

UNCOMMITTED, AS_ONE = "uncommitted", "all as one"


@dataclass
class Place:
    """Where the person was, for coming back."""

    path: str = ""
    row: int = 0
    since: str = ""  # where the git branch starts, while its commits are listed
    reading: str = UNCOMMITTED  # or AS_ONE, or one of those commits
    only: str = ""  # a session's id, or "unread"
    message: str = ""  # of a commit that was refused
    context: int = CONTEXT
    ignores_white_space: bool = False
    messages: dict[Hashable, str] = field(default_factory=dict)  # written for commits of a series
    verdicts: dict[str, Checked] = field(default_factory=dict)  # of the last check, by commit


class Pointed(NamedTuple):
    """What the cursor is on."""

    file: ReviewedFile
    hunks: list[str]
    lines: frozenset[Line] = frozenset()  # changed ones that are selected, if any are
    span: frozenset[Line] = frozenset()  # all under the cursor or the selection
    thread: str = ""  # the id of the one whose row the cursor is on

    @property
    def rest_of_kept_hunk(self) -> frozenset[Line]:
        """If lines of a hunk that is wholly kept are selected, its other lines."""
        if not self.lines or self.hunks[0] in self.file.unread:
            return frozenset()
        shown = next(hunk for hunk in self.file.shown.hunks if hunk.id == self.hunks[0])
        return frozenset(lines_of(shown.edits)) - self.lines


def hunks_in_view(review: Review, file: ReviewedFile, place: Place) -> list[str]:
    """The ids of the file's hunks that the person has not hidden. No key acts on the others."""
    names = file.unread if place.only == "unread" else list(file.hunks)
    if place.only not in ("", "unread"):
        writers = {name: review.writers_of(file.path, name) for name in names}
        names = [name for name in names if any(w.id == place.only for w in writers[name])]
    if place.ignores_white_space:
        names = [name for name in names if not file.less_white_space[name].is_all_hidden]
    return names


def diff_in_view(review: Review, file: ReviewedFile, place: Place) -> Diff:
    """A file's diff with only the hunks in view. No context reaches into a hidden hunk."""
    names, hunks = set(hunks_in_view(review, file, place)), []
    for at, hunk in enumerate(file.shown.hunks):
        if hunk.id in names:
            excerpt = file.shown.around(at, place.context) if hunk.edits else None
            visible = file.less_white_space[hunk.id] if place.ignores_white_space else hunk
            hunks.append(hunk._replace(edits=visible.edits, excerpt=excerpt))
    return file.shown._replace(hunks=hunks)


def hidden_lines(file: ReviewedFile, names: Iterable[str], place: Place) -> int:
    """How many lines of these hunks look unchanged, although their white space changed."""
    if not place.ignores_white_space:
        return 0
    return sum(file.less_white_space[name].hidden for name in names)


def prepare_view(review: Review, place: Place) -> None:
    """Works out the hidden white space of all files ahead, which is slow. Call it in a thread."""
    for file in review.files.values():
        hidden_lines(file, file.hunks, place)
