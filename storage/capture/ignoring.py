"""Which paths a snapshot leaves out: what git would ignore, unless the repository tracks it."""

import os

from turnback.storage.errors import Failure
from turnback.storage.git.repository import git_folder, shared_git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.snapshots.state import parents_of
from turnback.storage.workspace.directory import Workspace

Memory = tuple[int, int, list[str]]  # the exclude file's and the index's times, and tracked paths


class IgnoreRules:
    def __init__(self, workspace: Workspace, memory: Memory | None) -> None:
        self.workspace = workspace
        folder, shared = git_folder(workspace.root), shared_git_folder(workspace.root)
        self._excludes = str(shared / "info" / "exclude") if shared else os.devnull
        excludes_time = _changed_at(self._excludes) if shared else 0
        index_time = _changed_at(str(folder / "index")) if folder else 0
        if memory and memory[:2] == (excludes_time, index_time):
            tracked = memory[2]
        else:
            tracked = self._tracked_though_ignored()
        self.memory: Memory = (excludes_time, index_time, tracked)
        self.changed = memory is None or (memory[0], memory[2]) != (excludes_time, tracked)
        self._asked_again = self.changed

    def ignored_among(self, paths: list[str], *, rules_changed: bool) -> set[str]:
        if not paths:
            return set()
        if rules_changed and not self._asked_again:
            self.memory = (*self.memory[:2], self._tracked_though_ignored())
            self._asked_again = True
        ignored = self._matching(paths).difference(self.memory[2], *map(parents_of, self.memory[2]))
        return ignored - self._tracked_by_nested_repositories(ignored)

    def _matching(self, paths: list[str]) -> set[str]:
        self.workspace.store.prepare()
        arguments = [
            *("-c", f"core.excludesFile={self._excludes}"),
            f"--git-dir={self.workspace.store.git_dir}",
            f"--work-tree={self.workspace.root}",
            *("check-ignore", "--no-index", "--stdin", "-z"),
        ]
        # The "./" keeps a name that starts with a colon from being read as pathspec magic.
        question = b"".join(b"./%s\0" % os.fsencode(path) for path in paths)
        done = git(arguments, self.workspace.root, question, check=False)
        if done.returncode > 1:
            said = os.fsdecode(done.stderr).strip()
            raise Failure(f"git could not read the ignore rules: {said}")
        return {os.fsdecode(path[2:]) for path in done.stdout.split(b"\0") if path}

    def _tracked_though_ignored(self) -> list[str]:
        return _tracked(self.workspace.root, "--ignored", "--exclude-standard")

    def _tracked_by_nested_repositories(self, paths: set[str]) -> set[str]:
        """A submodule's files are its own, whatever the rules above it say."""
        kept: set[str] = set()
        for folder in {parent for path in paths for parent in parents_of(path)}:
            for path in _tracked(self.workspace.absolute(folder)):
                kept.update(f"{folder}/{name}" for name in (path, *parents_of(path)))
        return kept


def _tracked(root: str, *only: str) -> list[str]:
    listed = git_says(["ls-files", "-z", "--cached", *only], root) if git_folder(root) else ""
    return [path for path in listed.split("\0") if path]


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0
