"""Index entries, each as the text "MODE OBJECT 0", and "" for a path that is not there."""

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
    old: str
    new: str


def mode_of(entry: str) -> str:
    return entry.partition(" ")[0]


def object_of(entry: str) -> str:
    return entry.split(" ")[1]


def is_file(entry: str) -> bool:
    """Not a link, a submodule or a placeholder."""
    return entry.startswith("100")


def between(root: str, old: str, new: str) -> dict[str, Differing]:
    """The paths in which two commits or trees differ. "" is the empty tree."""
    sides = [side or _empty_tree(root) for side in (old, new)]
    return _parsed(git(["diff-tree", "-r", *_RAW, *sides, "--"], root).stdout)


def staged_over(root: str, commit: str) -> dict[str, Differing]:
    """The paths in which the index differs from a commit. `new` can be INTENT or UNMERGED."""
    asked = ["diff-index", "--cached", *_RAW, commit or _empty_tree(root)]
    staged = _parsed(git([*asked, "--ita-visible-in-index", "--"], root).stdout)
    empty = [p for p, (_, new) in staged.items() if is_file(new) and _is_empty(object_of(new))]
    if empty:
        real = _parsed(git([*asked, "--ita-invisible-in-index", "--"], root).stdout)
        intended = (path for path in empty if real.get(path) != staged[path])
        staged |= {path: staged[path]._replace(new=INTENT) for path in intended}
    return staged


def put_entries(root: str, index: Path, entries: Mapping[str, str]) -> None:
    """Writes entries into an index. A path in conflict has a line for each side."""
    gone = "".join(f"{path}\0" for path in entries)
    git(["update-index", "--force-remove", "-z", "--stdin"], root, os.fsencode(gone), index=index)
    real = {path: entry for path, entry in entries.items() if entry not in ("", INTENT)}
    lines = "".join(f"{line}\t{path}\0" for path in real for line in real[path].split("\n"))
    if lines:
        git(["update-index", "-z", "--index-info"], root, os.fsencode(lines), index=index)
    intended = [p for p in entries if entries[p] == INTENT and os.path.lexists(f"{root}/{p}")]
    if intended:
        adding = ["--literal-pathspecs", "add", "-Nf", "--pathspec-from-file=-"]
        paths = os.fsencode("\0".join(intended))
        git([*adding, "--pathspec-file-nul"], root, paths, index=index, check=False)


def contents_of(root: str, names: Sequence[str]) -> Iterator[bytes]:
    """Each object's bytes, from one run of git. One that is missing is empty."""
    asked = "".join(f"{name}\n" for name in names).encode()
    printed, at = git(["cat-file", "--batch"], root, asked).stdout if names else b"", 0
    for _ in names:
        start = printed.index(b"\n", at) + 1
        size = printed[at:start].split()[-1]
        at = start + int(size) + 1 if size.isdigit() else start
        yield printed[start : at - 1]


def _is_empty(name: str) -> bool:
    return name.startswith(_EMPTY_BLOBS)


def _empty_tree(root: str) -> str:
    return git_says(["hash-object", "-t", "tree", os.devnull], root)


def _parsed(printed: bytes) -> dict[str, Differing]:
    fields = os.fsdecode(printed).split("\0")[:-1]
    found = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_name, new_name, how = about.removeprefix(":").split(" ")
        new = UNMERGED if how == "U" else entry_of(new_mode, new_name)
        found[path] = Differing(entry_of(old_mode, old_name), new)
    return found


def entry_of(mode: str, name: str) -> str:
    return f"{mode} {name} 0" if int(mode) else ""
