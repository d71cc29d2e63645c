"""Making a branch's result the workspace's."""

import os
from collections.abc import Callable, Iterator, Sequence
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
    present_doubts,
    shell_edit_doubts,
    unsure_doubts,
)
from turnback.engine.operations.earlier_adopts import (
    adopted_relatives,
    not_built_on,
    started_together,
    take_back,
)
from turnback.engine.operations.git_rows import GitRows, other_branch_doubts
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

_Replaced = Callable[[BranchFiles, list[Operation]], list[Operation]]


async def plan_adopt(
    catalog: Catalog,
    branch: Branch,
    choice: Choice = NO_CHOICE,
    *,
    instead: bool | None = None,
    as_winner: bool = False,
) -> Plan:
    """With `instead`, whatever was adopted from a relative's worktree comes out again.

    If that is left open, the attempts that were started with the branch come out, and `as_winner`,
    every relative that it does not build on.
    """

    def replaced(files: BranchFiles, adoptions: list[Operation]) -> list[Operation]:
        if instead is None:
            return (not_built_on if as_winner else started_together)(files, adoptions)
        return adoptions if instead else []

    worktree = catalog.worktree(branch)
    if worktree is None:
        require_directory(branch)
        files = await open_files(catalog, branch)
        plan = await reading(_in_place, files, choice, replaced)
        rivals = await reading(lambda: [files.record(turn) for turn in _rivals(files, files)])
        return await with_others_named(plan, rivals)
    if not os.path.isdir(worktree.origin):
        raise Refusal(
            f"The original directory {worktree.origin} is gone. "
            "Say where it went with `turnback move`."
        )
    files = await open_files(catalog, branch)
    plan = await reading(_from_worktree, files, worktree, choice, replaced)
    for member in catalog.family(branch):
        if workspace_of(catalog, member).root == worktree.origin:
            return plan.telling(*await reading(_staying, await open_files(catalog, member), files))
    return plan


def _in_place(files: BranchFiles, choice: Choice, replaced: _Replaced) -> Plan:
    """For a branch that shared the directory: its relatives' turns go, and its own come back."""
    catalog, branch, journal, ledger = files.catalog, files.branch, files.journal, files.ledger
    planner, adoptions = (
        Planner(files.workspace, choice, journal),
        adopted_relatives(files, journal),
    )
    _require_what_came_back(files)
    take_back(planner, rivals := replaced(files, adoptions))

    rewrites = {}
    for path in files.by_path.paths():
        file = ledger.of(path)
        rewrite = replay_turns(ledger.scratch, file.story, file.rests, ledger.wanted(path))
        # Where the person kept the file in a conflict, they have had their say.
        if rewrite and not all(path in journal.marked(p.key, "kept") for p in rewrite.portions):
            rewrites[path] = rewrite
    chosen = _add(planner, files, rewrites)
    planner.marks += [portion.mark for rewrite in chosen.values() for portion in rewrite.portions]
    git, going = (
        GitRows(files.workspace, NO_CHOICE),
        [] if choice.hunks else _rivals(files, files),
    )
    for turn in going:
        record = files.record(turn)
        planner.notices += [notice.under(f"“{turn.prompt[:40]}”") for notice in record.notices]
        planner.notices += [*git_findings(record, git), *commits_staying(record, git)]
        offer_unattributed(planner, files, turn)
    if passages := [path for path, rewrite in chosen.items() if rewrite.wrote_over]:
        planner.notices.append(Kind.WROTE_OVER.about(*passages))
    planner.notices += [*undone_but_wanted(files), *present_doubts(catalog, files.workspace)]
    plan = planner.finish("adopt", f"adopt {branch.id[:8]}", [branch.id])
    for turn in files.history.own[-1:]:
        then = files.record(turn).git.standing
        plan = plan.telling(*other_branch_doubts(git.root, git.now, then, "This session ran"))
    plan = unsure_doubts([files.record(turn) for turn in going], git.added_to(plan))
    plan = plan.telling(*shell_edit_doubts(map(files.record, files.turns), plan))
    return _beside(plan, catalog, adoptions, replacing=rivals)


def _require_what_came_back(files: BranchFiles) -> None:
    """A branch that came back from a worktree has that worktree's files only through its adopt."""
    catalog, journal = files.catalog, files.journal
    left = catalog.worktrees_left(files.branch)
    adopts = [(op, op.adoption.worktree) for op in journal.operations if op.adoption]
    standing = {worktree for op, worktree in adopts if journal.is_in_force(op)}
    for operation, worktree in adopts:
        source = catalog.branches.get(operation.branches[0])
        if source and worktree in left and worktree not in standing:
            raise Refusal(
                f"This branch goes on from “{one_line(source.title, 40)}”, which is no longer "
                f"adopted. Adopt that one first ({source.id[:8]})."
            )


