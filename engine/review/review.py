"""All that is uncommitted in a workspace, with what the person has decided about it."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from turnback.engine.files.now import catch_up
from turnback.engine.files.project_history import ProjectReader
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.files.versions.reading import FileVersions, versions_of
from turnback.engine.files.versions.writer import Writer
from turnback.engine.review.commit_writers import FileHistories, until_committed
from turnback.engine.review.line_writers import Writers, writers_of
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
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Notes, Seen, changing_notes, read_notes


@dataclass
class Review:
    catalog: Catalog
    workspace: Workspace
    store: Scratch
    found: Uncommitted
    notes: Notes
    files: dict[str, ReviewedFile] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)  # where paths of the notes are now
    as_of: float = 0  # when a session last wrote to its transcript
    git_branch: str = ""
    writers: dict[str, Writers] = field(default_factory=dict)  # of the files asked about so far
    has_blind_spot: bool | None = None  # looked into once some line has no known author
    head: str = ""
    commit: WholeCommit | None = None  # if that is read alone, and not the disk
    histories: FileHistories | None = None  # if it shares them with other reviews

    @cached_property
    def _reader(self) -> ProjectReader:
        return ProjectReader(self.catalog)

    @property
    def has_commits(self) -> bool:
        """Whether some of what it shows is committed."""
        return self.base != self.head

    @property
    def base(self) -> str:
        return self.found.base

    @property
    def home(self) -> Branch | None:
        """The session that stands for the project: its latest, at the top if there is one."""
        branches, root = branches_in(self.catalog, self.workspace), self.workspace.root
        return max(branches, key=lambda b: (b.cwd == root, b.updated), default=None)

    def sessions_for(self, writers: Iterable[Writer]) -> tuple[str, ...]:
        """Those from which an operation on these writers' lines can be reversed."""
        if sessions := tuple(dict.fromkeys(writer.id for writer in writers if writer.id)):
            return sessions
        return (home.id,) if (home := self.home) else ()

    async def find_writers(self, paths: Iterable[str] | None = None) -> None:
        for path in list(self.files if paths is None else paths):
            if path not in self.writers:
                history = await self._history_of(self.files[path])
                found = await reading(writers_of, self.files[path], history, self.base)
                hunks = self.files[path].hunks.values()
                if self.has_blind_spot is None and not all(
                    w.id for h in hunks for w in found.of(h)
                ):
                    self.has_blind_spot = await ran_unrecorded_commands(
                        self.catalog, self.workspace, self.base
                    )
                self.writers[path] = found

    async def _history_of(self, file: ReviewedFile) -> FileVersions:
        """Its last version is the one under review."""
        name = await reading(self._name_on_disk, file.path)
        if self.commit and self.histories:
            whole = await self.histories.of(name, file.moved_from)
            return await reading(until_committed, whole, file, self.commit.time)
        return await versions_of(self.catalog, self.workspace, name, self._reader, file.moved_from)

    def _name_on_disk(self, path: str) -> str:
        """Turns know a file as the disk spells it, and git may still have an older spelling."""
        return self.workspace.respell(path) if self.files[path].change.after else path

    def writers_of(self, path: str, hunk: str) -> list[Writer]:
        return self.writers[path].of(self.files[path].hunks[hunk]) if path in self.writers else []

    def locate(self, ids: Collection[str]) -> dict[str, set[str]]:
        """The ids by their files."""
        found = {path: file.hunks.keys() & ids for path, file in self.files.items()}
        if missing := sorted(set(ids).difference(*found.values())):
            raise BadRequest(f"There is no hunk {missing[0]} now. `turnback review` lists them.")
        return {path: names for path, names in found.items() if names}

    def mark(
        self, hunks: Mapping[str, Collection[str]], kept: bool | None, only: Collection[Line] = ()
    ) -> None:
        """With `kept` False they count as seen, and with None as new. Call it in a thread."""

        def new_marks(file: ReviewedFile, name: str) -> list[Seen]:
            return [] if kept is None else [file.mark(name, kept=kept, only=only)]

        self._replace_marks(hunks, new_marks)

    def keep_exactly(self, path: str, lines: Mapping[str, Collection[Line]]) -> None:
        """Of each hunk, these lines of the file's whole change. Call it in a thread."""
        self._replace_marks({path: lines}, lambda file, name: [file.mark_lines(name, lines[name])])

    def _replace_marks(
        self,
        hunks: Mapping[str, Collection[str]],
        new_marks: Callable[[ReviewedFile, str], list[Seen]],
    ) -> None:
        if any("" in names for names in hunks.values()):
            raise Refusal("That file is too large to review here. Commit it with git.")
        with self.changing_notes() as notes:
            marks = self._marks_by_file(notes)
            for path, names in hunks.items():
                file = self.files[path]
                added = [mark for name in names for mark in new_marks(file, name)]
                # A mark in the place of a committed hunk may be another commit's.
                spares_others = self.has_commits and bool(added)
                marks[path] = file.placer.without(marks[path], names, only_own=spares_others)
                marks[path] += added
                marks[path] = [self._with_base_in_git(file, mark) for mark in marks[path]]
                self.files[path] = self._reviewed(file.change, marks[path])
            notes.seen = [mark for its in marks.values() for mark in its]
            is_all_kept = not any(file.unread for file in self.files.values())
            if is_all_kept and not git_folder(self.workspace.root):
                notes.kept_until = time.time()

    @contextmanager
    def changing_notes(self) -> Iterator[Notes]:
        """The stored notes, to be changed under their lock. Call it in a thread."""
        with changing_notes(self.workspace) as notes:
            yield notes
            self.moved = paths_now(self.workspace, self.store, notes, self.found)
            if not self.commit:  # trails lead to the disk
                notes.trails = trails_now(notes, self.found, self.moved)
        self.notes = notes

    def read_files(self) -> None:
        """Fills `files`, with the marks of `notes` on their hunks. Call it in a thread."""
        self.moved = paths_now(self.workspace, self.store, self.notes, self.found)
        marks = self._marks_by_file(self.notes)
        if self.base:
            fetch_committed(self.workspace.root, self.store, self._missing_bases(marks))
        for change in self.found.changes:
            self.files[change.path] = self._reviewed(change, marks[change.path])

    def _reviewed(self, change: Change, marks: list[Seen]) -> ReviewedFile:
        file = ReviewedFile(self.store, change, marks, self.found.sources.get(change.path, ""))
        if not self.has_commits:
            return file
        return with_steps_joined(file, marks, shows_all=bool(self.commit))

    def store_trails(self) -> None:
        """So that marks and comments stay with a file once its move is committed or rejected."""
        with self.changing_notes():
            pass

    def _marks_by_file(self, notes: Notes) -> defaultdict[str, list[Seen]]:
        """Oldest first."""
        marks = defaultdict[str, list[Seen]](list)
        for mark in notes.seen:
            marks[self.moved.get(mark.path, mark.path)].append(mark)
        return marks

    def _missing_bases(self, marks: Mapping[str, list[Seen]]) -> Iterator[str]:
        """git's names for the earlier bases that marks were set on."""
        for path, before, _ in self.found.changes:
            for base, mark in earlier_bases(marks[path], before.blob if before else "").items():
                if base and not self.store.has(base):
                    yield mark.in_git or base

    def _with_base_in_git(self, file: ReviewedFile, mark: Seen) -> Seen:
        if not (self.base and file.base) or mark.base != file.base:
            return mark
        return replace(mark, in_git=f"{self.base}:{file.moved_from or file.path}")


async def read_review(
    catalog: Catalog, workspace: Workspace, since: str = "", earlier: Review | None = None
) -> Review:
    """What `earlier` knows of files that have not changed is taken over."""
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
    for path in earlier.writers.keys() & review.files.keys() if earlier else ():
        assert earlier
        # Lines that seemed to be nobody's may be those of a call that had not ended.
        hunks = earlier.files[path].hunks
        is_final = as_of == earlier.as_of or all(
            w.id for h in hunks for w in earlier.writers_of(path, h)
        )
        if is_final and review.files[path].change == earlier.files[path].change:
            review.writers[path] = earlier.writers[path]
    if earlier and (as_of, review.base) == (earlier.as_of, earlier.base):
        review.has_blind_spot = earlier.has_blind_spot
    return review
