"""The lists beside a review's diff.

On a wide screen they stand in a column. On a narrow one they share three rows above the diff, and
the one with the focus grows. Any list with the class `pane` in this container is laid out so.
"""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container

from turnback.engine.review.review import Review
from turnback.storage.strings import count
from turnback.storage.workspace.review_notes import Comment
from turnback.tui.drawing.review import comment_row, file_row
from turnback.tui.screens.review_place import Place, hunks_in_view
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines


class ReviewLists(Container):
    def __init__(self, files: Lines) -> None:
        super().__init__(id="side")
        self.files = files
        self.paths: list[str] = []  # of the rows of `files`
        self.comments = Lines(id="comments", classes="pane")
        self.comments.border_title = "Comments"

    def compose(self) -> ComposeResult:
        yield self.files
        yield self.comments

    def show_files(self, review: Review, place: Place, comments: Sequence[Comment]) -> None:
        """The cursor goes to the place's file, or to the next if that one is gone."""
        files = [file for file in review.files.values() if hunks_in_view(review, file, place)]
        self.paths = [file.path for file in files]
        commented, palette = {comment.path for comment in comments}, palette_of(self.app)
        at = next((at for at, path in enumerate(self.paths) if path >= place.path), len(files))
        self.files.show(lambda w: [file_row(f, f.path in commented, w, palette) for f in files], at)
        self.files.reveal_cursor()
        self.files.border_title = count(len(files), "file")

    def show_comments(self, review: Review, comments: Sequence[Comment]) -> None:
        """With none, their list is hidden."""
        branches, palette = review.catalog.branches, palette_of(self.app)
        self.comments.show(lambda w: [comment_row(c, branches, w, palette) for c in comments])
        self.comments.display = bool(comments)
