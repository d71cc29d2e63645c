"""The commits of a git branch, each of which can be reviewed alone."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from turnback.engine.files.versions.writer import Writer, turns_first
from turnback.engine.review.commit_writers import FileHistories
from turnback.engine.review.review import Review
from turnback.engine.review.since_commit import Uncommitted, as_files, changes_between, file_on_disk
from turnback.storage.errors import Refusal
from turnback.storage.git.checkout import checked_out, with_filters
from turnback.storage.git.commit_range import WholeCommit, commits_after
from turnback.storage.git.commits import ForkPoint, fork_point, unpushed
from turnback.storage.git.entries import contents_of, object_of
from turnback.storage.git.state import SUBMODULE
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State
from turnback.storage.text.moves import with_moves_joined
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.workspace.review_notes import Notes, Seen

_LONGEST_CALL = 600  # seconds


class KeptCount(NamedTuple):
    """How many of a commit's hunks are kept. With none kept, they may not have been counted."""

    kept: int = 0
    hunks: int = 0

    @property
    def is_complete(self) -> bool:
        """Whether the commit has hunks and all of them are kept, so that it counts as read."""
        return 0 < self.kept == self.hunks

    @classmethod
    def of(cls, review: Review) -> "KeptCount":
        """Counts the kept hunks, and all hunks, in the review of one commit."""
        states = [state for file in review.files.values() for state in file.states.values()]
        return cls(states.count("kept"), len(states))


class _Counted(NamedTuple):
    """A commit's count of kept hunks, which holds for as long as its marks stay the same."""

    marks: list[Seen]
    hunks: KeptCount


