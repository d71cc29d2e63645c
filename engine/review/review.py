"""All that is uncommitted in a workspace, with what the person has decided about it."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from turnback.engine.files.now import catch_up
from turnback.engine.files.project_history import ProjectReader
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.files.versions.reading import FileVersions, versions_of
from turnback.engine.files.versions.writer import Writer
from turnback.engine.review.commit_writers import FileHistories, until_committed
from turnback.engine.review.line_writers import Writers, work_out_writers
from turnback.engine.review.placed_marks import earlier_bases
from turnback.engine.review.read_in_steps import with_steps_joined
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.since_commit import Uncommitted, fetch_committed
from turnback.engine.review.trails import paths_now, trails_now
from turnback.engine.review.uncommitted import ran_unrecorded_commands, uncommitted
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.git.repository import git_folder, read_head
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change
from turnback.storage.text.picked_lines import Line
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace import review_notes
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Notes, Seen, read_notes

_NewMarks = Callable[[ReviewedFile, str], list[Seen]]  # makes the marks for the hunk with that id


@dataclass
class Review:
    """The changed files of a workspace, or of one commit, with their marks and writers."""

    catalog: Catalog
    workspace: Workspace
    store: Scratch
    found: Uncommitted
    notes: Notes
    files: dict[str, ReviewedFile] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)  # today's paths, by those in the notes
    as_of: float = 0  # when a session last wrote to its transcript
    git_branch: str = ""
    writers: dict[str, Writers] = field(default_factory=dict)  # of the files asked about so far
    # Whether a turn ran commands unrecorded. None until a line turns up that no session wrote.
    has_blind_spot: bool | None = None
    head: str = ""
    commit: WholeCommit | None = None  # if the review is of one commit, and not of the disk
    histories: FileHistories | None = None  # shared by the reviews of a git branch's commits

    @cached_property
    def _reader(self) -> ProjectReader:
        """The reader of the project's turns, shared by all files so that each is read once."""
        return ProjectReader(self.catalog)

    @property
    def has_commits(self) -> bool:
        """Whether some of what the review shows is committed, as with `review --since`."""
        return self.base != self.head

    @property
    def base(self) -> str:
        """The commit that the files are compared with. Empty if there is none."""
        return self.found.base

    @property
    def home(self) -> Branch | None:
        """The session that stands for the project where no writer does, as for a check.

        It is the latest one, preferring those that run in the workspace's top folder.
        """
        branches, root = branches_in(self.catalog, self.workspace), self.workspace.root
        return max(branches, key=lambda b: (b.cwd == root, b.updated), default=None)

    def sessions_for(self, writers: Iterable[Writer]) -> tuple[str, ...]:
        """Returns the sessions to journal an operation on these writers' lines under.

        It can be reversed from each of them. If no writer is a session, the project's latest is
        used.
        """
        if sessions := tuple(dict.fromkeys(writer.id for writer in writers if writer.id)):
            return sessions
        return (home.id,) if (home := self.home) else ()

    async def find_writers(self, paths: Iterable[str] | None = None) -> None:
        """Works out who wrote the changes of these files, or of all, and stores it in `writers`.

        At the first change that no session made, it also finds out if a turn ran commands
        unrecorded, since the change may then be theirs and not yours.
        """
        for path in list(self.files if paths is None else paths):
            if path in self.writers:
                continue
            history = await self._history_of(self.files[path])
            found = await reading(work_out_writers, self.files[path], history, self.base)
            if self.has_blind_spot is None and not _is_all_by_sessions(self.files[path], found):
                self.has_blind_spot = await ran_unrecorded_commands(
                    self.catalog, self.workspace, self.base
                )
            self.writers[path] = found

    async def _history_of(self, file: ReviewedFile) -> FileVersions:
        """Reads a file's versions, up to the one under review: the disk's, or a commit's."""
        name = await reading(self._name_on_disk, file.path)
        if self.commit and self.histories:
            whole = await self.histories.of(name, file.moved_from)
            return await reading(until_committed, whole, file, self.commit.time)
        return await versions_of(self.catalog, self.workspace, name, self._reader, file.moved_from)

    def _name_on_disk(self, path: str) -> str:
        """Returns a path as the disk spells it, which is how turns know the file.

        On a disk that ignores case, git may still have an older spelling.
        """
        return self.workspace.respell(path) if self.files[path].change.after else path

    def writers_of(self, path: str, hunk: str) -> list[Writer]:
        """Lists who made a hunk. The list is empty until `find_writers` has run for its file."""
        return self.writers[path].of(self.files[path].hunks[hunk]) if path in self.writers else []

    def writers_of_file(self, path: str) -> list[Writer]:
        """Lists who made each of a file's hunks in turn, so a writer can be there many times."""
        return [writer for hunk in self.files[path].hunks for writer in self.writers_of(path, hunk)]

    def locate(self, ids: Collection[str]) -> dict[str, set[str]]:
        """Groups hunk ids, as given to a command, by their files. Refuses an id that is unknown."""
        found = {path: file.hunks.keys() & ids for path, file in self.files.items()}
        if missing := sorted(set(ids).difference(*found.values())):
            raise BadRequest(
                f"There is no hunk {missing[0]} now. `turnback review` lists the current hunks."
            )
        return {path: names for path, names in found.items() if names}

    def mark(
        self, hunks: Mapping[str, Collection[str]], kept: bool | None, only: Collection[Line] = ()
    ) -> None:
        """Stores that these hunks, given by path, are kept (True), seen (False) or new (None).

        A hunk is seen when a comment on it is sent. If `only` is not empty, just those shown lines
        are kept. Call it in a thread.
        """

        def new_marks(file: ReviewedFile, name: str) -> list[Seen]:
            return [] if kept is None else [file.mark(name, kept=kept, only=only)]

        self._replace_marks(hunks, new_marks)

    def keep_exactly(self, path: str, lines: Mapping[str, Collection[Line]]) -> None:
        """Stores that exactly these lines of each hunk of a file are kept, and no others.

        `lines` has them by hunk id, counted in the file's whole change. A hunk with an empty set,
        such as a move, is kept whole. Call it in a thread.
        """
        self._replace_marks({path: lines}, lambda file, name: [file.mark_lines(name, lines[name])])

    def _replace_marks(self, hunks: Mapping[str, Collection[str]], new_marks: _NewMarks) -> None:
        """Replaces the stored marks of these hunks with new ones, and updates `files` to match.

        Outside a repository, once everything is kept, the next review starts from this moment.
        """
        if any("" in names for names in hunks.values()):
            raise Refusal("That file is too large to review here. Commit it with git.")
        with self.changing_notes() as notes:
            marks = self._marks_by_file(notes)
            for path, names in hunks.items():
                file = self.files[path]
                marks[path] = self._with_marks_replaced(file, marks[path], names, new_marks)
                self.files[path] = self._reviewed_file(file.change, marks[path])
            notes.seen = list(chain.from_iterable(marks.values()))
            is_all_kept = not any(file.unread for file in self.files.values())
            if is_all_kept and not git_folder(self.workspace.root):
                notes.kept_until = time.time()

    def _with_marks_replaced(
        self, file: ReviewedFile, marks: list[Seen], names: Collection[str], new_marks: _NewMarks
    ) -> list[Seen]:
        """Returns one file's marks, with new ones in place of those about the named hunks.

        Where the review shows commits, marking a hunk spares the marks of earlier hunks in its
        place.
        """
        added = [mark for name in names for mark in new_marks(file, name)]
        # A mark in the place of a committed hunk may be another commit's.
        spares_others = self.has_commits and bool(added)
        staying = file.placer.without(marks, names, only_own=spares_others)
        return [self._with_base_in_git(file, mark) for mark in (*staying, *added)]

    @contextmanager
    def changing_notes(self) -> Iterator[Notes]:
        """Yields the stored marks and comments to be changed under their lock, then saves them.

        Where their files have moved to is saved with them. Call it in a thread.
        """
        with review_notes.changing_notes(self.workspace) as notes:
            yield notes
            self.moved = paths_now(self.workspace, self.store, notes, self.found)
            # A trail, a file's other paths and last content, follows the disk and no old commit.
            if not self.commit:
                notes.trails = trails_now(notes, self.found, self.moved)
        self.notes = notes

    def read_files(self) -> None:
        """Fills `files`, with the stored marks placed on their hunks. Call it in a thread."""
        self.moved = paths_now(self.workspace, self.store, self.notes, self.found)
        marks = self._marks_by_file(self.notes)
        if self.base:
            fetch_committed(self.workspace.root, self.store, self._missing_bases(marks))
        for change in self.found.changes:
            self.files[change.path] = self._reviewed_file(change, marks[change.path])

    def _reviewed_file(self, change: Change, marks: list[Seen]) -> ReviewedFile:
        """Builds one file of the review, with the stored marks placed on its hunks.

        A committed hunk also counts as kept if it joins changes that were each kept, as when a kept
        fix was folded into a kept commit.
        """
        file = ReviewedFile(self.store, change, marks, self.found.sources.get(change.path, ""))
        if not self.has_commits:
            return file
        return with_steps_joined(file, marks, shows_all=bool(self.commit))

    def store_trails(self) -> None:
        """Saves where marked and commented files have moved to, with no other change.

        Marks and comments then stay with a file once its move is committed or rejected.
        """
        with self.changing_notes():
            pass

    def _marks_by_file(self, notes: Notes) -> defaultdict[str, list[Seen]]:
        """Groups the stored marks by the paths that their files have today, oldest first."""
        marks = defaultdict[str, list[Seen]](list)
        for mark in notes.seen:
            marks[self.moved.get(mark.path, mark.path)].append(mark)
        return marks

    def _missing_bases(self, marks: Mapping[str, list[Seen]]) -> Iterator[str]:
        """Yields git's names for the earlier file versions that must be fetched to place marks.

        A mark counts lines in the version that was committed when it was set. After another commit,
        it can be carried over only by a diff from that version.
        """
        for path, before, _ in self.found.changes:
            for base, mark in earlier_bases(marks[path], before.blob if before else "").items():
                if base and not self.store.has(base):
                    yield mark.in_git or base

    def _with_base_in_git(self, file: ReviewedFile, mark: Seen) -> Seen:
        """Notes in a mark where git has the file version whose lines it counts, as COMMIT:PATH.

        After a later commit that version is fetched from there, to carry the mark over.
        """
        if not (self.base and file.base) or mark.base != file.base:
            return mark
        return replace(mark, in_git=f"{self.base}:{file.moved_from or file.path}")


