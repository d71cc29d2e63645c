"""Deleting a session, with its worktree, or leaving it to the archive.

The transcript goes first, in one step. Until then nothing has changed, and from then on the
deletion is only ever finished, by the next turnback to start if this one is killed.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.delivery.posting import discard_letters
from turnback.engine.files.ledger.adopts import adopted_states
from turnback.engine.files.ledger.turns import on_disk
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.records.from_checkpoint import checkpoint_of
from turnback.engine.files.records.path_mapper import PathMapper, workspace_of
from turnback.engine.files.tree import Tree
from turnback.engine.forking.worktrees import git_branch_for, require_no_agent
from turnback.engine.managing.handoff import handoff_folder
from turnback.engine.managing.naming import require_session
from turnback.engine.managing.session_files import (
    Split,
    all_but,
    outputs_kept_only_for,
    outputs_wanted_by_others,
)
from turnback.engine.runs.after_a_run import transcript_of
from turnback.engine.runs.resume import require_closed
from turnback.engine.sessions.after_a_kill import journalled
from turnback.engine.sessions.archive import archive_of, keep
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.engine.sessions.require_directory import require_record
from turnback.storage.archive.package import gather, paths_of
from turnback.storage.claude.backups import Checkpoint
from turnback.storage.claude.inherited import inherit
from turnback.storage.errors import Failure, Refusal
from turnback.storage.forks import Worktree
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.trees import Trees
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.unfinished import Deleting
from turnback.storage.upkeep.erasing import erase_unused
from turnback.storage.workspace.directory import WORKTREE_NOTE, Workspace
from turnback.storage.workspace.journal import Journal
from turnback.storage.worktrees.commits import keep_commits
from turnback.storage.worktrees.contents import (
    made_beside,
    unsaved_paths,
    whole_snapshot,
)
from turnback.storage.worktrees.location import worktrees_folder
from turnback.storage.worktrees.note import DamagedNote, read_note


class Deletion(Struct, frozen=True):
    """What deleting a session would remove and keep, or what it did."""

    id: str
    paths: tuple[str, ...]
    archived: bool  # whether a copy in the archive goes too
    abandoned_branches: int
    forks: tuple[str, ...]  # they stay, and hold copies of the turns they share
    kept: tuple[str, ...] = ()  # its files that stay, since others point at them or need them
    worktree: str | None = None  # goes too, since no other fork uses it
    unadopted: tuple[str, ...] = ()  # files that only the worktree has
    unknown: str | None = None  # why those cannot be listed
    git_branches: tuple[str, ...] = ()  # once it is done, those that keep the worktree's commits
    warnings: tuple[str, ...] = ()  # from archiving it first, or erasing its snapshots

    @property
    def loses_work(self) -> bool:
        """Whether the worktree that goes has, or may have, files that the project lacks."""
        return bool(self.unadopted or (self.unknown and self.worktree))


def plan_deletion(catalog: Catalog, branch: Branch) -> Deletion:
    """Lists all that deleting a session would remove, and what stays. Nothing is deleted."""
    require_session(branch, "deleted")
    require_closed(catalog, branch)
    members = _branches_in_session(catalog, branch)
    paths, kept = _files_to_delete(catalog, branch, members)
    deletion = Deletion(
        id=branch.id,
        paths=_texts(paths),
        archived=any(copy.session == branch.session for copy in archive_of(catalog).sessions()),
        abandoned_branches=len(members) - 1,
        forks=tuple(fork.id for fork in _forks_of(catalog, branch)),
        kept=_texts(kept),
    )
    if branch.damage:
        folder = worktrees_folder(catalog.folders.data)
        return replace(
            deletion,
            unknown=f"This fork's record is damaged, so any worktree it had stays in {folder}.",
        )
    worktree = _own_worktree(catalog, branch)
    return _with_worktree(catalog, deletion, worktree) if worktree else deletion


async def delete(catalog: Catalog, shown: Deletion) -> Deletion:
    """Deletes a session for good, with its worktree, its archived copy and its snapshots.

    It refuses if more would go by now than was `shown`. First the session's forks get the
    checkpoints that they share, and the project gets the worktree's commits.
    """
    await catalog.refresh()
    branch = catalog.find(shown.id)
    family = {member.id: await load_history(catalog, member) for member in catalog.family(branch)}
    forks = [family[fork.id] for fork in _forks_of(catalog, branch)]

    def remove() -> Deletion:
        deletion = plan_deletion(catalog, branch)
        more = {*deletion.paths, *deletion.unadopted} - {*shown.paths, *shown.unadopted}
        if more or (deletion.unknown and not shown.unknown):
            raise Refusal(
                "The session has gained files since they were listed, so nothing was deleted. "
                "Try again."
            )
        for fork in forks:
            _pass_checkpoints_on(catalog, branch.session, fork)
        worktree = _own_worktree(catalog, branch)
        if worktree:
            name, start = git_branch_for(branch), first_commit(worktree)
            branches = keep_commits(worktree.path, worktree.origin, start, name)
            deletion = replace(deletion, git_branches=branches)
        action = _deleting(branch, deletion.paths, worktree, for_good=True)
        _remove(catalog, _with_records(catalog, action, list(family.values())))
        discard_letters(catalog.folders, branch.id)
        return replace(deletion, warnings=tuple(erase_unused(catalog.folders.data)))

    deletion = await writing(remove)
    await catalog.refresh()
    return deletion


async def leave_to_archive(catalog: Catalog, branch: Branch) -> Deletion:
    """Archives a session as it is now, and then takes it out of Claude's folder."""
    require_session(branch, "moved")
    await writing(require_closed, catalog, branch)
    if not branch.file or branch.archived:
        raise Refusal(
            "This session is not in Claude's folder, so there is nothing to move to the archive."
        )
    file = Path(branch.file)
    archived = await reading(gather, file)
    warnings = tuple((await keep(catalog, [branch])).warnings)

    def remove() -> Deletion:
        not_archived = map(Path, archived.left_out)
        staying = {*not_archived, *outputs_wanted_by_others(catalog, branch)}
        paths, kept = all_but(paths_of(file), staying)
        if gather(file) != archived:
            raise Refusal(
                "The session changed while it was being archived, so it stays. Try again."
            )
        _remove(catalog, _deleting(branch, _texts(paths), None, for_good=False))
        return Deletion(branch.id, _texts(paths), False, 0, (), _texts(kept), warnings=warnings)

    deletion = await writing(remove)
    await catalog.refresh()
    return deletion


