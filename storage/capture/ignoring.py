"""Which paths a snapshot leaves out: what git would ignore, unless the repository tracks it."""

import os
from codecs import BOM_UTF8
from pathlib import Path
from typing import NamedTuple

from turnback.storage.errors import Failure
from turnback.storage.files import write_private
from turnback.storage.git.repository import git_folder, shared_git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.snapshots.state import parents_of
from turnback.storage.workspace.directory import Workspace

StoredMemory = tuple[int, int, list[str], str]  # a `Memory` as the stat cache holds it


class Memory(NamedTuple):
    """What one snapshot learnt about the ignore rules, so that the next need not ask git."""

    rules_time: int = -1  # it changes with git's config files and the ignore files that they name
    index_time: int = 0
    tracked: list[str] = []  # the paths that the rules match and the repository tracks anyway
    global_file: str = ""  # the user's own ignore file


class IgnoreRules:
    """A workspace's ignore rules. git applies them, and is asked as seldom as possible."""

    def __init__(self, workspace: Workspace, memory: StoredMemory | None) -> None:
        """Bring what the last snapshot remembered up to date. `changed` tells if the rules have."""
        self.workspace = workspace
        self._excludes = workspace.folder / "excludes"
        folder, shared = git_folder(workspace.root), shared_git_folder(workspace.root)
        self.memory = last = Memory(*memory or ())
        are_current = last.rules_time == _time_of_rules(shared, last.global_file)
        if not (are_current and self._excludes.exists()):
            self._gather_outer_rules(shared)
        index_time = _changed_at(str(folder / "index")) if folder else 0
        self.memory = self.memory._replace(index_time=index_time)
        if self.memory != memory:
            self._ask_what_is_tracked()
        self.changed = (
            memory is None
            or self.memory.rules_time != last.rules_time
            or self.memory.tracked != last.tracked
        )
        self._asked_again = self.changed

    def _gather_outer_rules(self, shared: Path | None) -> None:
        """Join the user's global ignore file and `.git/info/exclude` in one file for git to use."""
        global_file = _global_ignore_file(self.workspace.root) if shared else ""
        rules_time = _time_of_rules(shared, global_file)
        files = [Path(global_file), shared / "info/exclude"] if shared else []
        rules = (file.read_bytes().removeprefix(BOM_UTF8) for file in files if file.is_file())
        write_private(self._excludes, b"\n".join(rules), durable=False)
        self.memory = self.memory._replace(rules_time=rules_time, global_file=global_file)

    def ignored_among(self, paths: list[str], *, rules_changed: bool) -> set[str]:
        """Those of these paths that the rules match and no repository tracks.

        `rules_changed` says that a `.gitignore` has changed, so that other tracked paths may match.
        """
        if not paths:
            return set()
        if rules_changed and not self._asked_again:
            self._ask_what_is_tracked()
            self._asked_again = True
        tracked = self.memory.tracked
        ignored = self._matching(paths).difference(tracked, *map(parents_of, tracked))
        return ignored - self._tracked_by_nested_repositories(ignored)

    def _matching(self, paths: list[str]) -> set[str]:
        """Those of these paths that an ignore rule matches, tracked or not. Raises if git fails."""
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
        """Remember which tracked paths the rules match, since a snapshot keeps those.

        If git fails, its last answer stands, and the next snapshot asks again.
        """
        rules = ("--exclude-standard", f"--exclude-from={self._excludes}")
        tracked = _tracked(self.workspace.root, "--ignored", *rules)
        if tracked is None:
            self.memory = self.memory._replace(index_time=-1)
        else:
            self.memory = self.memory._replace(tracked=tracked)

    def _tracked_by_nested_repositories(self, paths: set[str]) -> set[str]:
        """All that is tracked by repositories, such as submodules, in the folders above `paths`.

        Their files are their own, so a snapshot keeps them whatever the rules above say.
        """
        kept: set[str] = set()
        for folder in {parent for path in paths for parent in parents_of(path)}:
            for path in _tracked(self.workspace.absolute(folder)) or ():
                kept.update(f"{folder}/{name}" for name in (path, *parents_of(path)))
        return kept


def _tracked(root: str, *only: str) -> list[str] | None:
    """The paths in the index of a repository at `root`, if there is one. None if git fails."""
    if not git_folder(root):
        return []
    done = git(["ls-files", "-z", "--cached", *only], root, check=False)
    return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def _global_ignore_file(root: str) -> str:
    """The path of the user's own ignore file: `core.excludesFile`, or else git's default."""
    asked = ["config", "-z", "--type=path", "--get-all", "core.excludesFile"]
    named = git_says(asked, root, as_user=True).split("\0")[:-1]
    return os.path.join(root, named[-1] if named else f"{_config_folder()}/ignore")


def _time_of_rules(shared: Path | None, global_file: str) -> int:
    """A number that changes with git's config files and the ignore files outside the project."""
    if shared is None:
        return 0
    own = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
    configs = (own, f"{_config_folder()}/config", f"{shared}/config")
    return sum(map(_changed_at, (*configs, global_file, f"{shared}/info/exclude")))


def _config_folder() -> str:
    """The user's folder of git settings, usually `~/.config/git`."""
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def _changed_at(path: str) -> int:
    """When a file last changed in any way, in nanoseconds, or 0 if it is not there."""
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0
