"""The kinds of operation, and what each kind needs from the code that handles them all.

A kind's name is what the journal stores and what JSON shows. Code asks for a trait instead, as in
`operation.traits.is_reversal`, so that a kind is described here and nowhere else.
"""

from typing import Literal, NamedTuple

OperationKind = Literal["undo", "rewind", "adopt", "restore", "reject", "commit", "rewrite", "redo"]


class Traits(NamedTuple):
    """What sets one kind of operation apart from the others."""

    # What it does to the files

    takes_work_out: bool = False
    """It removes changes, so its files are "restored", and its reversal "brings it back"."""
    brings_forks_work: bool = False
    """It puts a fork's result into the project. The fork is the first of its `branches`."""
    copies_old_version: bool = False
    """It writes an earlier version of a file, whose lines keep the authors that they had."""
    retries_kept_files: bool = False
    """It takes out even the changes that an earlier undo left in because of a conflict."""

    # What it means in the journal

    is_reversal: bool = False
    """It takes back another operation, whole. `redo` never picks it, nor asks about git for it."""
    counts_without_writes: bool = False
    """Its marks are journalled even if the files are already as it wants them."""
    marks_are_verdicts: bool = True
    """What it marks as taken out is work that the person did not want."""
    outlives_session: bool = False
    """It stays in the journal when the session that it was for is deleted."""

    # What it does in git

    runs_git_commit: bool = False
    """It has git make commits, so a rollback must find out how far git got."""
    only_commits: bool = False
    """It adds commits, and changes no file and no earlier commit."""
    commits_are_fixups: bool = False
    """The commits that it makes are folded into others at once, and so are not listed."""
    owns_new_tips: bool = False
    """The commits that it moved refs to are its own work, which its reversal may leave behind."""

    # How it is shown

    picked_means_part: bool = False
    """Its title names a whole turn even if the person picked only some of that turn's changes."""
    title_names_files: bool = False
    """Its title names the files, so its outcome and its reversal's need not list them again."""
    reversal_needs_preview: bool = False
    """A `redo` that was meant for an undo must not reverse it unasked."""


TRAITS: dict[OperationKind, Traits] = {
    "undo": Traits(takes_work_out=True, picked_means_part=True),
    "rewind": Traits(takes_work_out=True, retries_kept_files=True),
    "reject": Traits(takes_work_out=True, title_names_files=True),
    "restore": Traits(copies_old_version=True, title_names_files=True),
    "adopt": Traits(
        brings_forks_work=True,
        counts_without_writes=True,
        marks_are_verdicts=False,
        outlives_session=True,
        owns_new_tips=True,
        reversal_needs_preview=True,
    ),
    "commit": Traits(runs_git_commit=True, only_commits=True, owns_new_tips=True),
    "rewrite": Traits(runs_git_commit=True, commits_are_fixups=True),
    "redo": Traits(is_reversal=True, counts_without_writes=True),
}
