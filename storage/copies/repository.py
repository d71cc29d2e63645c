"""A copy's own git repository. It starts as the project's, and shares nothing that git writes."""

import os
import shutil
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from turnback.storage.copies.refs import note_seen, read_refs, seen_refs
from turnback.storage.dependencies.copying import clone
from turnback.storage.dependencies.finding import Piece
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import repoint
from turnback.storage.files import append_private
from turnback.storage.git.repository import git_folder, read_head, shared_git_folder
from turnback.storage.git.running import git, git_says, has_git
from turnback.storage.notices import Kind, Notice
from turnback.storage.removing import remove_tree

# They say how the project's own `.git` is laid out, or where more settings came from.
_NOT_TAKEN = (
    *("core.repositoryformatversion", "core.worktree", "core.bare", "core.logallrefupdates"),
    *("extensions.", "include.", "includeif.", "lfs.storage"),
)
_TAKEN = ("shallow", "info/exclude", "info/attributes", "git-crypt")


def give_repository(copy: str, source: str, commit: str, renaming: Renaming) -> list[Notice]:
    """Give a copy a new `.git` with the refs, settings and hooks of the repository at `source`.

    HEAD is detached on `commit`, or else on the source's HEAD. Returns a notice if git fails.
    """
    own, shared, private = Path(copy, ".git"), shared_git_folder(source), git_folder(source)
    remove_tree(str(own))
    if shared is None or private is None or not has_git():
        return []
    head = read_head(source)
    for name in ("objects/info", "refs", "info"):
        (own / name).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(shared.resolve() / "objects") + b"\n")
    (own / "HEAD").write_text(f"ref: refs/heads/{'main' if head.commit else head.branch}\n")
    _copy_git_files(own, private, shared)
    _copy_hooks(copy, shared, renaming)
    _configure(copy, source, renaming, is_sha256=len(head.commit) == 64)
    _write_refs(own, source, seen_refs(private))
    return _detach_at_first(copy, [commit, head.commit])  # the project may have lost `commit`


def _copy_git_files(own: Path, private: Path, shared: Path) -> None:
    """Copy the files of the source's `.git` that change how git behaves, such as its excludes."""
    for folder, name in [(private, "info/sparse-checkout"), *((shared, n) for n in _TAKEN)]:
        if (folder / name).exists():
            clone(os.path.realpath(folder / name), str(own / name), lambda: None)


def _copy_hooks(copy: str, shared: Path, renaming: Renaming) -> None:
    """Copy the source's git hooks, with each path to the project in them pointed at the copy."""
    if (shared / "hooks").is_dir():
        hooks = Piece(".git/hooks", os.path.realpath(shared / "hooks"), "included")
        samples = shutil.ignore_patterns("*.sample")
        shutil.copytree(hooks.source, Path(copy, hooks.path), symlinks=True, ignore=samples)
        repoint(hooks, copy, renaming)


def _detach_at_first(copy: str, commits: list[str]) -> list[Notice]:
    """Put a copy's HEAD and index on the first of these commits that git can read.

    Returns a notice with git's reason if it can read none.
    """
    why = b""
    for start in dict.fromkeys(filter(None, commits)):
        Path(copy, ".git/HEAD").write_text(f"{start}\n")
        done = git(["read-tree", "HEAD"], copy, check=False)
        why = done.stderr if done.returncode else b""
        if not why:
            break
    return [Kind.GIT_FAILS.about(why=os.fsdecode(why).strip())] if why else []


def hide_from_git(copy: str, source: str, repointed: Collection[str]) -> None:
    """Stop a copy's git from showing differences that are not anybody's work.

    Those are the `repointed` files, which now name the copy, and what a sparse checkout leaves out.
    """
    if not Path(copy, ".git/index").exists():
        return
    hidden = set(repointed).intersection(_listed(copy)) if repointed else set()
    if Path(copy, ".git/info/sparse-checkout").exists():
        sparse = {
            entry.removeprefix("S ") for entry in _listed(source, "-t") if entry.startswith("S ")
        }
        hidden |= sparse.intersection(_listed(copy, "--deleted"))
    if hidden:
        names = b"".join(os.fsencode(name) + b"\0" for name in hidden)
        git(["update-index", "--skip-worktree", "-z", "--stdin"], copy, names)


def keep_from_git(copy: str, path: str) -> None:
    """Stop a copy's git from showing a file that turnback wrote there, whether tracked or not."""
    if not Path(copy, ".git/info").is_dir():
        return
    if path in _listed(copy, "--", path):
        git(["update-index", "--skip-worktree", "--", path], copy)
        return
    excludes, rule = Path(copy, ".git/info/exclude"), os.fsencode(f"/{path}")
    if not excludes.exists() or rule not in excludes.read_bytes().splitlines():
        append_private(excludes, b"\n" + rule + b"\n")


def _listed(root: str, *options: str) -> list[str]:
    """What `git ls-files` lists with these options. The last item is always empty."""
    return git_says(["ls-files", "-z", *options], root).split("\0")


def _write_refs(own: Path, source: str, seen: dict[str, str] | None) -> None:
    """Give a copy's `.git` all the refs of `source`, and record which of them are the project's.

    If `source` is a worktree itself, `seen` is its own such record.
    """
    refs, symbolic = read_refs(source)
    lines = "".join(f"{commit} {name}\n" for name, commit in refs.items())
    (own / "packed-refs").write_bytes(os.fsencode(lines))
    for name, target in symbolic.items():
        with suppress(OSError):
            (own / name).parent.mkdir(parents=True, exist_ok=True)
            (own / name).write_bytes(os.fsencode(f"ref: {target}\n"))
    note_seen(own, refs if seen is None else seen)  # a fork of a fork has that one's branches


def _configure(copy: str, source: str, renaming: Renaming, *, is_sha256: bool) -> None:
    """Write a copy's git config: each setting that holds in `source` and would not hold here.

    That includes what the user's global config sets by directory, such as an identity.
    """
    file = Path(copy, ".git/config")
    # The reflog is how commits that were reset or amended away are found again.
    text = f"[core]\nrepositoryformatversion = {int(is_sha256)}\nlogallrefupdates = true\n"
    if is_sha256:
        text += "[extensions]\nobjectformat = sha256\n"
    file.write_text(text)
    present = Counter(_settings(copy))
    for setting in _settings(source):
        present[setting] -= 1
        if present[setting] < 0 and not setting.startswith(_NOT_TAKEN):
            text += _as_config_lines(setting, source, renaming)
    file.write_bytes(os.fsencode(text))


def _as_config_lines(setting: str, source: str, renaming: Renaming) -> str:
    """One of the source's `_settings` as lines of a config file, with its paths fit for a copy."""
    key, has_value, value = setting.partition("\n")
    section, *middle, name = key.split(".")
    if section == "remote" and name.endswith("url") and value.startswith("../"):
        value = os.path.normpath(os.path.join(source, value))
    heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
    return f"[{heading}]\n{name} = {_quoted(renaming.text(value) if has_value else 'true')}\n"


def _settings(root: str) -> list[str]:
    """Every git setting that holds in a repository, each as its key, a newline and its value."""
    listed = git(["config", "--list", "-z"], root, check=False, as_user=True).stdout
    return os.fsdecode(listed).split("\0")[:-1]


def _quoted(text: str) -> str:
    """A text in the quotes and escapes of a git config file."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
