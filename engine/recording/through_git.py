"""What a call had git do to the files. It is worked out as the call ends, while git still knows."""

import os
from collections.abc import Iterator
from functools import cache, partial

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


def with_gits_part(
    workspace: Workspace, start: Observation, opened: Observation, closed: Observation, command: str
) -> Observation:
    """`start` is how the turn began."""
    root, store = workspace.root, workspace.store
    old, new = (load_git_state(store, seen.git) for seen in (opened, closed))
    if old.get("moves") != new.get("moves") and _is_another_repository(root, old, opened.time):
        return closed._replace(git="")
    moves = _moves_of_head(root, old, new, opened.time, command)
    changes = Trees(store).diff(opened.whole, closed.whole)
    call = _Call(workspace, [c for c in changes if c.is_recorded and c.is_of_a_file])

    brought = []
    if call.changes:
        for source, target in _bringing(old.get("commit", ""), moves):
            brought += call.between(source, target)
        for entry in _unshelved(load_git_state(store, start.git), old, new, command):
            brought += call.from_stash(entry.partition(" ")[0], {c.path: c.after for c in brought})
    return closed._replace(
        brought=tuple(brought),
        thrown=tuple(call.as_committed(new.get("commit", ""))) if throws_away(command) else (),
        made=tuple(move.commit for move in moves if move.makes_a_commit),
    )


def checked_out(workspace: Workspace, seen: list[Change], source: str, target: str) -> list[Change]:
    """What going from one commit to another did to the files that were seen to change."""
    files = [change for change in seen if change.is_recorded and change.is_of_a_file]
    return _Call(workspace, files).between(source, target)


def _moves_of_head(
    root: str, old: GitState, new: GitState, since: float, command: str
) -> list[HeadMove]:
    """Where HEAD went between two states, oldest first."""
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
    """Whether a move led only through commits that were made during the call.

    That is how another tool, such as jj, is seen to commit: its reflog lines are all alike.
    """
    asked = ["rev-list", "--timestamp", move.commit, *([f"^{source}"] if source else []), "--"]
    gained = [line.split() for line in git_says(asked, root).splitlines()]
    known = set(old.values())
    return bool(gained) and all(int(at) >= int(since) and name not in known for at, name in gained)


def _is_another_repository(root: str, old: GitState, since: float) -> bool:
    messages = (move.message for move in moves_between(root, since, float("inf")))
    has_begun = any(message.startswith(("commit (initial)", "clone")) for message in messages)
    return has_begun and objects_lacking(root, [old.get("commit", "")])


def _bringing(commit: str, moves: list[HeadMove]) -> list[tuple[str, str]]:
    """From which commit to which git changed the files. A reset throws away, and brings nothing."""
    spans: list[tuple[str, str]] = []
    for move in moves:
        if move.commit != commit and not (move.is_commit or move.message.startswith("reset")):
            goes_on = spans and spans[-1][1] == commit
            spans.append((spans.pop()[0] if goes_on else commit, move.commit))
        commit = move.commit
    return spans


def _unshelved(start: GitState, old: GitState, new: GitState, command: str) -> list[str]:
    """What the turn itself shelved and took back is its own doing, and comes to nothing."""
    words = command.replace(";", " ").replace("&", " ").split()
    if "stash" not in words or {"pop", "apply", "branch"}.isdisjoint(words):
        return []
    gone = [entry for entry in stash_of(old) if entry not in stash_of(new)]
    if not gone and {"apply", "pop"} & {*words[words.index("stash") + 1 :][:1]}:
        named = (e for n, e in enumerate(stash_of(old)) if f"stash@{{{n}}}" in command)
        gone = list(named) or stash_of(old)[:1]
    return [entry for entry in gone if entry in stash_of(start)]


class _Call:
    def __init__(self, workspace: Workspace, changes: list[Change]) -> None:
        self.root, self.store = workspace.root, workspace.store
        self.changes = {change.path: change for change in changes}
        self.entries = cache(partial(entries_of, self.root))

    def between(self, source: str, target: str) -> list[Change]:
        old, new = self.entries(source), self.entries(target)
        paths = [path for path in self.changes if old.get(path) != new.get(path)]
        states = zip(self._states(old, paths, 1), self._states(new, paths, 2), strict=True)
        return [Change(path, *pair) for path, pair in zip(paths, states, strict=True)]

    def from_stash(self, commit: str, so_far: dict[str, State | None]) -> Iterator[Change]:
        shelved = self.between(f"{commit}^", commit)
        if untracked := git_says(["rev-parse", "-q", "--verify", f"{commit}^3"], self.root):
            shelved += self.between("", untracked)
        for path, before, after in shelved:
            found = so_far.get(path, self.changes[path].before)
            merged = merge(self.store, found, before, after)
            yield Change(path, found, self.changes[path].after if merged.conflict else merged.state)

    def as_committed(self, commit: str) -> list[str]:
        entries = self.entries(commit)
        paths = [path for path in self.changes if path in entries]
        states = zip(paths, self._states(entries, paths, 2), strict=True)
        return [path for path, state in states if state == self.changes[path].after]

    def _states(self, entries: dict[str, str], paths: list[str], side: int) -> list[State | None]:
        """Each path as git would check it out, with the permissions of one side of its change."""
        found = {
            p: entries[p].split(" ") for p in paths if entries.get(p, SUBMODULE)[:6] != SUBMODULE
        }
        seen: dict[str, State | None] = {path: self.changes[path][side] for path in paths}  # type: ignore[misc]
        unlike = [p for p, (_, name, _) in found.items() if not (s := seen[p]) or s.blob != name]
        contents = dict(
            zip(unlike, contents_of(self.root, [found[p][1] for p in unlike]), strict=True)
        )
        filtered = self._filtered(unlike)

        def state_of(path: str) -> State:
            (mode, blob, _), like = found[path], seen[path]
            like = like if like and like.kind == ("link" if mode == LINK else "file") else None
            if path in contents:
                data = contents[path]
                if like and b"\r\n" not in data and b"\r\n" in self.store.get(like.blob):
                    data = data.replace(b"\n", b"\r\n")
                # What a filter such as LFS would make of it is not known, so take what is there.
                blob = like.blob if like and path in filtered else self.store.put(data)
            if mode == LINK:
                return State("link", 0, blob)
            bits = int(mode, 8) & 0o777
            return State(
                "file", like.mode if like and (like.mode ^ bits) & 0o100 == 0 else bits, blob
            )

        return [state_of(path) if path in found else None for path in paths]

    def _filtered(self, paths: list[str]) -> set[str]:
        if not paths:
            return set()
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        fields = git(["check-attr", "-z", "--stdin", "filter"], self.root, asked).stdout.split(
            b"\0"
        )
        return {p for p, value in zip(paths, fields[2::3], strict=True) if value != b"unspecified"}
