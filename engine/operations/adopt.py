"""Making a branch's result the workspace's.

A fork in a worktree brings the difference between the worktree's base and its result, merged into
the original. A fork that shared the directory is adopted in place: its relatives' turns are taken
out of the files, and its own are put back.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.ledger.adopts import adopted_states
from turnback.engine.files.ledger.replay_turns import Rewrite, replay_turns
from turnback.engine.files.moments import ForkPoint, Result, resolve, undone_but_wanted
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.files.tree import Tree
from turnback.engine.operations.doubts import (
    commits_staying,
    git_findings,
    other_branch_doubts,
    present_doubts,
    shell_edit_doubts,
    unsure_doubts,
)
from turnback.engine.operations.earlier_adopts import (
    Replacing,
    adopted_relatives,
    take_back,
)
from turnback.engine.operations.git_rows import GitRows
from turnback.engine.operations.others_changes import with_others_named
from turnback.engine.operations.pick_hunks import parts_named, picked
from turnback.engine.operations.taking_out import is_applied, offer_unattributed
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.claude.carried_rules import LOCAL_SETTINGS
from turnback.storage.errors import Refusal
from turnback.storage.forks import Worktree
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.rebuildable import dependency_kind, is_rebuildable
from turnback.storage.snapshots.state import Change, State, parents_of
from turnback.storage.strings import one_line, some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Adoption, Journal, Operation
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner


async def plan_adopt(
    catalog: Catalog,
    branch: Branch,
    choice: Choice = NO_CHOICE,
    *,
    instead: bool | None = None,
    as_winner: bool = False,
) -> Plan:
    """Plan to bring a fork's result into the project, from its worktree or in place.

    With `instead`, whatever was adopted from a relative's worktree comes out again. If that is left
    open, the attempts that were started with the branch come out, or with `as_winner`, every
    relative that it does not build on.
    """
    replacing, worktree = Replacing(instead, as_winner), catalog.worktree(branch)
    if worktree is None:
        require_directory(branch)
        files = await open_files(catalog, branch)
        plan = await reading(_plan_in_place, files, choice, replacing)
        going = await reading(lambda: [files.record(turn) for turn in _rival_turns(files, files)])
        return await with_others_named(plan, going)
    if not os.path.isdir(worktree.origin):
        raise Refusal(
            f"The original directory {worktree.origin} is gone. "
            "Say where it went with `turnback move`."
        )
    files = await open_files(catalog, branch)
    plan = await reading(_plan_from_worktree, files, worktree, choice, replacing)
    for member in catalog.family(branch):
        if workspace_of(catalog, member).root == worktree.origin:
            original = await open_files(catalog, member)
            return plan.with_notices(*await reading(_turns_staying, original, files))
    return plan


def _plan_in_place(files: BranchFiles, choice: Choice, replacing: Replacing) -> Plan:
    """Plan to adopt a fork that has no worktree, and so shared the directory with other forks.

    The other forks' turns come out of the files, and any of its own that are out go back in.
    """
    catalog, branch = files.catalog, files.branch
    planner = Planner(files.workspace, choice, files.journal)
    adoptions = adopted_relatives(files, files.journal)
    _require_what_came_back(files)
    replaced = replacing.among(files, adoptions)
    take_back(planner, replaced)

    chosen = _add_picked(planner, files, _rewrites_in_place(files))
    planner.marks += [portion.mark for rewrite in chosen.values() for portion in rewrite.portions]
    git = GitRows(files.workspace, NO_CHOICE)
    going = [] if choice.hunks else _rival_turns(files, files)
    for turn in going:
        _tell_of_going(planner, files, turn, git)
    if passages := [path for path, rewrite in chosen.items() if rewrite.wrote_over]:
        planner.notices.append(Kind.WROTE_OVER.about(*passages))
    planner.notices += [*undone_but_wanted(files), *present_doubts(catalog, files.workspace)]
    plan = planner.finish("adopt", f"adopt {branch.id[:8]}", [branch.id])
    if files.history.own:
        then = files.record(files.history.own[-1]).git.standing
        plan = plan.with_notices(*other_branch_doubts(git.root, git.now, then, "This session ran"))
    plan = unsure_doubts([files.record(turn) for turn in going], git.added_to(plan))
    plan = plan.with_notices(*shell_edit_doubts(map(files.record, files.turns), plan))
    return _with_earlier_adopts(plan, catalog, adoptions, replaced)


def _rewrites_in_place(files: BranchFiles) -> dict[str, Rewrite]:
    """For each path, the change that takes other forks' turns out and puts this branch's in.

    That is what an adopt in place writes. A file is left out if the person already chose, in a
    conflict, to keep it as it is.
    """
    journal, ledger = files.journal, files.ledger
    rewrites = {}
    for path in files.by_path.paths():
        file = ledger.of(path)
        rewrite = replay_turns(ledger.scratch, file.story, file.rests, ledger.wanted(path))
        if rewrite and not all(path in journal.marked(p.key, "kept") for p in rewrite.portions):
            rewrites[path] = rewrite
    return rewrites


def _tell_of_going(planner: Planner, files: BranchFiles, turn: NumberedTurn, git: GitRows) -> None:
    """Add the notices for another fork's turn that an adopt takes out, as an undo of it would have.

    What others changed during that turn is listed in the preview too, unticked.
    """
    record = files.record(turn)
    planner.notices += [notice.under(f"“{turn.prompt[:40]}”") for notice in record.notices]
    planner.notices += [*git_findings(record, git), *commits_staying(record, git)]
    offer_unattributed(planner, files, turn)


def _require_what_came_back(files: BranchFiles) -> None:
    """Refuse to adopt a session that builds on a worktree's adopt which has since been taken back.

    Such a session went on in the project after its worktree was adopted. It has the worktree's
    files only through that adopt, so its result would lack them.
    """
    catalog, journal = files.catalog, files.journal
    former_worktrees = catalog.worktrees_left(files.branch)
    adopts = [(op, op.adoption.worktree) for op in journal.operations if op.adoption]
    still_adopted = {worktree for op, worktree in adopts if journal.is_in_force(op)}
    for operation, worktree in adopts:
        source = catalog.branches.get(operation.branches[0])
        if source and worktree in former_worktrees and worktree not in still_adopted:
            raise Refusal(
                f"This session goes on from “{one_line(source.title, 40)}”, which is no longer "
                f"adopted. Adopt that one first ({source.id[:8]})."
            )


def _left_behind(unrecorded: list[str], worktree: Worktree) -> list[Notice]:
    """Notices for what changed in a worktree but cannot be adopted, since no snapshot holds it.

    Dependencies and caches are nobody's work, so an adopt is whole without them.
    """
    roots = (worktree.path, worktree.origin)  # the worktree may have been removed
    notices = []
    if work := [path for path in unrecorded if _is_work(path, roots)]:
        notices.append(Kind.NOT_ADOPTED.about(*work))
    if installed := _dependency_folders(unrecorded, roots):
        notices.append(Kind.DEPENDENCIES_STAY.about(*installed))
    return notices


def _is_work(path: str, roots: Sequence[str]) -> bool:
    """Whether a path may hold work: it cannot be rebuilt, and turnback did not write it.

    An adopt warns when it leaves such a path behind. `roots` are the worktree and its original.
    """
    can_be_rebuilt = any(is_rebuildable(root, path) for root in roots)
    return not can_be_rebuilt and not path.endswith(LOCAL_SETTINGS)


def _dependency_folders(paths: list[str], roots: Sequence[str]) -> list[str]:
    """The folders of installed packages, such as `node_modules`, that are or hold these paths."""
    folders = {folder for path in paths for folder in (*parents_of(path), path)}
    return [f for f in sorted(folders) if any(dependency_kind(f"{root}/{f}") for root in roots)]


def _plan_from_worktree(
    files: BranchFiles, worktree: Worktree, choice: Choice, replacing: Replacing
) -> Plan:
    """Plan to merge a worktree's result into the original directory.

    Two forks that changed the same lines are two answers to one question. So if the plan clashes
    with an adopted relative, and the person has chosen nothing, this fork takes that one's place.
    """
    adopt = _WorktreeAdopt(files, worktree, choice)
    replaced = replacing.among(files, adopt.adoptions)
    plan = adopt.plan(replaced)
    if replaced or choice.picks or choice.on_conflict != "stop" or not plan.undecided:
        return plan
    instead = adopt.plan(_adopts_touching(adopt.adoptions, set(plan.conflicts)))
    if settled := sorted(set(plan.conflicts) - set(instead.conflicts)):
        return instead.with_notices(Kind.RIVAL_CLASHES.about(*settled))
    return plan


class _WorktreeAdopt:
    """What a worktree has to bring, read once, since more than one plan may be tried with it."""

    def __init__(self, files: BranchFiles, worktree: Worktree, choice: Choice) -> None:
        """Read the worktree's changes and commits, and the notices that any plan of them needs."""
        catalog = files.catalog
        self._files, self._worktree, self._choice = files, worktree, choice
        self._original = Workspace(catalog.folders.data, worktree.origin)
        self._journal = Journal(self._original)
        result = resolve(files, Result())
        changes = self._yet_to_bring(result)
        self._rewrites = {change.path: Rewrite(change) for change in changes if change.is_recorded}
        self._notices = [*result.notices, *present_doubts(catalog, self._original)]
        self._notices += present_doubts(catalog, files.workspace)
        if not choice.hunks:
            self._notices += _left_behind([c.path for c in changes if not c.is_recorded], worktree)
        self.adoptions = adopted_relatives(files, self._journal)
        self._git = git = GitRows(self._original, choice)
        git.bring(worktree.path)
        then = worktree.standing
        self._notices += other_branch_doubts(git.root, git.now, then, "This fork was made")

    def _yet_to_bring(self, result: Tree) -> list[Change]:
        """The changes in a worktree's result that the original does not have yet.

        They count from the worktree's first snapshot, or for a path that was adopted before, from
        what was adopted then. Refuses if the worktree is gone.
        """
        for notice in result.notices:
            if notice.kind is Kind.WORKTREE_GONE:
                raise Refusal(notice.text)
        base = Tree(self._files.trees, self._worktree.base)
        adopted = dict(adopted_states(self._original, self._journal, self._worktree))
        return base.with_paths(adopted).diff(result)

    def plan(self, replaced: list[Operation]) -> Plan:
        """Plan to take the `replaced` adopts out of the original, and merge this worktree in."""
        catalog, branch = self._files.catalog, self._files.branch
        planner = Planner(self._original, self._choice, self._journal)
        take_back(planner, replaced)
        chosen = _add_picked(planner, self._files, self._rewrites)
        planner.notices += self._notices
        # Redo finds the adopt from the fork, and from its nearest ancestor in the original.
        at_home = [other.id for other in catalog.ancestors(branch) if not other.worktree]
        plan = planner.finish("adopt", f"adopt {branch.id[:8]}", [branch.id, *at_home[:1]])
        written = {step.path for step in plan.steps} - self._choice.skip
        # The base moves on only where the fork's change is really in the workspace now.
        bases: dict[str, State | None] = {
            path: rewrite.change.after
            for path, rewrite in chosen.items()
            if path in written or planner.is_settled(path)
        }
        plan = self._git.added_to(replace(plan, adoption=Adoption(self._worktree.path, bases)))
        return _with_earlier_adopts(plan, catalog, self.adoptions, replaced)