def _branches_in_session(catalog: Catalog, branch: Branch) -> list[Branch]:
    """Returns the branches that share a session's file: its live path and its abandoned ones."""
    return [other for other in catalog.branches.values() if other.session == branch.session]


def _files_to_delete(catalog: Catalog, branch: Branch, members: list[Branch]) -> Split:
    """Splits a session's files into those that go, and the outputs that others still point at."""
    transcripts = sorted({member.file for member in members if member.file and not member.archived})
    if not branch.file and (commands_only := transcript_of(catalog, branch.session)):
        transcripts.append(commands_only)
    wanted = outputs_wanted_by_others(catalog, branch)
    paths = [path for transcript in transcripts for path in paths_of(Path(transcript))]
    going, kept = all_but(paths, wanted)
    going += filter(Path.exists, (handoff_folder(catalog, member) for member in members))
    going += outputs_kept_only_for(catalog, branch, wanted)
    return Split(going, kept)


def _deleting(
    branch: Branch, paths: tuple[str, ...], worktree: Worktree | None, *, for_good: bool
) -> Deleting:
    """Describes a deletion as an action that the next turnback can finish if this one is killed."""
    path, origin = (worktree.path, worktree.origin) if worktree else ("", "")
    transcript = "" if branch.archived else branch.file
    # A worktree must not be taken apart where it stands, so it is left to its own removal.
    plain = tuple(p for p in paths if p not in (path, path + WORKTREE_NOTE))
    return Deleting(branch.session, transcript, plain, for_good, worktree=path, origin=origin)


def _with_records(catalog: Catalog, action: Deleting, family: list[History]) -> Deleting:
    """Adds to a deletion the logs of the turns that only this session has, and their undos."""
    own = [history for history in family if history.branch.session == action.session]
    relatives = [history for history in family if history.branch.session != action.session]
    turns = _turns_only_in(own, relatives)
    prompt_ids: set[str] = set()
    for turn in turns.values():
        for copy in turn.copies:
            prompt_ids.update(copy.turn.prompt_ids)
    journal = Journal(workspace_of(catalog, own[0].branch))
    operations = _operations_only_on(journal, {history.branch.id for history in own}, set(turns))
    return replace(action, prompt_ids=tuple(prompt_ids), operations=tuple(operations))


def _turns_only_in(own: list[History], relatives: list[History]) -> dict[str, NumberedTurn]:
    """Returns, by key, the turns of a session's own branches that no relative shares."""
    shared = {turn.key for history in relatives for turn in history.turns}
    return {turn.key: turn for history in own for turn in history.turns if turn.key not in shared}


