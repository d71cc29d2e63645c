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
    """The paths that a plan's preview lists but that it leaves alone, conflicts aside."""
    left_out = {offer.step.path for offer in plan.offers if not offer.ticked and not offer.conflict}
    return left_out.difference(plan.changed)


def _loses_staging(held: _Held, git: GitState, records: Sequence[TurnRecord]) -> bool:
    """Whether a stash holds a file as the person had staged it, which the state `git` lacks."""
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
    """Whether the person staged this entry: a turn found it staged, and no turn staged it."""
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
    """Whether, after a plan, a file will have the uncommitted work that its turns `found` in it.

    That work is how `found` differs from the commit `base`. A stash of it may go only if so.
    """
    final = written[path] if path in written else workspace.observe(path)
    if same(final, found):
        return True
    scratch = Scratch(workspace.data)
    work = Change(path, as_committed(workspace.root, scratch, base, path), found)
    if same(work.before, work.after):
        return True
    return work.is_recorded and hunks_made(scratch, work, final) == ids_of(scratch, work)