def _adopts_touching(adoptions: list[Operation], paths: set[str]) -> list[Operation]:
    """Choose the earlier adopts to take out, so that a new one no longer clashes in these paths.

    If a worktree brought one of the paths, all adopts from it are chosen, so that its work goes
    whole.
    """
    brought = [(op, op.adoption) for op in adoptions if op.adoption]
    worktrees = {adoption.worktree for _, adoption in brought if adoption.bases.keys() & paths}
    return [operation for operation, adoption in brought if adoption.worktree in worktrees]


def _add_picked(
    planner: Planner, files: BranchFiles, rewrites: dict[str, Rewrite]
) -> dict[str, Rewrite]:
    """Give the planner an adopt's changes, cut down to the picked hunks, and return them."""
    planner.pickable |= {path: rewrite.change for path, rewrite in rewrites.items()}
    shown = chain(_changes_shown(files), planner.pickable.values())
    only = parts_named(files.store, planner.choice.hunks, shown)
    chosen = picked(files.store, rewrites, only, planner.choice.skip_hunks)
    for rewrite in chosen.values():
        planner.add(rewrite.change)
    return chosen


def _changes_shown(files: BranchFiles) -> Iterator[Change]:
    """Yield the changes that `turnback diff` shows for a branch, and then for each of its turns.

    The ids of the hunks that a person picks come from those.
    """
    yield from resolve(files, ForkPoint()).diff(resolve(files, Result()))
    for turn in reversed(files.history.own):
        yield from files.record(turn).changes.values()


