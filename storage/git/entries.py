"""Index entries, each as the text "MODE OBJECT 0", and "" for a path that is not there."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from turnback.storage.git.running import git, git_says

INTENT = "intent to add"  # stands for the entry that `git add -N` makes
UNMERGED = "unmerged"
_EMPTY_BLOBS = ("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda11")
_RAW = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")


class Differing(NamedTuple):
    """A path's index entry on the two sides of a comparison."""

    old: str
    new: str


def mode_of(entry: str) -> str:
    """The mode in an index entry, such as "100644"."""
    return entry.partition(" ")[0]


def object_of(entry: str) -> str:
    """The id of the blob, or the submodule's commit, in an index entry."""
    return entry.split(" ")[1]


def is_file(entry: str) -> bool:
    """Whether an index entry is of a regular file: not a link, a submodule or a placeholder."""
    return entry.startswith("100")


def between(root: str, old: str, new: str) -> dict[str, Differing]:
    """The paths in which two commits or trees differ. "" is the empty tree."""
    sides = [side or _empty_tree(root) for side in (old, new)]
    return _parsed(git(["diff-tree", "-r", *_RAW, *sides, "--"], root).stdout)


def staged_over(root: str, commit: str) -> dict[str, Differing]:
    """The paths in which the index differs from a commit. `new` can be INTENT or UNMERGED."""
    asked = ["diff-index", "--cached", *_RAW, commit or _empty_tree(root)]
    staged = _parsed(git([*asked, "--ita-visible-in-index", "--"], root).stdout)
    # An entry of `git add -N` looks like an empty file, until git is asked to hide such entries.
    if empty := [path for path, sides in staged.items() if _is_empty_file(sides.new)]:
        real = _parsed(git([*asked, "--ita-invisible-in-index", "--"], root).stdout)
        for path in empty:
            if real.get(path) != staged[path]:
                staged[path] = staged[path]._replace(new=INTENT)
    return staged


def put_entries(root: str, index: Path, entries: Mapping[str, str]) -> None:
    """Set the entries of these paths in an index file. "" takes a path out.

    The entry of a path in conflict has a line for each side.
    """
    gone = "".join(f"{path}\0" for path in entries)
    git(["update-index", "--force-remove", "-z", "--stdin"], root, os.fsencode(gone), index=index)
    rows, intended = [], []
    for path, entry in entries.items():
        if entry == INTENT:
            intended.append(path)
        elif entry:
            rows += [f"{side}\t{path}\0" for side in entry.split("\n")]
    if rows:
        git(["update-index", "-z", "--index-info"], root, os.fsencode("".join(rows)), index=index)
    _intend_to_add(root, index, intended)


def _intend_to_add(root: str, index: Path, paths: list[str]) -> None:
    """Run `git add -N` on those of these paths that are on disk, since git refuses the others."""
    if present := [path for path in paths if os.path.lexists(f"{root}/{path}")]:
        adding = ["--literal-pathspecs", "add", "-Nf", "--pathspec-from-file=-"]
        names = os.fsencode("\0".join(present))
        git([*adding, "--pathspec-file-nul"], root, names, index=index, check=False)


def contents_of(root: str, names: Sequence[str]) -> Iterator[bytes]:
    """The bytes of objects in the user's repository, by one run of git. A missing one is empty."""
    if not names:
        return
    asked = "".join(f"{name}\n" for name in names).encode()
    printed = io.BytesIO(git(["cat-file", "--batch"], root, asked).stdout)
    for _ in names:
        *_, size = printed.readline().split()  # of "ID KIND SIZE", or of "ID missing"
        if size.isdigit():
            yield printed.read(int(size))
            printed.readline()  # a newline follows the bytes
        else:
            yield b""


def _is_empty_file(entry: str) -> bool:
    """Whether an index entry is of a file with no bytes, by either of git's hash functions."""
    return is_file(entry) and object_of(entry).startswith(_EMPTY_BLOBS)


def _empty_tree(root: str) -> str:
    """The id of the empty tree, which depends on the repository's hash function."""
    return git_says(["hash-object", "-t", "tree", os.devnull], root)


def _parsed(printed: bytes) -> dict[str, Differing]:
    """Each path's old and new entry, from what a git diff prints with `--raw -z`."""
    fields = os.fsdecode(printed).split("\0")[:-1]
    found = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_name, new_name, how = about.removeprefix(":").split(" ")
        new = UNMERGED if how == "U" else entry_of(new_mode, new_name)
        found[path] = Differing(entry_of(old_mode, old_name), new)
    return found


def entry_of(mode: str, name: str) -> str:
    """The index entry with this mode and object, or "" if the mode is git's zeros for "absent"."""
    return f"{mode} {name} 0" if int(mode) else ""
