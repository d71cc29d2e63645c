"""What a worktree holds now, and what would be lost if it were removed."""

import filecmp
import os
from collections.abc import Callable
from contextlib import suppress

from turnback.storage.claude.carried_rules import LOCAL_SETTINGS, adds_only_rules
from turnback.storage.copies.placing import Placed, read_placed, was_worked_in
from turnback.storage.dependencies.copying import small_text
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within
from turnback.storage.snapshots.rebuildable import BYTECODE, is_rebuildable
from turnback.storage.snapshots.trees import Trees
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.commits import can_keep_commits
from turnback.storage.worktrees.lifecycle import changing_lock
from turnback.storage.worktrees.location import beside, yard_of
from turnback.storage.worktrees.note import Note, read_note


def whole_snapshot(worktree: Workspace, take_snapshot: Callable[[], str]) -> str:
    """The id of a snapshot of a worktree's files: a new one, or for a removed worktree its last.

    `take_snapshot` is called only if the directory is there and whole. If the directory was deleted
    without turnback, this refuses.
    """
    with changing_lock(worktree):
        note = read_note(worktree.root)
        if is_present(worktree.root, note):
            return take_snapshot()
    if note.removed:
        return note.removed
    raise files_gone(worktree.root)


def files_gone(path: str) -> Refusal:
    """The refusal for a worktree whose directory somebody deleted without turnback."""
    return Refusal(
        f"The worktree {path} was deleted without turnback, so its files are gone. To get back "
        "the files of its last turn, fork that turn into a new worktree."
    )


def is_present(path: str, note: Note) -> bool:
    """Whether the whole worktree is there. Refuses a directory that may be only part of it."""
    if not os.path.isdir(path) or (note.commit and not os.listdir(path)):  # not even its `.git`
        return False
    if note.removed and not note.changing:  # older versions built and removed it in place
        raise Refusal(
            f"turnback removed the worktree {path}, but a directory is still there, and may be "
            "incomplete. Move it aside, and run `turnback worktree restore`."
        )
    return True


def unsaved_paths(worktree: Workspace, origin: str, tree: str) -> tuple[str, ...]:
    """The paths that removing a worktree would lose, so that the person can be asked first.

    Those are neither in its snapshot `tree` nor the same in the original, as an edited `.env` is.
    Dependencies and caches do not count.
    """
    listing = Trees(worktree.store).flatten(tree)
    back = Renaming(beside(worktree.root, origin) | {worktree.root: origin})
    unsaved = [
        path
        for path, state in listing.items()
        if state.kind == "unknown"
        and not is_rebuildable(worktree.root, path)
        and not _is_copy(worktree.absolute(path), os.path.join(origin, path), back)
    ]
    if os.path.isdir(worktree.absolute(".git")) and not can_keep_commits(worktree.root, origin):
        unsaved.append(".git")
    return tuple(sorted(unsaved))


def changed_neighbours(path: str) -> list[str]:
    """A worktree's own copies of folders such as `../common` that have been worked in."""
    return [folder for folder, placed in _placed(path).items() if was_worked_in(folder, placed)]


def made_beside(path: str, origin: str) -> list[str]:
    """The paths beside a worktree that hold work, and would be lost with it.

    Those are neighbours that were changed, and whatever was made there, as by `mkdir ../x`.
    """
    placed = _placed(path)

    def holds_work(here: str, there: str) -> bool:
        """Whether a path beside the worktree has more than turnback put there or `there` has."""
        if os.path.islink(here):
            return False
        if here in placed:
            return was_worked_in(here, placed[here])
        if any(is_within(folder, here) for folder in placed):
            return any(holds_work(f"{here}/{n}", f"{there}/{n}") for n in os.listdir(here))
        return not _is_copy(here, there, None)

    return [here for here, there in beside(path, origin).items() if holds_work(here, there)]


def _placed(path: str) -> dict[str, Placed]:
    """The copies of neighbouring folders that turnback put beside a worktree, if still there."""
    if not (yard := yard_of(path)):
        return {}
    placed = {os.path.join(yard, name): record for name, record in read_placed(yard).items()}
    return {folder: record for folder, record in placed.items() if os.path.isdir(folder)}


def _is_copy(here: str, there: str, back: Renaming | None) -> bool:
    """Whether a file, link or folder of a worktree has nothing that the original `there` lacks.

    `back` turns the worktree's paths into the original's, so that those do not count as changes.
    """
    with suppress(OSError, RecursionError):
        if os.path.islink(here):
            return _is_same_link(here, there)
        if os.path.isdir(here):
            names = set(os.listdir(here)) - {BYTECODE}
            if not names:
                return os.path.isdir(there)
            return all(_is_copy(f"{here}/{name}", f"{there}/{name}", back) for name in names)
        return _is_same_file(here, there, back)
    return False


def _is_same_link(here: str, there: str) -> bool:
    """Whether a worktree's link leads to the same name as the original does, in whatever folder."""
    name = os.path.basename(os.readlink(here))
    if name == os.path.basename(os.path.realpath(there)):
        return True
    return name == os.path.basename(os.readlink(there))


def _is_same_file(here: str, there: str, back: Renaming | None) -> bool:
    """Whether a worktree's file is the original's, but for paths and rules that turnback set."""
    if back and here.endswith(f"/{LOCAL_SETTINGS}") and adds_only_rules(here, there, back):
        return True
    if back and back.finds(text := small_text(here)):
        return back.text(text) == back.text(small_text(os.path.realpath(there)))
    return filecmp.cmp(here, there, shallow=False)
