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
    """A new `.git` with the refs, settings and hooks of `source`, and HEAD detached on `commit`."""
    own, shared, private = Path(copy, ".git"), shared_git_folder(source), git_folder(source)
    remove_tree(str(own))
    if shared is None or private is None or not has_git():
        return []
    head = read_head(source)
    for name in ("objects/info", "refs", "info"):
        (own / name).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(shared.resolve() / "objects") + b"\n")
    (own / "HEAD").write_text(f"ref: refs/heads/{'main' if head.commit else head.branch}\n")
    for folder, name in [(private, "info/sparse-checkout"), *((shared, n) for n in _TAKEN)]:
        if (folder / name).exists():
            clone(os.path.realpath(folder / name), str(own / name), lambda: None)
    if (shared / "hooks").is_dir():
        hooks = Piece(".git/hooks", os.path.realpath(shared / "hooks"), "included")
        shutil.copytree(hooks.source, own / "hooks", True, shutil.ignore_patterns("*.sample"))
        repoint(hooks, copy, renaming)
    _configure(copy, source, renaming, is_sha256=len(head.commit) == 64)
    _write_refs(own, source, seen_refs(private))
    why = b""
    for start in dict.fromkeys(filter(None, (commit, head.commit))):  # the project may have lost it
        (own / "HEAD").write_text(f"{start}\n")
        done = git(["read-tree", "HEAD"], copy, check=False)
        if not (why := done.stderr if done.returncode else b""):
            break
    return [Kind.GIT_FAILS.about(why=os.fsdecode(why).strip())] if why else []


def hide_from_git(copy: str, source: str, repointed: Collection[str]) -> None:
    """What a sparse checkout leaves out, and files that now name the copy, are no changes."""
    if not Path(copy, ".git/index").exists():
        return
    hidden = set(repointed).intersection(_listed(copy)) if repointed else set()
    if Path(copy, ".git/info/sparse-checkout").exists():
        sparse = {entry[2:] for entry in _listed(source, "-t") if entry.startswith("S ")}
        hidden |= sparse.intersection(_listed(copy, "--deleted"))
    if hidden:
        names = b"".join(os.fsencode(name) + b"\0" for name in hidden)
        git(["update-index", "--skip-worktree", "-z", "--stdin"], copy, names)


def keep_from_git(copy: str, path: str) -> None:
    """A file that turnback wrote in a copy is no change, whether git tracks it or not."""
    if not Path(copy, ".git/info").is_dir():
        return
    if path in _listed(copy, "--", path):
        git(["update-index", "--skip-worktree", "--", path], copy)
        return
    excludes, rule = Path(copy, ".git/info/exclude"), os.fsencode(f"/{path}")
    if not excludes.exists() or rule not in excludes.read_bytes().splitlines():
        append_private(excludes, b"\n" + rule + b"\n")


def _listed(root: str, *options: str) -> list[str]:
    return git_says(["ls-files", "-z", *options], root).split("\0")


def _write_refs(own: Path, source: str, seen: dict[str, str] | None) -> None:
    refs, symbolic = read_refs(source)
    lines = "".join(f"{commit} {name}\n" for name, commit in refs.items())
    (own / "packed-refs").write_bytes(os.fsencode(lines))
    for name, target in symbolic.items():
        with suppress(OSError):
            (own / name).parent.mkdir(parents=True, exist_ok=True)
            (own / name).write_bytes(os.fsencode(f"ref: {target}\n"))
    note_seen(own, refs if seen is None else seen)  # a fork of a fork has that one's branches


def _configure(copy: str, source: str, renaming: Renaming, *, is_sha256: bool) -> None:
    """Whatever holds in the source and not here. That includes an identity chosen by directory."""
    file = Path(copy, ".git/config")
    # The reflog is how commits that were reset or amended away are found again.
    text = f"[core]\nrepositoryformatversion = {int(is_sha256)}\nlogallrefupdates = true\n"
    text += "[extensions]\nobjectformat = sha256\n" if is_sha256 else ""
    file.write_text(text)
    present = Counter(_settings(copy))
    for setting in _settings(source):
        present[setting] -= 1
        key, has_value, value = setting.partition("\n")
        if present[setting] >= 0 or key.startswith(_NOT_TAKEN):
            continue
        section, *middle, name = key.split(".")
        if section == "remote" and name.endswith("url") and value.startswith("../"):
            value = os.path.normpath(os.path.join(source, value))
        heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
        text += f"[{heading}]\n{name} = {_quoted(renaming.text(value) if has_value else 'true')}\n"
    file.write_bytes(os.fsencode(text))


def _settings(root: str) -> list[str]:
    listed = git(["config", "--list", "-z"], root, check=False, as_user=True).stdout
    return os.fsdecode(listed).split("\0")[:-1]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
