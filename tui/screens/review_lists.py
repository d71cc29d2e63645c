"""The lists beside a review's diff.

On a wide screen they stand in a column. On a narrow one they share three rows above the diff, and
the one with the focus grows. Any list with the class `pane` in this container is laid out so.
"""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container

from turnback.engine.review.review import Review
from turnback.engine.review.threads import Thread
from turnback.storage.strings import count
from turnback.tui.drawing.review import file_row
from turnback.tui.drawing.threads import list_title, thread_row
from turnback.tui.screens.review_place import Place, hunks_in_view
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, Rows

# What the footer says while the list of comments has the focus.
THREAD_LABELS = dict.fromkeys(("keep", "pick_lines", "commit", "split"), "") | {
    "its_turn": "read",
    "comment": "write",
    "resolve": "resolve/reopen",
    "reject": "delete",
    "other_list": "diff",
}


class ReviewLists(Container):
    def __init__(self, files: Lines, commits: Rows) -> None:
        super().__init__(id="side")
        self.files, self._commits = files, commits
        self.paths: list[str] = []  # of the rows of `files`
        self.comments = Lines(id="comments", classes="pane")

    def compose(self) -> ComposeResult:
        yield self._commits
        yield self.files
        yield self.comments

    def show_files(self, review: Review, place: Place, threads: Sequence[Thread]) -> None:
        """Lists the files in view. The cursor goes to the place's file, or to the next one."""
        files = [file for file in review.files.values() if hunks_in_view(review, file, place)]
        self.paths = [file.path for file in files]
        commented, palette = (
            {t.path for t in threads if t.state != "resolved"},
            palette_of(self.app),
        )
        at = next((at for at, path in enumerate(self.paths) if path >= place.path), len(files))
        self.files.show(lambda w: [file_row(f, f.path in commented, w, palette) for f in files], at)
        self.files.reveal_cursor()
        self.files.border_title = count(len(files), "file")

    def show_comments(self, review: Review, threads: Sequence[Thread]) -> None:
        """Lists the threads of comments, or hides their list if there are none."""
        branches, palette = review.catalog.branches, palette_of(self.app)
        self.comments.show(lambda w: [thread_row(t, branches, w, palette) for t in threads])
        self.comments.border_title = list_title(threads)
        self.comments.display = bool(threads)