def _left_behind(unrecorded: list[str], worktree: Worktree) -> list[Notice]:
    """Dependencies and caches are nobody's work, so an adopt is whole without them."""
    roots = (worktree.path, worktree.origin)  # the worktree may have been removed
    work = [path for path in unrecorded if not any(is_rebuildable(r, path) for r in roots)]
    work = [path for path in work if not path.endswith(LOCAL_SETTINGS)]  # turnback writes it
    folders = {folder for path in unrecorded for folder in (*parents_of(path), path)}
    installed = [f for f in sorted(folders) if any(dependency_kind(f"{r}/{f}") for r in roots)]
    found = {Kind.NOT_ADOPTED: work, Kind.DEPENDENCIES_STAY: installed}
    return [kind.about(*paths) for kind, paths in found.items() if paths]


def _from_worktree(
    files: BranchFiles, worktree: Worktree, choice: Choice, replaced: _Replaced
) -> Plan:
    """The merge base is the worktree's first snapshot, advanced for each path that was adopted."""
    catalog, branch = files.catalog, files.branch
    journal = Journal(target := Workspace(catalog.folders.data, worktree.origin))
    base, result = Tree(files.trees, worktree.base), resolve(files, Result())
    if gone := [notice.text for notice in result.notices if notice.kind is Kind.WORKTREE_GONE]:
        raise Refusal(gone[0])
    changes = base.with_paths(dict(adopted_states(target, journal, worktree))).diff(result)
    rewrites = {change.path: Rewrite(change) for change in changes if change.is_recorded}
    notices = [*result.notices, *present_doubts(catalog, target)]
    notices += present_doubts(catalog, files.workspace)
    if not choice.hunks:
        notices += _left_behind([c.path for c in changes if not c.is_recorded], worktree)
    adoptions = adopted_relatives(files, journal)
    (git := GitRows(target, choice)).bring(worktree.path)
    notices += other_branch_doubts(git.root, git.now, worktree.standing, "This fork was made")

    def plan_replacing(rivals: list[Operation]) -> Plan:
        planner = Planner(target, choice, journal)
        take_back(planner, rivals)
        chosen = _add(planner, files, rewrites)
        planner.notices += notices
        homes = (other.id for other in catalog.ancestors(branch) if not other.worktree)
        plan = planner.finish("adopt", f"adopt {branch.id[:8]}", [branch.id, *homes][:2])
        written = {step.path for step in plan.steps} - choice.skip
        # The base moves on only where the fork's change is really in the workspace now.
        taken: dict[str, State | None] = {
            path: rewrite.change.after
            for path, rewrite in chosen.items()
            if path in written or planner.is_settled(path)
        }
        plan = git.added_to(replace(plan, adoption=Adoption(worktree.path, taken)))
        return _beside(plan, catalog, adoptions, replacing=rivals)

    plan = plan_replacing(rivals := replaced(files, adoptions))
    if rivals or choice.picks or choice.on_conflict != "stop" or not plan.undecided:
        return plan
    # Two forks that changed the same lines are two answers to one question.
    brought = [(op, op.adoption) for op in adoptions if op.adoption]
    places = {its.worktree for _, its in brought if its.bases.keys() & set(plan.conflicts)}
    other = plan_replacing([op for op, its in brought if its.worktree in places])
    if settled := sorted(set(plan.conflicts) - set(other.conflicts)):
        return other.telling(Kind.RIVAL_CLASHES.about(*settled))
    return plan


def _add(planner: Planner, files: BranchFiles, rewrites: dict[str, Rewrite]) -> dict[str, Rewrite]:
    """Returns what the person picked of them."""
    planner.pickable |= {path: rewrite.change for path, rewrite in rewrites.items()}
    only = parts_named(
        files.store, planner.choice.hunks, chain(_shown(files), planner.pickable.values())
    )
    chosen = picked(files.store, rewrites, only, planner.choice.skip_hunks)
    for rewrite in chosen.values():
        planner.add(rewrite.change)
    return chosen


def _shown(files: BranchFiles) -> Iterator[Change]:
    """What `turnback diff` gives for the branch, and for each of its turns."""
    yield from resolve(files, ForkPoint()).diff(resolve(files, Result()))
    for turn in reversed(files.history.own):
        yield from files.record(turn).changes.values()


def _rivals(workspace: BranchFiles, adopted: BranchFiles) -> list[NumberedTurn]:
    """The applied turns in a workspace that are not the adopted branch's, newest first."""
    ours = {turn.key for turn in adopted.history.turns}
    return [t for t in workspace.turns[::-1] if t.key not in ours and is_applied(workspace, t)]


def _staying(original: BranchFiles, adopted: BranchFiles) -> list[Notice]:
    prompts = [f"“{turn.prompt[:40]}”" for turn in _rivals(original, adopted)]
    return [Kind.OTHERS_STAY.about(prompts=some(prompts))] if prompts else []


def _beside(
    plan: Plan, catalog: Catalog, adoptions: list[Operation], replacing: Sequence[Operation]
) -> Plan:
    """Says what becomes of the relatives that were adopted before."""
    notices = []
    for operation in adoptions:
        kind = Kind.RIVAL_REPLACED if operation in replacing else Kind.RIVAL_STAYS
        notices.append(kind.about(title=one_line(catalog.find(operation.branches[0]).title, 40)))
    replaces = tuple(operation.number for operation in replacing)
    return replace(plan.telling(*notices), replaces=replaces)
