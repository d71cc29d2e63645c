"""What a call had git do to the files. It is worked out as the call ends, while git still knows."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from turnback.storage.capture.git_state import load_git_state
from turnback.storage.git.entries import contents_of
from turnback.storage.git.running import git, git_says
from turnback.storage.git.state import (
    LINK,
    SUBMODULE,
    GitState,
    HeadMove,
    entries_of,
    moves_between,
    moves_since,
    stash_of,
)
from turnback.storage.git.writing import objects_lacking
from turnback.storage.shell_text import throws_away
from turnback.storage.snapshots.state import Change, State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.text.merge import merge
from turnback.storage.workspace.directory import Workspace


class _Checkout(NamedTuple):
    """Git changed the files from those of one commit to those of another."""

    source: str
    target: str


def with_gits_part(
    workspace: Workspace, start: Observation, opened: Observation, closed: Observation, command: str
) -> Observation:
    """Returns `closed` with what the call had git do: bring changes, throw some away, or commit.

    Undo treats what a pull or a checkout brought differently from what the agent wrote. `start` is
    the turn's first observation, and `opened` and `closed` frame the call.
    """
    root, store = workspace.root, workspace.store
    old, new = load_git_state(store, opened.git), load_git_state(store, closed.git)
    if old.get("moves") != new.get("moves") and _is_another_repository(root, old, opened.time):
        return closed._replace(git="")
    moves = _moves_of_head(root, old, new, opened.time, command)
    files = _ChangedFiles(workspace, Trees(store).diff(opened.whole, closed.whole))

    brought = []
    if files.changes:
        checkouts = _checkouts_in(old.get("commit", ""), moves)
        stashes = _applied_stashes(load_git_state(store, start.git), old, new, command)
        brought = files.brought_by(checkouts, stashes)
    thrown = files.as_committed(new.get("commit", "")) if throws_away(command) else []
    made = [move.commit for move in moves if move.makes_a_commit]
    return closed._replace(brought=tuple(brought), thrown=tuple(thrown), made=tuple(made))


def checked_out(workspace: Workspace, seen: list[Change], source: str, target: str) -> list[Change]:
    """Returns what going from one commit to another did to the files that were `seen` to change."""
    return _ChangedFiles(workspace, seen).between(source, target)


def _moves_of_head(
    root: str, old: GitState, new: GitState, since: float, command: str
) -> list[HeadMove]:
    """Returns where HEAD went between two states of git, oldest first.

    Without a reflog, the one move is guessed from the command. Another tool's move onto commits
    that it has just made is relabelled as a commit.
    """
    commit = old.get("commit", "")
    if "commit" not in new:  # as after `checkout --orphan`: no commit has brought anything
        return []
    moves = moves_since(root, old) if old.get("moves") != new.get("moves") else []
    if not moves and commit != new["commit"]:  # there is no reflog
        how = next((word for word in command.split() if word in ("reset", "commit")), "")
        moves = [HeadMove(new["commit"], 0, how)]
    understood = []
    for move in moves:
        is_anothers_commit = not move.is_gits_own and _are_new(root, commit, move, old, since)
        understood.append(move._replace(message="commit") if is_anothers_commit else move)
        commit = move.commit
    return understood


def _are_new(root: str, source: str, move: HeadMove, old: GitState, since: float) -> bool:
    """Whether a move of HEAD from `source` led only through commits that the call has made.

    That is how another tool, such as jj, is seen to commit: its reflog lines are all alike.
    """
    excluded = [f"^{source}"] if source else []
    listed = git_says(["rev-list", "--timestamp", move.commit, *excluded, "--"], root)
    gained = [line.split() for line in listed.splitlines()]
    known = set(old.values())
    return bool(gained) and all(
        int(made_at) >= int(since) and commit not in known for made_at, commit in gained
    )


def _is_another_repository(root: str, old: GitState, since: float) -> bool:
    """Whether the call replaced the repository, as by `git init` or a clone in its place.

    The reflog then begins anew and the old HEAD is gone, so the two states cannot be compared.
    """
    messages = (move.message for move in moves_between(root, since, float("inf")))
    has_begun = any(message.startswith(("commit (initial)", "clone")) for message in messages)
    return has_begun and objects_lacking(root, [old.get("commit", "")])


def _checkouts_in(commit: str, moves: list[HeadMove]) -> list[_Checkout]:
    """Returns the moves of HEAD, from `commit` on, by which git brought changes into the files.

    Moves that follow each other are joined. A commit changes no file, and a reset only throws away.
    """
    checkouts: list[_Checkout] = []
    for move in moves:
        if move.commit != commit and not (move.is_commit or move.message.startswith("reset")):
            goes_on = checkouts and checkouts[-1].target == commit
            source = checkouts.pop().source if goes_on else commit
            checkouts.append(_Checkout(source, move.commit))
        commit = move.commit
    return checkouts


def _applied_stashes(start: GitState, old: GitState, new: GitState, command: str) -> list[str]:
    """Returns the stash entries from before the turn that a command put back into the files.

    What the turn itself stashed and took back is its own doing, and comes to nothing.
    """
    words = command.replace(";", " ").replace("&", " ").split()
    if "stash" not in words or {"pop", "apply", "branch"}.isdisjoint(words):
        return []
    dropped = [entry for entry in stash_of(old) if entry not in stash_of(new)]
    applied = dropped or _stashes_named(command, words, stash_of(old))
    return [entry for entry in applied if entry in stash_of(start)]


def _stashes_named(command: str, words: list[str], stash: list[str]) -> list[str]:
    """Returns the entries that a `git stash apply` or `pop` names, or by default the newest.

    An apply leaves its entry in the stash, as does a pop that conflicts, so only the command tells.
    """
    after_stash = words[words.index("stash") + 1 :]
    if not after_stash or after_stash[0] not in ("apply", "pop"):
        return []
    named = [entry for number, entry in enumerate(stash) if f"stash@{{{number}}}" in command]
    return named or stash[:1]


class _Entry(NamedTuple):
    """A file in a commit."""

    mode: str
    blob: str


class _ChangedFiles:
    """The files that were seen to change, to be compared with what commits hold of them."""

    def __init__(self, workspace: Workspace, changes: Iterable[Change]) -> None:
        self.root, self.store = workspace.root, workspace.store
        self.changes = {
            change.path: change for change in changes if change.is_recorded and change.is_of_a_file
        }
        self.entries = cache(partial(entries_of, self.root))

    def brought_by(self, checkouts: list[_Checkout], stashes: list[str]) -> list[Change]:
        """Returns what git did to these files by the checkouts, and then by the stash entries."""
        brought = []
        for source, target in checkouts:
            brought += self.between(source, target)
        for entry in stashes:
            commit, _, _ = entry.partition(" ")
            brought += self._from_stash(commit, {change.path: change.after for change in brought})
        return brought

    def between(self, source: str, target: str) -> list[Change]:
        """Returns how these files differ between two commits, as git would check them out."""
        old, new = self.entries(source), self.entries(target)
        paths = [path for path in self.changes if old.get(path) != new.get(path)]
        before = self._checked_out(old, {path: self.changes[path].before for path in paths})
        after = self._checked_out(new, {path: self.changes[path].after for path in paths})
        return [Change(path, before.get(path), after.get(path)) for path in paths]

    def as_committed(self, commit: str) -> list[str]:
        """Returns the changed paths that ended up just as a commit has them, as after a reset."""
        entries = self.entries(commit)
        left = {path: change.after for path, change in self.changes.items() if path in entries}
        committed = self._checked_out(entries, left)
        return [path for path, state in left.items() if committed.get(path) == state]

    def _from_stash(self, commit: str, so_far: dict[str, State | None]) -> Iterator[Change]:
        """Yields what applying a stash commit did, by merging it into the files as git would.

        `so_far` has the files that git changed earlier in the call. Where the merge conflicts, the
        result is taken to be what the call left.
        """
        stashed = self.between(f"{commit}^", commit)
        if untracked := git_says(["rev-parse", "-q", "--verify", f"{commit}^3"], self.root):
            stashed += self.between("", untracked)
        for path, before, after in stashed:
            found = so_far.get(path, self.changes[path].before)
            merged = merge(self.store, found, before, after)
            yield Change(path, found, self.changes[path].after if merged.conflict else merged.state)

    def _checked_out(
        self, entries: dict[str, str], seen: dict[str, State | None]
    ) -> dict[str, State]:
        """Returns the paths of `seen` as git would check them out of a commit with these entries.

        Git stores neither line ends nor all permissions as they are on disk, so those follow the
        state that each path was `seen` in. A path that the commit has no file for is left out.
        """
        files = _files_among(entries, seen)
        differing = [path for path, entry in files.items() if not _has_blob(seen[path], entry.blob)]
        blobs = contents_of(self.root, [files[path].blob for path in differing])
        contents = dict(zip(differing, blobs, strict=True))
        filtered = self._filtered(differing)
        states = {}
        for path, (mode, blob) in files.items():
            on_disk = _if_same_kind(seen[path], mode)
            if path in contents:
                data = self._with_line_ends_of(on_disk, contents[path])
                # What a filter such as LFS would make of it is not known, so take what is there.
                blob = on_disk.blob if on_disk and path in filtered else self.store.put(data)
            states[path] = _state_of(mode, blob, on_disk)
        return states

    def _with_line_ends_of(self, on_disk: State | None, data: bytes) -> bytes:
        """Gives a committed text CRLF line ends if the file on disk has them, as git would."""
        if on_disk and b"\r\n" not in data and b"\r\n" in self.store.get(on_disk.blob):
            return data.replace(b"\n", b"\r\n")
        return data

    def _filtered(self, paths: list[str]) -> set[str]:
        """Returns the paths that git runs through a filter, such as LFS, at a checkout."""
        if not paths:
            return set()
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        answer = git(["check-attr", "-z", "--stdin", "filter"], self.root, asked).stdout
        values = answer.split(b"\0")[2::3]  # each answer is a path, the attribute and its value
        return {path for path, value in zip(paths, values, strict=True) if value != b"unspecified"}


def _files_among(entries: dict[str, str], paths: Iterable[str]) -> dict[str, _Entry]:
    """Parses a commit's entries for these paths, leaving out submodules and paths that it lacks."""
    files = {}
    for path in paths:
        if path in entries and not entries[path].startswith(SUBMODULE):
            mode, blob, _stage = entries[path].split(" ")
            files[path] = _Entry(mode, blob)
    return files


def _has_blob(state: State | None, blob: str) -> bool:
    return state is not None and state.blob == blob


def _if_same_kind(state: State | None, mode: str) -> State | None:
    """Returns the state if it is a link or a file just as git's `mode` says, else None."""
    kind = "link" if mode == LINK else "file"
    return state if state and state.kind == kind else None


def _state_of(mode: str, blob: str, on_disk: State | None) -> State:
    """Turns a commit's file into a state, with the disk's permissions where git's agree.

    Git records only whether a file is executable, so 600 on disk agrees with git's 644.
    """
    if mode == LINK:
        return State("link", 0, blob)
    bits = int(mode, 8) & 0o777
    if on_disk and (on_disk.mode & 0o100) == (bits & 0o100):
        return State("file", on_disk.mode, blob)
    return State("file", bits, blob)
