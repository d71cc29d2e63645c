"""Reading a run of commits whole, as rewriting them needs, and whether they may be rewritten."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from turnback.storage.errors import Refusal
from turnback.storage.git.entries import Differing, entry_of
from turnback.storage.git.running import git, git_says

_FIELDS = ("%P", "%an", "%ae", "%ad", "%cd", "%B")
_FORMAT = "".join(f"{field}%x00" for field in _FIELDS)


class WholeCommit(NamedTuple):
    """A commit with all that it takes to make it again: its author, message and changes."""

    name: str
    parents: tuple[str, ...]
    author: str
    email: str
    authored: str  # git's raw form: seconds, and a time zone
    committed: str
    message: str
    changes: dict[str, Differing]  # a move is a deletion and an addition here
    moved_from: dict[str, str]  # each moved file's old path, by its new one

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def parent(self) -> str:
        """The first parent, or "" for a repository's first commit."""
        return self.parents[0] if self.parents else ""

    @property
    def time(self) -> int:
        """When the commit was made, in seconds since the epoch."""
        return int(self.committed.partition(" ")[0] or 0)

    @property
    def label(self) -> str:
        """The commit's short id and quoted subject, for messages."""
        return commit_label(self.name, self.subject)


def commit_label(name: str, subject: str) -> str:
    """A commit's short id and quoted subject, for messages. `name` is "" if it is not made yet."""
    return f"{name[:7]} “{subject}”".lstrip()


def commits_from(root: str, oldest: str, tip: str) -> list[WholeCommit]:
    """The commits from `oldest` to `tip`, both included, with their changes, for rewriting.

    Refuses unless they form one line with no merge.
    """
    commits = _listed(root, tip, f"{oldest}^@")
    if merges := [commit for commit in commits if len(commit.parents) > 1]:
        raise Refusal(f"{merges[0].label} is a merge, which turnback does not rewrite. Use git.")
    if not commits or commits[0].name != oldest:
        raise Refusal(f"{oldest[:7]} is not on this git branch.")
    _read_changes(root, {commit.name: commit for commit in commits})
    return commits


def commits_after(root: str, base: str, tip: str) -> list[WholeCommit]:
    """The commits that `tip` has and `base` lacks, oldest first. A merge is given no changes."""
    commits = _listed(root, tip, base)
    _read_changes(root, {commit.name: commit for commit in commits})
    return commits


def require_rewritable(root: str, oldest: WholeCommit, ref: str) -> None:
    """Refuse to rewrite from `oldest` on if it is pushed, or another git branch or a tag has it.

    `ref` is the git branch that is being rewritten. Any other holder would keep the old commits.
    """
    kinds = ("refs/remotes", "refs/heads", "refs/tags")
    asked = ["for-each-ref", "--format=%(refname)", f"--contains={oldest.name}", *kinds]
    holders = [name for name in git_says(asked, root).splitlines() if name != ref]
    if any(name.startswith("refs/remotes/") for name in holders):
        raise Refusal(f"{oldest.label} is pushed, so turnback does not rewrite it.")
    if holders:
        _, folder, name = holders[0].split("/", 2)
        kind = "tag" if folder == "tags" else "git branch"
        raise Refusal(
            f"The {kind} {name} builds on {oldest.label}, so turnback does not rewrite that commit."
        )


def _listed(root: str, tip: str, below: str) -> list[WholeCommit]:
    """The commits that `tip` has and `below` lacks, oldest first, as yet without their changes."""
    listing = ["rev-list", "--reverse", "--topo-order", "--date=raw", f"--format={_FORMAT}"]
    limit = ["--not", below] if below else []
    printed = git([*listing, tip, *limit, "--"], root).stdout
    return list(_parsed_commits(os.fsdecode(printed)))


def _parsed_commits(printed: str) -> Iterator[WholeCommit]:
    """Parse what `git rev-list` prints: for each commit a line "commit ID", then `_FIELDS`."""
    fields = printed.split("\0")[:-1]
    for at in range(0, len(fields), len(_FIELDS)):
        first, author, email, authored, committed, message = fields[at : at + len(_FIELDS)]
        _, name, *parents = first.split()
        yield WholeCommit(name, tuple(parents), author, email, authored, committed, message, {}, {})


def _read_changes(root: str, commits: dict[str, WholeCommit]) -> None:
    """Fill in the `changes` and `moved_from` of these commits, with one run of git.

    git prints each commit's id, and then for each file a row of modes and ids and its paths.
    """
    options = ["--stdin", "--root", "-r", "--raw", "-z", "-M", "--ignore-submodules=none"]
    names = "".join(f"{name}\n" for name in commits).encode()
    fields = iter(os.fsdecode(git(["diff-tree", *options], root, names).stdout).split("\0")[:-1])
    commit = None
    for field in fields:
        if not (commit and field.startswith(":")):
            commit = commits[field]
            continue
        old_mode, new_mode, old_name, new_name, how = field.removeprefix(":").split(" ")
        old, new, path = entry_of(old_mode, old_name), entry_of(new_mode, new_name), next(fields)
        if how.startswith("R"):
            target = next(fields)
            commit.moved_from[target] = path
            commit.changes.update({path: Differing(old, ""), target: Differing("", new)})
        else:
            commit.changes[path] = Differing(old, new)
