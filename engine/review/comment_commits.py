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
    """Returns the newest commit that wrote any of these lines on disk, by `git blame`.

    Empty if one of the lines is uncommitted. A comment on the lines stores it, so that the agent's
    fix can be folded into that commit.
    """
    blamed = git_says(["blame", "-ls", "--root", f"-L{line},{end}", "--", path], root, as_user=True)
    names = set(re.findall(r"^\^?([0-9a-f]{39,64}) ", blamed, re.MULTILINE))
    if not names or any(not name.strip("0") for name in names):
        return ""
    return git_says(["rev-list", "-1", "--topo-order", *sorted(names), "--"], root)


def commit_of_file(root: str, path: str, base: str) -> str:
    """Returns the only commit after `base` that changed a file, for a comment on the whole file.

    Empty if none or several did, or if the file has uncommitted changes too.
    """
    if not base or _has_uncommitted_changes(root, path):
        return ""
    names = git_says(["--literal-pathspecs", "rev-list", f"{base}..HEAD", "--", path], root).split()
    return names[0] if len(names) == 1 else ""


def _has_uncommitted_changes(root: str, path: str) -> bool:
    """Whether a file differs from HEAD's version, or git cannot tell."""
    arguments = ["--literal-pathspecs", "diff", "--quiet", "HEAD", "--", path]
    return git(arguments, root, check=False).returncode != 0


def identity_of(root: str, commit: str) -> str:
    """Returns a commit's author date and subject, by which it is known again after a rebase.

    Empty if git does not have the commit.
    """
    return "".join(_identities(root, "--no-walk", commit).values()) if commit else ""


def commit_now(workspace: Workspace, comment: Comment) -> str:
    """Returns today's name of the commit that a comment was on, after any folds and rebases.

    turnback's own rewrites are followed through the journal, and others by the commit's author date
    and subject. Empty if HEAD has no such commit.
    """
    if not comment.commit:
        return ""
    root, name, identity = workspace.root, comment.commit, comment.commit_identity
    for renamed in _renamings(workspace, comment.time):
        old = _find_commit(_identities(root, "--no-walk", *renamed), name, identity)
        if new := renamed.get(old):
            name, identity = new, identity_of(root, new)
    return _find_commit(_identities(root, f"-{_MOST_SEARCHED}", "HEAD"), name, identity)


def _renamings(workspace: Workspace, since: float) -> Iterator[Mapping[str, str]]:
    """Yields commits' new names by their old ones, for each rewrite since a time, oldest first.

    Taking a rewrite back gives the commits their old names again.
    """
    journal = Journal(workspace)
    for operation in journal.since(since):
        rewrite, *reversals = journal.chain_to(operation) if operation.reverses else [operation]
        names = {old: new for old, new in rewrite.renamed.items() if new}
        is_taken_back = len(reversals) % 2 == 1
        if names:
            yield {new: old for old, new in names.items()} if is_taken_back else names


def _find_commit(identities: Mapping[str, str], name: str, identity: str) -> str:
    """Finds a commit among `identities` by its name, or else by its author date and subject.

    Empty if none has that identity, or several have.
    """
    if name in identities:
        return name
    twins = [other for other, its in identities.items() if its == identity]
    return twins[0] if len(twins) == 1 else ""


def _identities(root: str, *revisions: str) -> dict[str, str]:
    """Returns the author date and subject, by name, of each commit that `git rev-list` lists."""
    asked = ["rev-list", "--ignore-missing", f"--format=%H {_IDENTITY}", *revisions, "--"]
    rows = (row.partition(" ") for row in git_says(asked, root).split("\n"))
    return {name: identity for name, _, identity in rows if name not in ("commit", "")}
