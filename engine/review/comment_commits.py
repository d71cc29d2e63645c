"""Which commit a comment is on, and what that commit is called after folds and rebases."""

import re
from collections.abc import Iterator, Mapping

from turnback.storage.git.running import git, git_says
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.review_notes import Comment

_IDENTITY = "%at %s"  # what a rebase leaves as it is: the author date and the subject
_MOST_SEARCHED = 2000  # commits


def commit_of_lines(root: str, path: str, line: int, end: int) -> str:
    """The newest commit that wrote any of those lines on disk. Empty if one is uncommitted."""
    blamed = git_says(["blame", "-ls", "--root", f"-L{line},{end}", "--", path], root, as_user=True)
    names = set(re.findall(r"^\^?([0-9a-f]{39,64}) ", blamed, re.MULTILINE))
    if not names or any(not name.strip("0") for name in names):
        return ""
    return git_says(["rev-list", "-1", "--topo-order", *sorted(names), "--"], root)


def commit_of_file(root: str, path: str, base: str) -> str:
    """The one commit after `base` that changed a file. Empty if it has any other change."""
    if (
        not base
        or git(
            ["--literal-pathspecs", "diff", "--quiet", "HEAD", "--", path], root, check=False
        ).returncode
    ):
        return ""
    names = git_says(["--literal-pathspecs", "rev-list", f"{base}..HEAD", "--", path], root).split()
    return names[0] if len(names) == 1 else ""


def identity_of(root: str, commit: str) -> str:
    """Empty if git does not have the commit."""
    return "".join(_identities(root, "--no-walk", commit).values()) if commit else ""


def commit_now(workspace: Workspace, comment: Comment) -> str:
    """Today's name of the commit that a comment was on. Empty if HEAD has no such commit."""
    if not comment.commit:
        return ""
    root, name, identity = workspace.root, comment.commit, comment.commit_identity
    for renamed in _renamings(workspace, comment.time):
        old = _among(_identities(root, "--no-walk", *renamed), name, identity)
        if new := renamed.get(old):
            name, identity = new, identity_of(root, new)
    return _among(_identities(root, f"-{_MOST_SEARCHED}", "HEAD"), name, identity)


def _renamings(workspace: Workspace, since: float) -> Iterator[Mapping[str, str]]:
    """The new names that each rewrite gave, or the reversal of one, oldest first."""
    journal = Journal(workspace)
    for operation in journal.since(since):
        rewrite, *reversals = journal.chain_to(operation) if operation.reverses else [operation]
        if names := {old: new for old, new in rewrite.renamed.items() if new}:
            yield {new: old for old, new in names.items()} if len(reversals) % 2 else names


def _among(identities: Mapping[str, str], name: str, identity: str) -> str:
    """That commit, or else the only one with its identity."""
    if name in identities:
        return name
    twins = [other for other, its in identities.items() if its == identity]
    return twins[0] if len(twins) == 1 else ""


def _identities(root: str, *revisions: str) -> dict[str, str]:
    asked = ["rev-list", "--ignore-missing", f"--format=%H {_IDENTITY}", *revisions, "--"]
    rows = (row.partition(" ") for row in git_says(asked, root).split("\n"))
    return {name: identity for name, _, identity in rows if name not in ("commit", "")}
