"""Whether a stash that a turn made may be dropped, which is only when all that it holds is back.

An agent that stashes takes the person's uncommitted work along with its own. Its own goes with
the undo. The person's must be in the files again, and staged again where it was.
"""

from collections.abc import Sequence
from typing import NamedTuple

from turnback.engine.files.records.record import TurnRecord
from turnback.engine.operations.committed_lines import as_committed
from turnback.storage.git.running import git_says
from turnback.storage.git.state import REMOVED, STAGED, GitState, entries_of
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.text.hunks import hunks_made, ids_of
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Plan


class _Held(NamedTuple):
    """What one stash holds."""

    paths: set[str]  # all that it has a version of
    staged: dict[str, str]  # the index entries that it has, by path


def is_all_back(
    workspace: Workspace, stash: str, plan: Plan, git: GitState, records: Sequence[TurnRecord]
) -> bool:
    """Whether a plan restores all of the person's work that a stash holds, so it may be dropped.

    `git` is the state that the plan leaves, and `records` are of its turns, oldest first.
    """
    held = _held_by(workspace.root, stash)
    if plan.uncovered or held.paths & _unticked(plan) or _loses_staging(held, git, records):
        return False
    written = {step.path: step.after for step in plan.steps}
    return all(
        _has_work_of(workspace, path, f"{stash}^", records[0].start.get(path), written)
        for path in held.paths.difference(plan.undecided)
    )


def _unticked(plan: Plan) -> set[str]:
    """The paths that a plan's preview lists but that it leaves alone, conflicts aside.

    A stash that holds one of them is kept, since that file does not come back.
    """
    left_out = {offer.step.path for offer in plan.offers if not offer.ticked and not offer.conflict}
    return left_out.difference(plan.changed)


def _loses_staging(held: _Held, git: GitState, records: Sequence[TurnRecord]) -> bool:
    """Whether to drop a stash would lose a version of a file that the person had staged.

    It would if the stash has that version, and `git`, the state that the plan leaves, does not have
    it staged.
    """
    staged = ((STAGED + path, entry) for path, entry in held.staged.items())
    return any(git.get(key) != entry and _is_persons(key, entry, records) for key, entry in staged)


def _held_by(root: str, stash: str) -> _Held:
    """Read which paths a stash holds, and which of them were staged.

    A stash's parents are the commit that it was made on, the index, and the untracked files.
    """
    base, index, files = (entries_of(root, stash + parent) for parent in ("^1", "^2", ""))
    untracked = entries_of(root, git_says(["rev-parse", "-q", "--verify", f"{stash}^3"], root))
    staged = {path: index.get(path, REMOVED) for path, _ in base.items() ^ index.items()}
    edited = {path for path, _ in base.items() ^ files.items()}
    return _Held({*staged, *untracked, *edited}, staged)


def _is_persons(key: str, entry: str, records: Sequence[TurnRecord]) -> bool:
    """Whether the person staged this entry: a turn found it staged, and no turn staged it.

    `key` is a file's key in git's state, and `entry` its line in the index. A stash that alone has
    such an entry must not be dropped.
    """
    found = (
        state.get(key) for record in records for state in (record.git.start, record.git.before)
    )
    return entry in found and all(record.git.after.get(key) != entry for record in records)


def _has_work_of(
    workspace: Workspace,
    path: str,
    base: str,
    found: State | None,
    written: dict[str, State | None],
) -> bool:
    """Whether a file will have the person's uncommitted work again after an undo.

    Only then may a stash of that work be dropped. The work is how `found`, the file before the
    undone turns, differs from the commit `base`, on which the stash was made. `written` has what
    the plan writes, by path.
    """
    final = written[path] if path in written else workspace.observe(path)
    if same(final, found):
        return True
    scratch = Scratch(workspace.data)
    work = Change(path, as_committed(workspace.root, scratch, base, path), found)
    if same(work.before, work.after):
        return True
    return work.is_recorded and hunks_made(scratch, work, final) == ids_of(scratch, work)