def _operations_only_on(journal: Journal, branch_ids: set[str], turn_keys: set[str]) -> list[str]:
    """Returns the tokens of the operations that concern only these branches and turns.

    A redo goes with the undo that it reverses. An adopt stays, since it wrote to a project that
    goes on, and a relative can reverse it.
    """
    tokens = []
    with suppress(Failure):  # a damaged journal must not make a session impossible to delete
        for operation in journal.operations:
            first = journal.chain_to(operation)[0]
            marked_turns = {mark.turn for mark in first.marks}
            is_own = set(first.branches) <= branch_ids and marked_turns <= turn_keys
            if is_own and not first.traits.outlives_session:
                tokens.append(operation.token)
    return tokens


def _remove(catalog: Catalog, action: Deleting) -> None:
    """Carries out a deletion: it unlinks the transcript, and `journalled` then removes the rest."""
    with journalled(catalog.folders, catalog.database, action):
        if action.transcript:
            os.unlink(action.transcript)


def _forks_of(catalog: Catalog, branch: Branch) -> list[Branch]:
    """Returns the other sessions that were forked straight from any branch of this one."""
    members = {member.id for member in _branches_in_session(catalog, branch)}
    return [b for b in catalog.branches.values() if b.parent in members and b.id not in members]


def _own_worktree(catalog: Catalog, branch: Branch) -> Worktree | None:
    """Returns the branch's worktree if no other fork uses it, so that it goes with the session.

    Refuses if an agent is open there, or if a relative's record is damaged.
    """
    worktree = catalog.worktree(branch)
    if worktree is None:
        return None
    others = [fork.worktree for fork in catalog.forks.values() if fork.id != branch.session]
    if any(other and other.path == worktree.path for other in others):
        return None
    for relative in catalog.family(branch):
        require_record(relative)  # or nobody knows whether it uses this worktree too
    require_no_agent(catalog, worktree)
    return worktree


def _with_worktree(catalog: Catalog, deletion: Deletion, worktree: Worktree) -> Deletion:
    """Adds a worktree to a planned deletion, with the files that would be lost along with it."""
    path = worktree.path
    there = filter(os.path.lexists, (path, path + WORKTREE_NOTE))
    deletion = replace(deletion, worktree=path, paths=(*deletion.paths, *there))
    try:
        return replace(deletion, unadopted=tuple(sorted(work_only_in(catalog, worktree))))
    except Failure as error:  # damage must not make a fork impossible to delete
        return replace(deletion, unknown=str(error))


def work_only_in(catalog: Catalog, worktree: Worktree) -> set[str]:
    """Returns the files that would be lost with a worktree, present or removed. Fails on damage."""
    path, origin = worktree.path, worktree.origin
    workspace = Workspace(catalog.folders.data, path)
    tree = whole_snapshot(workspace, lambda: snapshot_now(catalog, workspace))
    only_here = _unadopted(Workspace(workspace.data, origin), worktree, tree)
    if os.path.isdir(path):
        only_here.update(unsaved_paths(workspace, origin, tree))
    return only_here.union(made_beside(path, origin))


def _unadopted(original: Workspace, worktree: Worktree, tree: str) -> set[str]:
    """Returns the files of the worktree's snapshot `tree` that an adopt would still bring."""
    trees, scratch = Trees(original.store), Scratch(original.data)
    adopted = dict(adopted_states(original, Journal(original), worktree))
    base = Tree(trees, worktree.base).with_paths(adopted)
    return {
        path
        for path, _, after in base.diff(Tree(trees, tree))
        if after and after.kind in ("file", "link") and on_disk(original, path, scratch) != after
    }


def first_commit(worktree: Worktree) -> str:
    """The commit that a worktree began on, or "" if that is not known."""
    try:
        return read_note(worktree.path).commit
    except DamagedNote:
        return ""


def _texts(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(map(str, paths))


def _pass_checkpoints_on(catalog: Catalog, session: str, fork: History) -> None:
    """Copies to a fork Claude's checkpoints of the turns that it shares with `session`.

    That session is about to be deleted, and without them the fork could not undo those turns.
    """
    mapper = PathMapper(catalog, fork.branch)
    for turn in fork.turns:
        is_shared = any(copy.session == session for copy in turn.copies)
        # A checkpoint that an earlier turn made cannot be read without that turn's own records.
        is_earlier = any(copy.checkpointed_with for copy in turn.copies)
        if is_shared and not is_earlier and not turn.as_filed.checkpoints:
            checkpoint = checkpoint_of(mapper, turn)
            if isinstance(checkpoint, Checkpoint):
                inherit(catalog.folders.data, fork.branch.session, turn.key, checkpoint)
