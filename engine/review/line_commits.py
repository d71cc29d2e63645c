"""Which commits of a git branch wrote a file's lines, as `git blame` would tell.

The commits are played oldest first. It also remembers where one removed lines and added none.

    base   a  b  c
    one    a  B  c      B is one's
    two       B  c  d   d is two's, and so is the gap before B
"""

from collections.abc import Iterable, Sequence

from turnback.engine.files.versions.texts import bare_lines
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.git.entries import Differing
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.lines import Texts
from turnback.storage.workspace.restaging import Blobs


class LineCommits:
    """For the old side of a reviewed file. Commits come oldest first, each once."""

    def __init__(self, file: ReviewedFile, changes: dict[str, Differing], blobs: Blobs) -> None:
        """`changes` are what each commit did to the file, by its name."""
        self.of_file = list(changes)
        self._is_new = any(not change.old for change in changes.values())
        self._lines: list[bytes] = []
        self._writers: list[str] = []  # of each line, or "" if it is older than the git branch
        self._removers = [""]  # for the gap before each line, and the one after the last
        for name, change in changes.items() if file.old else ():
            self._become(_lines_of(blobs[change.old]), "")  # which differs only after a merge
            self._become(_lines_of(blobs[change.new]), name)
        self._become(bare_lines(b"".join(file.old)), "")

    def writing(self, lines: Iterable[int]) -> list[str]:
        """The commits that wrote these lines."""
        return self._in_order(self._writers[at] for at in lines)

    def around(self, edits: Iterable[Edit]) -> list[str]:
        """The commits that wrote the lines on both sides of where these edits begin.

        The start and the end of a file count only if the git branch made that file.
        """
        found = []
        for at in (edit.old_start for edit in edits):
            beside = self._writers[max(0, at - 1) : at + 1]
            is_enclosed = len(beside) > 1 or self._is_new
            found += beside if is_enclosed and len(set(beside)) == 1 else []
        return self._in_order(found)

    def removing(self, edits: Iterable[Edit]) -> list[str]:
        """The commits that removed lines where these edits are."""
        gaps = (at for edit in edits for at in range(edit.old_start, edit.old_end + 1))
        return self._in_order(self._removers[at] for at in gaps)

    def _in_order(self, names: Iterable[str]) -> list[str]:
        found = set(names)
        return [name for name in self.of_file if name in found]

    def _become(self, lines: list[bytes], commit: str) -> None:
        for edit in reversed(diff_lines(self._lines, lines)):
            added = edit.new_end - edit.new_start
            self._writers[edit.old_start : edit.old_end] = [commit] * added
            gaps = [""] * (added + 1) if added else [commit]
            self._removers[edit.old_start : edit.old_end + 1] = gaps
        self._lines = lines


def line_commits(
    root: str, commits: Sequence[WholeCommit], files: Sequence[ReviewedFile]
) -> dict[str, LineCommits]:
    """By path, for files whose old side is that of the last commit. It runs git once."""
    changes = {file.path: _changes_to(file.moved_from or file.path, commits) for file in files}
    entries = (entry for its in changes.values() for change in its.values() for entry in change)
    blobs = Blobs(root, entries)
    return {file.path: LineCommits(file, changes[file.path], blobs) for file in files}


def _changes_to(path: str, commits: Sequence[WholeCommit]) -> dict[str, Differing]:
    """Oldest first. The file is followed back through its moves."""
    found = {}
    for commit in reversed(commits):
        if path in commit.changes:
            earlier = commit.moved_from.get(path, path)
            found[commit.name] = Differing(commit.changes[earlier].old, commit.changes[path].new)
            path = earlier
    return dict(reversed(found.items()))


def _lines_of(content: bytes) -> list[bytes]:
    texts = Texts.of(content)
    return bare_lines(texts.contents[0]) if texts else []
