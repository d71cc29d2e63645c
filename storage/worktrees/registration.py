"""A worktree's entry in the user's repository, `.git/worktrees/NAME`, and the commits it holds."""

import os
from pathlib import Path

from turnback.storage.files import write_private
from turnback.storage.git.repository import git_folder, read_head, shared_git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.worktrees.directories import partial_path, remove_tree

_OWN_REFS = ("refs/worktree", "refs/bisect", "refs/rewritten")  # git keeps these per worktree


def register(directory: str, origin: str, commit: str) -> str:
    """Make an empty worktree on a detached HEAD, or a plain folder if there is no commit.

    Returns the commit it stands on: the one asked for, unless the repository has lost it.
    """
    known = commit and os.path.isdir(origin) and git_says(["cat-file", "-t", commit], origin)
    commit = commit if known == "commit" else read_head(origin).commit
    if commit:
        # Once there is a reflog git adds to it, whatever the config says. `keep_commits` reads it.
        add = ["-c", "core.logAllRefUpdates=true", "worktree", "add", "--force", "--detach"]
        git([*add, "--no-checkout", directory, commit], origin)
        git(["read-tree", "HEAD"], directory)
    else:
        os.mkdir(directory)
    return commit


def stay_sparse(directory: str, origin: str) -> None:
    """What a sparse checkout leaves out is absent from its worktree too, and not deleted."""
    if git_says(["config", "--bool", "core.sparseCheckout"], origin) != "true":
        return
    flagged = git_says(["ls-files", "-z", "-t"], origin).split("\0")
    sparse = {entry[2:] for entry in flagged if entry.startswith("S ")}
    absent = sparse.intersection(git_says(["ls-files", "-z", "--deleted"], directory).split("\0"))
    names = b"".join(os.fsencode(name) + b"\0" for name in absent)
    git(["update-index", "--skip-worktree", "-z", "--stdin"], directory, names)


def link(path: str, origin: str) -> None:
    """Make a worktree and its entry name each other, after either was renamed."""
    marker = Path(path, ".git")
    if not marker.is_file():
        return
    for entry in _entries(path, origin):
        if _worktree_named_by(entry) != path:
            write_private(entry / "gitdir", os.fsencode(f"{marker}\n"), mode=0o644)
        if os.path.realpath(git_folder(path) or "") != str(entry):
            # Written elsewhere, since a kill would leave a temporary file among the user's.
            staged = Path(f"{path}.git")
            write_private(staged, os.fsencode(f"gitdir: {entry}\n"), mode=0o644)
            staged.replace(marker)


def unregister(path: str, origin: str) -> None:
    """Remove this worktree's entry and no other, which `git worktree prune` would not promise."""
    for entry in _entries(path, origin):
        for name in sorted(os.listdir(entry), key=lambda name: name == "gitdir"):
            remove_tree(str(entry / name))  # `gitdir` last, since it says whose entry this is
        entry.rmdir()


def keep_commits(path: str, origin: str, start: str, name: str) -> tuple[str, ...]:
    """Put a branch on each line of commits that only the worktree holds. Returns the branches.

    HEAD's comes first and is called `name`. The others were reset, amended or checked out of, and
    only the worktree's reflog knows them. `start` and its ancestors were not made there.
    """
    branches: list[str] = []
    for entry in _entries(path, origin):
        inside = [f"--git-dir={entry}"]
        if not git_says([*inside, "rev-parse", "--git-dir"], origin):
            continue  # git was killed while making it, so nothing was committed there
        head = git_says([*inside, "rev-parse", "--verify", "--quiet", "HEAD"], origin)
        refs = git([*inside, "for-each-ref", "--format=%(objectname)", *_OWN_REFS], origin).stdout
        visited = [head, *refs.decode().split(), *_reflog(entry, origin)]
        asked = "".join(f"{c}\n" for c in (*visited, start and f"^{start}") if c).encode()
        listing = ["rev-list", "--ignore-missing", "--parents", "--stdin"]
        unheld = git([*listing, "--not", "--branches", "--remotes"], origin, asked).stdout
        lines = [line.split() for line in unheld.decode().splitlines()]
        commits = [commit for commit, *_ in lines]
        parents = {parent for _, *rest in lines for parent in rest}
        if head in commits:
            branches.append(_new_branch(origin, name, head))
        abandoned = (commit for commit in commits if commit not in parents and commit != head)
        branches += [_new_branch(origin, f"{name}-{tip[:7]}", tip) for tip in abandoned]
    return tuple(branches)


def _reflog(entry: Path, origin: str) -> list[str]:
    log = entry / "logs" / "HEAD"
    if not log.is_file():  # as with a reftable, which only git can read
        return git_says([f"--git-dir={entry}", "rev-list", "-g", "HEAD"], origin).split()
    # git itself will not show this log while HEAD is on a branch that has no commit yet.
    names = (name for line in log.read_bytes().splitlines() for name in line.split()[:2])
    return [name.decode() for name in names if name.isalnum() and name.strip(b"0")]


def _new_branch(origin: str, name: str, commit: str) -> str:
    taken = git_says(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"], origin).split()
    if name.partition("/")[0] in taken:  # a branch cannot also be a folder of branches
        name = name.replace("/", "-")
    while name in taken:
        name += "+"
    git(["branch", name, commit], origin)
    return name


def _entries(path: str, origin: str) -> list[Path]:
    shared = shared_git_folder(origin)
    if shared is None:
        return []
    entries = sorted(Path(os.path.realpath(shared), "worktrees").glob("*"))
    return [
        entry
        for entry in entries
        if (named := _worktree_named_by(entry)) in (path, partial_path(path))
        or (not named and entry.name == os.path.basename(path))
    ]


def _worktree_named_by(entry: Path) -> str:
    try:
        marker = os.fsdecode((entry / "gitdir").read_bytes()).rstrip("\n")
    except OSError:
        return ""
    return marker and os.path.dirname(os.path.normpath(entry / marker))
