"""Having git make a plan's commits. Only `apply` calls it.

It works as `git commit -- PATHS` does. The index's lock is held throughout, and git commits a copy
of the index that has HEAD's files and the chosen ones. After each commit the journal is told, and
then the real index follows.

HEAD can drift from what the plan counted on, by another's commit or by a hook that reformats. A
planned file is then merged onto what HEAD really has, so that the commit reverts none of that:

    the plan counted on    a b c
    HEAD has               A b c    a hook changed a in the series' first commit
    the plan commits       a b C
    git is given           A b C
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from turnback.storage.errors import Refusal
from turnback.storage.git import entries
from turnback.storage.git.commit_command import (
    RefusedByGit,
    run_commit,
    tidy_up,
)
from turnback.storage.git.commits import Commit, is_pushed, read_commit, tree_of
from turnback.storage.git.entries import UNMERGED, Differing, is_file, mode_of
from turnback.storage.git.habits import Voice
from turnback.storage.git.index_lock import IndexLock
from turnback.storage.git.repository import read_head
from turnback.storage.git.running import git
from turnback.storage.git.writing import (
    GitWrite,
    chained,
    moving,
    write_git,
)
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State
from turnback.storage.strings import some
from turnback.storage.text.merge import merge
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.adding import add_to_index
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, MadeCommit, Operation
from turnback.storage.workspace.plan import Commits, NewCommit
from turnback.storage.workspace.put_aside import guarding_the_rest
from turnback.storage.workspace.restaging import Blobs, NewEntry, following_commit, stored
from turnback.storage.workspace.writing import StalePlan

_OVERTAKEN = "Someone else has committed meanwhile."


def make_commits(
    workspace: Workspace,
    lock: IndexLock,
    journal: Journal,
    operation: Operation,
    commits: Commits,
    voice: Voice,
) -> Operation:
    """Have git make a plan's series of commits, one by one, with the user's hooks.

    Returns the operation with those commits and its writes to git. The caller releases the lock.
    """
    lock.take()
    series = _Series(lock, journal, operation, commits, voice)
    as_committed = dict(commits.in_base)
    for commit in commits.series:
        stop_if_abandoned()
        as_committed |= commit.files
        at_risk = as_committed if commits.habits.may_ask else {}
        with guarding_the_rest(workspace, at_risk, commits.store, operation.token):
            series.make(commit)
    stop_if_abandoned()
    if commits.habits.tidies_up:
        tidy_up(lock.root)
    return series.operation


def require_no_conflicts(staged: Mapping[str, Differing]) -> None:
    """Refuse to commit while the index has unmerged paths, as `git commit` does."""
    if unmerged := sorted(path for path in staged if staged[path].new == UNMERGED):
        raise Refusal(f"git has unmerged paths: {some(unmerged)}. Resolve them and `git add` them.")


class _Series:
    """Makes a plan's commits in order, and keeps track of HEAD and the journal between them."""

    def __init__(
        self, lock: IndexLock, journal: Journal, operation: Operation, plan: Commits, voice: Voice
    ) -> None:
        """Prepare to make a plan's commits, noting what others have committed meanwhile."""
        self.operation = operation
        self._lock, self._journal, self._plan, self._voice = lock, journal, plan, voice
        self._root, self._head = lock.root, plan.head
        self._by_others: dict[str, Differing] = {}  # what was committed since the files were picked
        if plan.base != plan.head.commit:
            self._by_others = entries.between(lock.root, plan.base, plan.head.commit)
        # Where HEAD is not what the plan's files count on: by others' commits, and by hooks.
        self._drift = dict(self._by_others)

    def make(self, commit: NewCommit) -> None:
        """Make the series' next commit on HEAD, journal it, and bring the real index up to it."""
        root, parent = self._root, self._head
        if read_head(root) != parent:
            raise StalePlan(_OVERTAKEN)
        staged = entries.staged_over(root, parent.commit)
        require_no_conflicts(staged)
        index = self._index_for(commit, has_staged=bool(staged))
        meant = tree_of(root, index)
        changed = entries.between(root, parent.commit, meant)
        if not changed:
            raise Refusal("HEAD has those changes already, so there is nothing to commit.")
        made = self._commit(index.replace(self._lock.to_commit), commit.message)

        self._head = parent._replace(commit=made.name)
        by_hooks = {}
        if made.tree != meant:
            changed = entries.between(root, parent.commit, made.name)
            by_hooks = self._note_what_hooks_did(meant, made.name)
        unfinished = self._partly_committed(commit, by_hooks)
        following = following_commit(root, changed, staged, unfinished, commit.sources)
        self._journal_commit(
            MadeCommit(made.name, made.subject, tuple(sorted(commit.files)), tuple(by_hooks)),
            [*moving(parent, made.name), *following],
        )
        self._update_real_index(following, has_staged=bool(staged))

    def _index_for(self, commit: NewCommit, *, has_staged: bool) -> Path:
        """Build the index that git will commit: HEAD's files and the commit's, but nothing staged.

        It is a copy, so what the person has staged stays in the real one. `has_staged` says whether
        they have staged anything, which then has to be taken out of the copy.
        """
        root, index = self._root, self._lock.copy_of_index()
        if has_staged:  # this keeps the flags of the entries, and what git knows of their files
            emptied = ["-i", "--reset", self._head.commit] if self._head.commit else ["--empty"]
            git(["read-tree", *emptied], root, index=index, as_user=True)
        add_to_index(root, index, self._plan.store, commit.files)
        if drifted := sorted(commit.files.keys() & self._drift):
            self._keep_drift(index, drifted)
        return index

    def _note_what_hooks_did(self, meant: str, made: str) -> dict[str, Differing]:
        """Return the paths in which hooks made the commit `made` differ from the tree `meant`.

        They are also noted in `_drift`, the files that HEAD has otherwise than planned, so that
        later commits of the series do not revert the hooks' work.
        """
        by_hooks = entries.between(self._root, meant, made)
        for path, (ours, theirs) in by_hooks.items():
            counted_on = self._drift[path].old if path in self._drift else ours
            self._drift[path] = Differing(counted_on, theirs)
        return by_hooks

    def _update_real_index(self, writes: Sequence[GitWrite], *, has_staged: bool) -> None:
        """Bring the user's index up to the new commit, keeping whatever else they had staged."""
        lock = self._lock
        if has_staged:
            write_git(lock, writes, self.operation.title)
            lock.to_commit.unlink()
        else:  # then the copy is all that the real one should be
            lock.make_real(lock.to_commit)
        if self._plan.habits.may_ask:
            lock.point_at_real()

    def _keep_drift(self, index: Path, paths: list[str]) -> None:
        """In the index to commit, merge the planned `paths` onto what HEAD really has of them.

        A hook or another person changed them in HEAD after the plan was made, and that must stay.
        """
        root = self._root
        differing = entries.between(root, self._head.commit, tree_of(root, index))
        planned = {p: differing[p].new if p in differing else self._drift[p].new for p in paths}
        blobs = Blobs(root, (e for p in paths for e in (*self._drift[p], planned[p])))
        merged = stored(root, {p: self._merged_onto_head(p, planned[p], blobs) for p in paths})
        entries.put_entries(root, index, merged)
        self._drift |= {path: Differing(planned[path], merged[path]) for path in paths}

    def _merged_onto_head(self, path: str, planned: str, blobs: Blobs) -> str | NewEntry:
        """Merge a path's planned index entry with what HEAD has gained there since the plan.

        In a clash the plan wins over a hook, which gets its say again. A clash with another
        person's commit is refused.
        """
        counted_on, actual = self._drift[path]
        if actual in (counted_on, planned):
            return planned
        store = Scratch(Path(os.devnull))
        sides = (actual, counted_on, planned)
        merged = None
        if all(map(is_file, sides)):
            now, old, new = (State("file", int(mode_of(e), 8), store.put(blobs[e])) for e in sides)
            merged = merge(store, now, old, new)
        if path in self._by_others and (merged is None or merged.overlaps):
            raise Refusal(
                f"Someone else has committed a change to the same lines of {path}. Review the "
                "file again."
            )
        if merged and merged.state:
            return NewEntry(f"{merged.state.mode:o}", store.get(merged.state.blob))
        return planned

    def _commit(self, index: Path, message: str) -> Commit:
        """Run `git commit` on an index file, and return the commit that HEAD is at afterwards.

        That can differ from the one made, since a post-commit hook may amend it. If someone else's
        commit came first, ours is taken off again where that is safe, and StalePlan is raised.
        """
        root, file = self._root, self._lock.message
        file.write_bytes(message.encode(errors="surrogateescape"))
        # A fixup that is about to be folded is a step of the operation, and no commit to list.
        is_fixup = self.operation.traits.commits_are_fixups
        logged_as = f"turnback: {self.operation.title}" if is_fixup else ""
        try:
            made = read_commit(root, run_commit(root, index, file, self._voice, logged_as))
        except RefusedByGit:
            index.unlink()  # so that nobody's commit of the same files is taken for ours
            if read_head(root) != self._head:
                raise StalePlan(_OVERTAKEN) from None
            raise
        now = read_head(root)
        # A `git commit` that had begun before the lock was taken can land just ahead of ours.
        if made.parent != self._head.commit or now.ref != self._head.ref:
            if now.commit == made.name and not is_pushed(root, made.name):
                index.unlink()
                write_git(self._lock, [GitWrite(now.ref, made.name, made.parent)], _OVERTAKEN)
            raise StalePlan(_OVERTAKEN)
        return made if now.commit == made.name else read_commit(root, now.commit)

    def _partly_committed(
        self, commit: NewCommit, by_hooks: Mapping[str, Differing]
    ) -> dict[str, bytes | None]:
        """The contents of the working files of which a commit has only a part.

        They are needed to tell which of the person's staged lines should stay staged. A file that a
        hook rewrote has None.
        """
        contents: dict[str, bytes | None] = {}
        for path, state in commit.files.items():
            working = self._plan.working[path]
            if working and working.kind == "file" and working != state:
                contents[path] = None if path in by_hooks else self._plan.store.get(working.blob)
        return contents

    def _journal_commit(self, made: MadeCommit, writes: Sequence[GitWrite]) -> None:
        """Add a new commit and its writes to the pending operation, for a rollback to find."""
        operation = self.operation
        self.operation = replace(
            operation, git=chained(operation.git, writes), commits=(*operation.commits, made)
        )
        self._journal.begin(self.operation)
