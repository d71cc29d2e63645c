"""Which paths a snapshot leaves out: what git would ignore, unless the repository tracks it."""

import os
from codecs import BOM_UTF8
from pathlib import Path

from turnback.storage.errors import Failure
from turnback.storage.files import write_private
from turnback.storage.git.repository import git_folder, shared_git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.snapshots.state import parents_of
from turnback.storage.workspace.directory import Workspace

# What stands for the rules outside the project, the index's time, the tracked paths that the rules
# match, and the global ignore file.
Memory = tuple[int, int, list[str], str]


class IgnoreRules:
    def __init__(self, workspace: Workspace, memory: Memory | None) -> None:
        self.workspace = workspace
        folder, shared = git_folder(workspace.root), shared_git_folder(workspace.root)
        self._excludes = workspace.folder / "excludes"
        rules_time, _, tracked, global_file = memory or (-1, 0, [], "")
        if rules_time != _time_of_rules(shared, global_file) or not self._excludes.exists():
            global_file = _global_ignore_file(workspace.root) if shared else ""
            rules_time = _time_of_rules(shared, global_file)
            files = [Path(global_file), shared / "info/exclude"] if shared else []
            rules = b"\n".join(
                file.read_bytes().removeprefix(BOM_UTF8) for file in files if file.is_file()
            )
            write_private(self._excludes, rules, durable=False)
        index_time = _changed_at(str(folder / "index")) if folder else 0
        self.memory: Memory = (rules_time, index_time, tracked, global_file)
        if self.memory != memory:
            self._ask_what_is_tracked()
        self.changed = memory is None or (memory[0], memory[2]) != (rules_time, self.memory[2])
        self._asked_again = self.changed

    def ignored_among(self, paths: list[str], *, rules_changed: bool) -> set[str]:
        if not paths:
            return set()
        if rules_changed and not self._asked_again:
            self._ask_what_is_tracked()
            self._asked_again = True
        ignored = self._matching(paths).difference(self.memory[2], *map(parents_of, self.memory[2]))
        return ignored - self._tracked_by_nested_repositories(ignored)

    def _matching(self, paths: list[str]) -> set[str]:
        self.workspace.store.prepare()
        arguments = [
            *("-c", f"core.excludesFile={self._excludes}"),
            f"--git-dir={self.workspace.store.git_dir}",
            f"--work-tree={self.workspace.root}",
            *("check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching"),
        ]
        # The "./" keeps a name that starts with a colon from being read as pathspec magic.
        question = b"".join(b"./%s\0" % os.fsencode(path) for path in paths)
        done = git(arguments, self.workspace.root, question, check=False)
        # Each path gets four fields, so a git that died or never ran cannot pass for "no match".
        fields = done.stdout.split(b"\0")[:-1]
        if done.returncode not in (0, 1) or len(fields) != 4 * len(paths):
            said = os.fsdecode(done.stderr).strip() or f"it ended with status {done.returncode}"
            raise Failure(f"git could not read the ignore rules: {said}")
        rules = zip(paths, fields[2::4], strict=True)
        return {path for path, rule in rules if rule and not rule.startswith(b"!")}

    def _ask_what_is_tracked(self) -> None:
        """If git fails, its last answer stands, and the next snapshot asks again."""
        rules_time, index_time, known, global_file = self.memory
        rules = ("--exclude-standard", f"--exclude-from={self._excludes}")
        tracked = _tracked(self.workspace.root, "--ignored", *rules)
        if tracked is None:
            index_time, tracked = -1, known
        self.memory = (rules_time, index_time, tracked, global_file)

    def _tracked_by_nested_repositories(self, paths: set[str]) -> set[str]:
        """A submodule's files are its own, whatever the rules above it say."""
        kept: set[str] = set()
        for folder in {parent for path in paths for parent in parents_of(path)}:
            for path in _tracked(self.workspace.absolute(folder)) or ():
                kept.update(f"{folder}/{name}" for name in (path, *parents_of(path)))
        return kept


def _tracked(root: str, *only: str) -> list[str] | None:
    """None if git fails."""
    if not git_folder(root):
        return []
    done = git(["ls-files", "-z", "--cached", *only], root, check=False)
    return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def _global_ignore_file(root: str) -> str:
    asked = ["config", "-z", "--type=path", "--get-all", "core.excludesFile"]
    named = git_says(asked, root, as_user=True).split("\0")[:-1]
    return os.path.join(root, named[-1] if named else f"{_config_folder()}/ignore")


def _time_of_rules(shared: Path | None, global_file: str) -> int:
    if shared is None:
        return 0
    own = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
    configs = (own, f"{_config_folder()}/config", f"{shared}/config")
    return sum(map(_changed_at, (*configs, global_file, f"{shared}/info/exclude")))


def _config_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0
