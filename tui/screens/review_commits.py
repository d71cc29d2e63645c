"""A review's list of this git branch's commits. Its cursor says what the review shows."""

from collections.abc import Sequence

from rich.text import Text
from textual.content import Content

from turnback.engine.review.comment_commits import commit_now
from turnback.engine.review.git_branch import GitBranch, KeptCount, read_git_branch
from turnback.engine.review.review import Review, read_review
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.strings import harmless, one_line
from turnback.storage.threads import reading
from turnback.storage.workspace.review_notes import Comment, read_notes
from turnback.tui import keys
from turnback.tui.drawing.commits import CommitRow, commit_row, uncommitted_row
from turnback.tui.screens.review_place import AS_ONE, UNCOMMITTED, Place
from turnback.tui.widgets.rows import Rows, run_later

_NEED_WORK = ("commit", "split", "fold")
_NEED_THE_LIST = ("reword", "drop", "older_commit", "newer_commit")


class CommitList(Rows):
    def __init__(self, uncommitted: Review, place: Place) -> None:
        super().__init__(id="commits", classes="pane")
        self.display = False
        self.uncommitted, self._place = uncommitted, place
        self.branch: GitBranch | None = None  # while the list is shown
        self._rows: list[str] = []  # each as `Place.reading` names it
        self._drawn: tuple[list[str], str] | None = None  # the rows, and the one that was chosen
        self._notes = uncommitted.notes
        self._progress: dict[str, KeptCount] = {}
        self._commented: dict[str, str] = {}  # the commit of each open thread, by its id

    @property
    def at_cursor(self) -> str:
        return self._rows[self.cursor] if self._rows else UNCOMMITTED

    def why_not(self, name: str) -> str:
        """Why one of the review's keys for commits cannot act now. Empty if it can."""
        if name in _NEED_THE_LIST and not self.branch:
            return f"{keys.first_of('review_base')} lists this git branch's commits."
        if name in ("reword", "drop") and self._place.reading in (UNCOMMITTED, AS_ONE):
            return "Move to a commit in the list of commits first."
        needs_work = name in _NEED_WORK or (name == "check_kept" and not self.branch)
        return "Nothing is uncommitted." if needs_work and not self.uncommitted.files else ""

    def labels(self) -> dict[str, str]:
        """The footer's labels for the row being read, while the commits are listed."""
        if not self.branch:
            return {}
        labels = dict.fromkeys(("split", "pick_lines", "other_list"), "") | {"older_commit": "next"}
        if self._place.reading == UNCOMMITTED:
            return labels | {"fold": "fold"}
        if self._place.reading == AS_ONE:
            return labels | {"check_kept": "check all"}
        return labels | {"commit": "", "reword": "reword", "drop": "drop"}

    async def open(self) -> str:
        """Reads the git branch, and returns the row to start on: uncommitted, else the newest."""
        branch = self.branch = await reading(read_git_branch, self.uncommitted)
        self._place.since, self._commented = branch.start.commit, {}
        return UNCOMMITTED if self.uncommitted.files else branch.head

    def close(self) -> None:
        self.branch, self._place.since, self._place.reading = None, "", UNCOMMITTED

    async def read_again(self, shown: Review) -> Review:
        """The review of the chosen row, after a new look at the disk and at git."""
        was = self.uncommitted
        self.uncommitted = await read_review(was.catalog, was.workspace, "", was)
        if self._place.since:
            await self._follow_git()
        if self._place.reading == UNCOMMITTED:
            return self.uncommitted
        return await self.read_chosen(shown)

    async def read_chosen(self, shown: Review) -> Review:
        """The review of the chosen row. It takes over what `shown` knows of the same lines."""
        place, was = self._place, self.uncommitted
        if not self.branch or place.reading == UNCOMMITTED:
            self.uncommitted = await read_review(was.catalog, was.workspace, "", was)
            return self.uncommitted
        if place.reading == AS_ONE:
            earlier = None if shown.commit else shown
            return await read_review(was.catalog, was.workspace, place.since, earlier)
        notes = await reading(read_notes, was.workspace)
        return await reading(self.branch.review_of, place.reading, notes)

    def show(self, shown: Review) -> None:
        """Draws the rows at once. How far each commit is read, and who wrote it, follow."""
        branch, self._notes = self.branch, shown.notes
        if self._place.reading == UNCOMMITTED:
            self.uncommitted = shown
        self.display = bool(branch)
        self._rows = [UNCOMMITTED, *reversed(branch.by_name), AS_ONE] if branch else []
        if not branch:
            return
        self.border_title = Content(one_line(f"Commits · {branch.name}, since {branch.start.name}"))
        # The cursor may be ahead of the review, unless the rows or the choice have changed.
        drawn, self._drawn = self._drawn, (self._rows, self._place.reading)
        cursor = None if drawn == self._drawn else self._rows.index(self._place.reading)
        self.reset(len(self._rows), cursor)
        self.reveal_cursor()
        run_later(self, self._fill_in, "commits")

    def draw(self, index: int, width: int) -> Text:
        name, branch = self._rows[index], self.branch
        if name == UNCOMMITTED:
            return uncommitted_row(self.uncommitted, width, self.palette)
        if not branch or name not in branch.by_name:
            return Text(f"   {AS_ONE}" if name == AS_ONE else "")
        row = CommitRow(
            branch.by_name[name],
            self._progress.get(name, KeptCount()),
            branch.authors.get(name, ()),
            has_threads=name in self._commented.values(),
            is_pushed=name in branch.pushed,
            checked=self._place.verdicts.get(name),
        )
        return commit_row(row, width, self.palette)

    async def _follow_git(self) -> None:
        """Reads the git branch again, following a rewritten commit. With none, the list closes."""
        old, place = self.branch, self._place
        try:
            new = self.branch = await reading(read_git_branch, self.uncommitted, old)
        except Refusal:
            self.close()
            return
        place.since = new.start.commit
        if new is not old:
            self._commented = {}
        if place.reading not in (UNCOMMITTED, AS_ONE, *new.by_name):
            place.reading = _successor(place.reading, old.commits if old else [], new.commits)

    async def _fill_in(self) -> None:
        """Finds out how far each commit is read, which have comments, and who wrote each."""
        if not (branch := self.branch):
            return
        notes, newest_first = self._notes, list(reversed(branch.by_name))
        try:
            self._progress = await reading(branch.progress, notes)
            self._commented = await reading(self._commits_of, notes.comments)
            self.redraw()
            for name in (name for name in newest_first if name not in branch.authors):
                await branch.authors_of(name)
                self.redraw()
        except (Failure, OSError) as error:
            self.notify(harmless(explain(error)), severity="warning", markup=False)

    def _commits_of(self, comments: Sequence[Comment]) -> dict[str, str]:
        """The commit that each open comment is on now, by the comment's id."""
        workspace, known = self.uncommitted.workspace, self._commented
        still_open = (comment for comment in comments if not comment.resolved)
        return {
            c.id: known[c.id] if c.id in known else commit_now(workspace, c) for c in still_open
        }


def _successor(name: str, old: Sequence[WholeCommit], new: Sequence[WholeCommit]) -> str:
    """The commit that a rewrite made of this one: by date and subject, or else by position."""
    at = next((at for at, commit in enumerate(old) if commit.name == name), None)
    if at is None:
        return UNCOMMITTED
    twins = (c for c in new if (c.authored, c.subject) == (old[at].authored, old[at].subject))
    return next(twins, new[min(at, len(new) - 1)]).name