def _rival_turns(workspace: BranchFiles, adopted: BranchFiles) -> list[NumberedTurn]:
    """Other forks' turns whose changes are still in a directory's files, newest first.

    `workspace` is a branch that ran in that directory. An adopt in place takes these turns out, and
    an adopt from a worktree says that they stay.
    """
    ours = {turn.key for turn in adopted.history.turns}
    return [t for t in workspace.turns[::-1] if t.key not in ours and is_applied(workspace, t)]


def _turns_staying(original: BranchFiles, adopted: BranchFiles) -> list[Notice]:
    """A notice that other forks' turns stay in the original when a worktree is adopted."""
    prompts = [f"“{turn.prompt[:40]}”" for turn in _rival_turns(original, adopted)]
    return [Kind.OTHERS_STAY.about(prompts=some(prompts))] if prompts else []


def _with_earlier_adopts(
    plan: Plan, catalog: Catalog, adoptions: list[Operation], replaced: Sequence[Operation]
) -> Plan:
    """Note in an adopt's plan which earlier adopts it replaces, and say which of them stay.

    `adoptions` are all that are still in the files, and `replaced` are those that the plan takes
    out.
    """
    notices = []
    for operation in adoptions:
        kind = Kind.RIVAL_REPLACED if operation in replaced else Kind.RIVAL_STAYS
        notices.append(kind.about(title=one_line(catalog.find(operation.branches[0]).title, 40)))
    replaces = tuple(operation.number for operation in replaced)
    return replace(plan.with_notices(*notices), replaces=replaces)
