"""What a checkout would make of committed files, with the user's filters and line ends.

Entries are by path, as `entries_of` gives them. Neither `.git` nor the project is written to, and
the number of processes does not depend on the number of files.
"""

import os
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from turnback.storage.git.running import git, git_says

# A split index would put its shared part into `.git`, and a sparse one its trees.
_PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")


def checked_out(root: str, entries: Mapping[str, str]) -> dict[str, bytes]:
    """Each entry's bytes as a checkout would write them, by path. A link gives its target."""
    contents: dict[str, bytes] = {}
    if not entries:
        return contents
    with _index_of(root, entries) as index:
        for number, paths in enumerate(_groups_that_fit_one_folder(entries)):
            folder = index.with_name(str(number))
            asked = [*_PLAIN_INDEX, "checkout-index", f"--prefix={folder}/", "-z", "--stdin"]
            names = os.fsencode("".join(f"{path}\0" for path in paths))
            git(asked, root, names, index=index, as_user=True)
            contents |= {path: _content_of(folder / path) for path in paths}
    return contents


def with_converted_ends(root: str, entries: Mapping[str, str]) -> set[str]:
    """The paths whose line ends git converts, so that LF and CRLF on disk are stored alike."""
    if not entries:
        return set()
    with _index_of(root, entries) as index:
        asked = [*_PLAIN_INDEX, "ls-files", "--eol", "-z"]
        printed = git(asked, root, index=index, as_user=True).stdout
    converts_by_default = _setting(root, "core.autocrlf", default="false") != "false"
    converted = set()
    for row in os.fsdecode(printed).split("\0")[:-1]:
        about, _, path = row.partition("\t")  # as in "i/lf  w/crlf  attr/text=auto eol=lf"
        attribute = about.partition("attr/")[2].strip()
        is_text = attribute.startswith("text") if attribute else converts_by_default
        if is_text and about.startswith("i/lf"):
            converted.add(path)
    return converted


def with_filters(root: str, paths: Iterable[str]) -> set[str]:
    """The paths in which a checkout changes more than line ends, such as those of git-lfs."""
    asked = ["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding"]
    names = os.fsencode("".join(f"{path}\0" for path in paths))
    fields = os.fsdecode(git(asked, root, names, as_user=True).stdout).split("\0")[:-1]
    values = zip(fields[::3], fields[2::3], strict=True)  # of a path, an attribute and its value
    return {path for path, value in values if value not in ("unspecified", "unset")}


def trusts_modes(root: str) -> bool:
    """Whether git takes it for a change when a file becomes executable, or ceases to be."""
    return _setting(root, "core.fileMode", default="true") == "true"


def _setting(root: str, name: str, default: str) -> str:
    """A setting of the user's git. Every spelling of yes and no reads as "true" and "false"."""
    asked = ["config", "--type=bool-or-str", f"--default={default}", name]
    return git_says(asked, root, as_user=True)


@contextmanager
def _index_of(root: str, entries: Mapping[str, str]) -> Iterator[Path]:
    """Make an index of just these entries, alone in a temporary folder, for git to work on."""
    lines = os.fsencode("".join(f"{entry}\t{path}\0" for path, entry in entries.items()))
    with tempfile.TemporaryDirectory(prefix="turnback-") as folder:
        index = Path(folder, "index")
        git([*_PLAIN_INDEX, "update-index", "-z", "--index-info"], root, lines, index=index)
        yield index


@dataclass
class _Group:
    """Paths that can be checked out into one folder, even on a disk that ignores case."""

    paths: list[str] = field(default_factory=list)
    files: set[PurePosixPath] = field(default_factory=set)
    folders: set[PurePosixPath] = field(default_factory=set)

    def take(self, path: str) -> bool:
        """Add a path unless its name clashes with one in the group.

        Returns whether it was added.
        """
        name = PurePosixPath(unicodedata.normalize("NFD", path).casefold())
        if name in self.files or name in self.folders or self.files.intersection(name.parents):
            return False
        self.paths.append(path)
        self.files.add(name)
        self.folders.update(name.parents)
        return True


def _groups_that_fit_one_folder(paths: Iterable[str]) -> list[list[str]]:
    """Split paths into groups that can each be checked out into one folder on any disk.

    There is a single group, unless two names differ only in case or Unicode form.
    """
    groups: list[_Group] = []
    for path in paths:
        if not any(group.take(path) for group in groups):
            groups.append(_Group())
            groups[-1].take(path)
    return [group.paths for group in groups]


def _content_of(file: Path) -> bytes:
    """A file's bytes, or for a link its target, as git would store them."""
    return os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
