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
    """Blame by commit for the old side of a reviewed file. Answers list commits oldest first."""

    def __init__(self, file: ReviewedFile, changes: dict[str, Differing], blobs: Blobs) -> None:
        """Plays the commits in order, to find which one wrote each line of the file's old side.

        `changes` has, by each commit's name and oldest first, the file's entry before and after it.
        `blobs` has the contents of those entries.
        """
        self.of_file = list(changes)  # the commits that changed the file
        self._is_new = any(not change.old for change in changes.values())
        self._lines: list[bytes] = []
        self._writers: list[str] = []  # of each line, or "" if it is older than the git branch
        self._removers = [""]  # for the gap before each line, and the one after the last
        if file.old:
            for name, change in changes.items():
                self._play(_lines_of(blobs[change.old]), "")  # which differs only after a merge
                self._play(_lines_of(blobs[change.new]), name)
        self._play(bare_lines(b"".join(file.old)), "")

    def writing(self, lines: Iterable[int]) -> list[str]:
        """Returns the commits of the git branch that wrote the lines at these indexes."""
        return self._oldest_first(self._writers[at] for at in lines)

    def around(self, edits: Iterable[Edit]) -> list[str]:
        """Returns the commits that wrote the lines on both sides of where an edit begins.

        A hunk that only adds lines there is folded into that commit. Both lines must be the same
        commit's. The start and the end of a file count as a side only if the git branch made the
        file.
        """
        found = []
        for at in (edit.old_start for edit in edits):
            beside = self._writers[max(0, at - 1) : at + 1]
            is_enclosed = len(beside) > 1 or self._is_new
            if is_enclosed and len(set(beside)) == 1:
                found += beside
        return self._oldest_first(found)

    def removing(self, edits: Iterable[Edit]) -> list[str]:
        """Returns the commits that removed lines, and added none, where these edits are.

        A rejection that brings those lines back is folded into one of them.
        """
        gaps = (at for edit in edits for at in range(edit.old_start, edit.old_end + 1))
        return self._oldest_first(self._removers[at] for at in gaps)

    def _oldest_first(self, names: Iterable[str]) -> list[str]:
        """Returns these commits once each, oldest first, less the "" that stands for older ones."""
        found = set(names)
        return [name for name in self.of_file if name in found]

    def _play(self, lines: list[bytes], commit: str) -> None:
        """Updates the blame to the file's next text, `lines`, which `commit` made.

        The commit becomes the writer of each line that it added. Where it only removed lines, it is
        noted for the gap that they leave. "" stands for no commit of this git branch.
        """
        for edit in reversed(diff_lines(self._lines, lines)):
            added = edit.new_end - edit.new_start
            self._writers[edit.old_start : edit.old_end] = [commit] * added
            gaps = [""] * (added + 1) if added else [commit]
            self._removers[edit.old_start : edit.old_end + 1] = gaps
        self._lines = lines


def line_commits(
    root: str, commits: Sequence[WholeCommit], files: Sequence[ReviewedFile]
) -> dict[str, LineCommits]:
    """Blames the old side of each file on the git branch's commits, and returns that by path.

    The old sides must be those of the last commit. git is run once for all files.
    """
    changes = {file.path: _changes_to(file.moved_from or file.path, commits) for file in files}
    entries = (entry for its in changes.values() for change in its.values() for entry in change)
    blobs = Blobs(root, entries)
    return {file.path: LineCommits(file, changes[file.path], blobs) for file in files}


def _changes_to(path: str, commits: Sequence[WholeCommit]) -> dict[str, Differing]:
    """Returns what each commit did to a file, oldest first, following it back through moves."""
    found = {}
    for commit in reversed(commits):
        if path in commit.changes:
            earlier = commit.moved_from.get(path, path)
            found[commit.name] = Differing(commit.changes[earlier].old, commit.changes[path].new)
            path = earlier
    return dict(reversed(found.items()))


def _lines_of(content: bytes) -> list[bytes]:
    """Splits a committed file into lines without their ends. A binary file has none."""
    texts = Texts.of(content)
    return bare_lines(texts.contents[0]) if texts else []
