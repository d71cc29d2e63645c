"""The exact file changes that an action would make, and a person's say in them."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.git.habits import Habits
from turnback.storage.git.repository import Head
from turnback.storage.git.state import Standing
from turnback.storage.git.writing import GitWrite
from turnback.storage.notices import Kind, Notice, by_urgency, texts
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import (
    Change,
    State,
    parents_of,
)
from turnback.storage.workspace.journal import Adoption, Mark, Write
from turnback.storage.workspace.kinds import TRAITS, OperationKind, Traits
from turnback.storage.workspace.titles import heading_of

OnConflict = Literal["stop", "keep", "merge", "overwrite"]


class Choice(Struct, frozen=True):
    """What a person decided about a plan: which paths and hunks it covers, and its conflicts."""

    on_conflict: OnConflict = "stop"
    skip: frozenset[str] = frozenset()  # leave these as they are, for now
    also: frozenset[str] = frozenset()  # include these, though their author is unknown
    keep: frozenset[str] = frozenset()  # in a conflict, leave these as they are
    overwrite: frozenset[str] = frozenset()  # in a conflict, lose the later edits to these
    lines: frozenset[str] = frozenset()  # merge these line by line
    both: frozenset[str] = frozenset()  # keep the clashing lines of both sides
    hunks: frozenset[str] = frozenset()  # if any, change only these
    skip_hunks: frozenset[str] = frozenset()
    git: bool | None = None  # whether git's rows are applied; None if nobody was asked

    @property
    def picks(self) -> bool:
        """Whether the person picked only some of the files or hunks that a plan could change."""
        return bool(self.skip or self.hunks or self.skip_hunks)

    def joins(self, path: str) -> bool:
        """Whether the person wants a conflict in this path merged line by line."""
        return path in self.both or path in self.lines or self.for_conflict(path) == "merge"

    def for_conflict(self, path: str) -> OnConflict:
        """How to settle a conflict in a path: as chosen for that path, else as chosen for all."""
        if path in self.overwrite:
            return "overwrite"
        return "keep" if path in self.keep else self.on_conflict


NO_CHOICE = Choice()
WITH_GIT = Choice(git=True)


class Offer(Struct, frozen=True):
    """A change that a preview lists, whether or not the plan makes it."""

    step: Write
    why: Literal["planned", "skipped", "unattributed", "conflict"]
    ticked: bool
    conflict: str = ""
    by_lines: bool = False  # whether the conflict can be settled line by line
    by: str = ""  # the name of whoever made an unattributed change


class NewCommit(Struct, frozen=True):
    """One commit that a plan is to make."""

    message: str
    files: dict[str, State | None]  # the committed state of each path that it changes
    sources: dict[str, str] = {}  # the old paths of moved files, by their new ones


class Commits(Struct, frozen=True):
    """Commits for git to make on HEAD, which has to be as the plan saw it."""

    head: Head
    series: tuple[NewCommit, ...]
    base: str  # the commit that the files were picked against. What HEAD has gained since stays.
    working: dict[str, State | None]  # those paths on the disk, with what was not picked
    store: ObjectStore  # has the contents of both
    habits: Habits
    in_base: dict[str, State | None]  # every path that is uncommitted, as `base` has it


class Rewrite(Struct, frozen=True):
    """How the commits from `oldest` to HEAD are to be replaced."""

    head: Head
    oldest: str
    habits: Habits
    targets: tuple[str, ...] = ()  # for the first of the plan's new commits, what each folds into
    message: str | None = None  # a new one for `oldest`
    drop: str = ""


class Plan(Struct, frozen=True):
    """The exact writes that an action would make, with all that a preview shows about them."""

    root: str
    kind: OperationKind
    title: str
    branches: tuple[str, ...]  # the sessions that it is for, from which `redo` finds it
    follows: int  # how long the journal was when it was made
    steps: tuple[Write, ...] = ()
    offers: tuple[Offer, ...] = ()
    marks: tuple[Mark, ...] = ()
    undecided: tuple[str, ...] = ()  # conflicts that stop it
    notices: tuple[Notice, ...] = ()
    reverses: int | None = None  # the number of the operation that it takes back
    adoption: Adoption | None = None
    merged: tuple[str, ...] = ()  # paths that keep other edits, with no conflict
    reversal_heading: str = ""  # for a reversal, its `heading`, which only the journal can tell
    original_kind: OperationKind | None = None  # for a reversal, the kind that began its chain
    replaces: tuple[int, ...] = ()  # the numbers of earlier adopts that it takes out
    picked: bool = False  # whether the person chose only some of what could be changed
    pickable: dict[str, Change] = {}  # what it would do to each path, with no hunk left out
    git_rows: tuple[str, ...] = ()  # what it could do to git itself, in words
    git: tuple[GitWrite, ...] = ()  # the writes behind those rows, if the person chose them
    git_source: str = ""  # the repository that has the commits which it brings
    standing: Standing | None = None  # the git branch that it leaves the workspace on
    unsure: frozenset[str] = frozenset()  # paths whose change may not be the agent's
    commits: Commits | None = None
    rewrite: Rewrite | None = None  # carried out after `commits`, which are then its fixups
    asked_by: str = ""  # the session in whose shell its commits are asked for
    unstages: bool = False  # what it takes out of the files leaves the index too
    sources: dict[str, str] = {}  # for `unstages`, the old paths of moved files, by their new ones

    @property
    def traits(self) -> Traits:
        """What this kind of operation needs. Callers ask this instead of testing its name."""
        return TRAITS[self.kind]

    @property
    def heading(self) -> str:
        """The words to show for the plan, such as "redo turn 2". The `title` is what is stored."""
        is_partial = self.picked and self.traits.picked_means_part
        return self.reversal_heading or heading_of(self.title, is_partial=is_partial)

    @property
    def heading_names_files(self) -> bool:
        """Whether the heading already says which files change, as that of a rejection does."""
        return TRAITS[self.original_kind or self.kind].title_names_files

    @property
    def uncovered(self) -> tuple[str, ...]:
        """The sentences that name what the plan cannot do. With any, its success is partial."""
        return texts(self.notices, "uncovered")

    @property
    def doubts(self) -> tuple[str, ...]:
        """The sentences that give reasons to show the plan to the person before it is applied."""
        return texts(self.notices, "doubt")

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences that only inform, and neither stop a plan nor make it partial."""
        return texts(self.notices, "note")

    def has(self, kind: Kind) -> bool:
        """Whether the plan carries a notice of this kind. Code goes by kinds, never by texts."""
        return any(notice.kind is kind for notice in self.notices)

    def paths_of(self, kind: Kind) -> list[str]:
        """The paths that the plan's notices of this kind are about."""
        return [path for notice in self.notices if notice.kind is kind for path in notice.paths]

    def with_notices(self, *notices: Notice) -> "Plan":
        """A copy of the plan that carries these notices too, each once, most urgent first."""
        return replace(self, notices=by_urgency((*self.notices, *notices)))

    @property
    def changed(self) -> list[str]:
        """The paths to tell the person of: those written, less folders that follow their files."""
        return changed_paths(self.steps)

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to apply: no write, no conflict, and nothing for the journal."""
        return (
            not (self.steps or self.marks or self.undecided or self.replaces or self.git)
            and not (self.commits or self.rewrite)
            and self.reverses is None
        )

    @property
    def head(self) -> Head | None:
        """The HEAD that the plan's commits or rewrite count on, or None if it makes no commits.

        Applying the plan stops if HEAD has moved from there.
        """
        work = self.commits or self.rewrite
        return work.head if work else None

    @property
    def may_ask(self) -> bool:
        """Whether applying the plan runs a git hook or a signer, which may want the terminal."""
        work = self.commits or self.rewrite
        return bool(work and work.habits.may_ask)

    @property
    def asks_about_git(self) -> bool:
        """Whether the person must say if git changes too. A reversal takes everything back."""
        return bool(self.git_rows) and not self.traits.is_reversal

    @property
    def must_be_shown(self) -> bool:
        """Whether the plan has a doubt, a conflict or a question, so one key may not apply it."""
        return bool(self.doubts or self.undecided or self.asks_about_git)

    @property
    def can_be_redone(self) -> bool:
        """Whether applying the plan leaves a change in the files or git for `redo` to reverse."""
        return bool(self.changed or self.git) and not self.traits.is_reversal

    @property
    def conflicts(self) -> list[str]:
        """The paths in which the plan clashes with later edits, whether that is settled or not."""
        return [offer.step.path for offer in self.offers if offer.conflict]


def changed_paths(steps: Sequence[Write | Change]) -> list[str]:
    """The paths that are written, less folders that only come or go with what is in them."""
    implied = {parent for step in steps for parent in parents_of(step.path)}
    return [step.path for step in steps if step.path not in implied and step.before != step.after]