async def read_review(
    catalog: Catalog, workspace: Workspace, since: str = "", earlier: Review | None = None
) -> Review:
    """Reads all that differs between HEAD, or the commit `since`, and the disk, with its marks.

    Writers are found later, on demand. Those that `earlier` found are reused where they still hold.
    """
    store = Scratch(workspace.data)
    as_of = max((branch.updated for branch in catalog.branches.values()), default=0)
    await writing(catch_up, catalog, workspace)
    head = await reading(read_head, workspace.root)
    found = await uncommitted(catalog, workspace, store, since)
    notes = await reading(read_notes, workspace)
    review = Review(catalog, workspace, store, found, notes, as_of=as_of, git_branch=head.branch)
    review.head = head.commit if since else found.base
    await reading(review.read_files)
    if await reading(trails_now, notes, found, review.moved) != notes.trails:
        await writing(review.store_trails)
    if earlier:
        _reuse_writers(review, earlier)
    return review


def _reuse_writers(review: Review, earlier: Review) -> None:
    """Copies the writers of unchanged files from an earlier review, since finding them is slow.

    Lines that seemed to be nobody's may be those of a call that had not ended, so a file with any
    is worked out again if a session has been active since.
    """
    is_idle = review.as_of == earlier.as_of
    for path in earlier.writers.keys() & review.files.keys():
        file, writers = earlier.files[path], earlier.writers[path]
        is_final = is_idle or _is_all_by_sessions(file, writers)
        if is_final and review.files[path].change == file.change:
            review.writers[path] = writers
    if is_idle and review.base == earlier.base:
        review.has_blind_spot = earlier.has_blind_spot


def _is_all_by_sessions(file: ReviewedFile, writers: Writers) -> bool:
    """Whether sessions made every change of a file, and neither you, git nor an operation any."""
    return all(writer.id for hunk in file.hunks.values() for writer in writers.of(hunk))