class GitBranch:
    """The commits from a fork point to the HEAD that a review saw.

    The methods that are not async may run git, so call them in a thread.
    """

    def __init__(self, review: Review, start: ForkPoint) -> None:
        """Lists the commits and which are pushed. Their diffs and writers are read on demand."""
        self.start, self.head, self.name = start, review.head, review.git_branch
        self.root = review.workspace.root
        self.commits = commits_after(self.root, start.commit, self.head) if self.head else []
        self.by_name = {commit.name: commit for commit in self.commits}
        self.pushed = self._pushed_now()
        self.authors: dict[str, list[Writer]] = {}  # of the commits asked about so far
        self.store = Scratch(review.workspace.data)
        self._catalog, self._workspace, self._as_of = review.catalog, review.workspace, review.as_of
        self._histories = FileHistories(review.catalog, review.workspace)
        self._reviews: dict[str, Review] = {}
        self._counted: dict[str, _Counted] = {}
        self._has_blind_spot: bool | None = None

    def review_of(self, name: str, notes: Notes) -> Review:
        """Returns the review of what one commit changed, with the marks of these notes."""
        known = self._reviews.get(name) or self._new_review(self.by_name[name])
        review = replace(known, notes=notes, files={}, as_of=self._as_of)
        review.read_files()
        self._reviews[name] = review
        return review

    def progress(self, notes: Notes) -> dict[str, KeptCount]:
        """Counts how many hunks of each commit are kept, for the list of commits."""
        return {name: self._progress_of(name, notes) for name in self.by_name}

    def _progress_of(self, name: str, notes: Notes) -> KeptCount:
        """Counts the kept hunks of one commit.

        The commit is read only if its files have marks, and again only if those have changed.
        """
        stop_if_abandoned()
        paths = self.by_name[name].changes.keys()
        # A trail lists a marked file's other paths, and the commit may know it by one of those.
        moved = {path for path, trail in notes.trails.items() if paths & set(trail.names)}
        marks = [mark for mark in notes.seen if mark.path in paths or mark.path in moved]
        if not marks:
            return KeptCount()
        counted = self._counted.get(name)
        if counted is None or counted.marks != marks:
            counted = _Counted(marks, KeptCount.of(self.review_of(name, notes)))
            self._counted[name] = counted
        return counted.hunks

    async def authors_of(self, name: str) -> list[Writer]:
        """Lists who wrote a commit's lines: the turns oldest first, then whoever is no session."""
        if name not in self.authors:
            review = self._reviews.get(name) or await reading(self.review_of, name, Notes())
            review.has_blind_spot = self._has_blind_spot
            await review.find_writers()
            self._has_blind_spot = review.has_blind_spot
            writers = (writer for path in review.files for writer in review.writers_of_file(path))
            self.authors[name] = turns_first(dict.fromkeys(writers))
        return self.authors[name]

    async def sessions_of(self, names: Iterable[str]) -> list[str]:
        """Returns the ids of the sessions that wrote lines of these commits, each once."""
        writers = [writer for name in names for writer in await self.authors_of(name)]
        return list(dict.fromkeys(writer.id for writer in writers if writer.id))

    def catch_up(self, review: Review) -> None:
        """Refreshes what can change while HEAD stays: what is pushed, and who wrote lately.

        `review` is a later one of the same HEAD. The writers of a recent commit are forgotten if
        some of its lines were no session's, so that they are found again.
        """
        self.pushed = self._pushed_now()
        if review.as_of == self._as_of:
            return
        self._as_of, self._histories = review.as_of, FileHistories(self._catalog, self._workspace)
        for name, writers in list(self.authors.items()):
            # Lines that seemed to be nobody's may be those of a call that had not ended.
            is_recent = self.by_name[name].time > time.time() - _LONGEST_CALL
            if is_recent and not all(writer.id for writer in writers):
                del self.authors[name], self._reviews[name]

    def path_at_head(self, name: str, path: str) -> str:
        """Returns the path in HEAD of a file of the commit `name`, after later commits' moves."""
        for commit in self.commits[self.commits.index(self.by_name[name]) + 1 :]:
            path = next((new for new, old in commit.moved_from.items() if old == path), path)
        return path

    def files_of(
        self, sides: Sequence[Mapping[str, str]], moved: Mapping[str, str]
    ) -> list[dict[str, State]]:
        """Reads committed files from git, in a form that can be compared with the disk.

        Each of `sides`, such as a commit's old or new side, has git's entry (mode and object name)
        by path, and gives one result. A file gets the line ends and mode that it has on disk, where
        git sees no change in those. `moved` says where on disk to look for a path that has moved.
        """
        file_sides = [_only_files(side) for side in sides]
        names = sorted({object_of(entry) for side in file_sides for entry in side.values()})
        stored = dict(zip(names, contents_of(self.root, names), strict=True))
        paths = {path for side in file_sides for path in side}
        on_disk = {p: file_on_disk(self._workspace, self.store, moved.get(p, p)) for p in paths}
        files = []
        for side in file_sides:
            contents = {path: stored[object_of(entry)] for path, entry in side.items()}
            filtered = {path: side[path] for path in side.keys() & self._filtered_paths}
            contents |= checked_out(self.root, filtered)
            files.append(as_files(self.root, self.store, side, contents, on_disk))
        return files

    @cached_property
    def _filtered_paths(self) -> Collection[str]:
        """The changed paths that have a git filter, such as LFS, and so need a real checkout."""
        return with_filters(self.root, {path for one in self.commits for path in one.changes})

    def _pushed_now(self) -> set[str]:
        """Asks git which of the commits are pushed. Those are never rewritten."""
        if not self.commits:
            return set()
        return self.by_name.keys() - unpushed(self.root, self.start.commit, self.head)

    def _new_review(self, commit: WholeCommit) -> Review:
        """Makes the review of one commit against its parent, with no files or marks read yet."""
        old = {path: sides.old for path, sides in commit.changes.items()}
        new = {path: sides.new for path, sides in commit.changes.items()}
        moved = {source: target for target, source in commit.moved_from.items()}
        before, after = self.files_of([old, new], moved)
        changes = changes_between(before, after, sorted(old))
        sources = {path: source for path, source in commit.moved_from.items() if path in after}
        found = Uncommitted(commit.parent, with_moves_joined(changes, sources), sources)
        return Review(
            self._catalog,
            self._workspace,
            self.store,
            found,
            Notes(),
            git_branch=self.name,
            head=self.head,
            commit=commit,
            histories=self._histories,
        )


def read_git_branch(review: Review, earlier: GitBranch | None = None) -> GitBranch:
    """Reads the commits of the git branch that a review is on, and refuses if it has none.

    `earlier` is refreshed and returned instead if HEAD and the branch are still the same.
    """
    if earlier and (earlier.head, earlier.name) == (review.head, review.git_branch):
        earlier.catch_up(review)
        return earlier
    if start := fork_point(review.workspace.root) if review.head else None:
        return GitBranch(review, start)
    raise Refusal("This git branch has no commits beyond the default branch or its upstream.")


def _only_files(entries: Mapping[str, str]) -> dict[str, str]:
    """Keeps those of git's entries, by path, that have content to read: files and links.

    Submodules are left out, and so are the empty entries that stand for missing files.
    """
    return {p: entry for p, entry in entries.items() if entry and not entry.startswith(SUBMODULE)}
