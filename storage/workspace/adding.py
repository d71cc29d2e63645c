"""`git add` for contents that are not the working files', such as a file with only some hunks.

Git converts a file by its path, and a filter may be a script in the project. So the contents are
put at their paths in a stand-in for the working tree, where all else links to the real thing.
"""

import os
import random
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from turnback.storage.git.repository import git_folder
from turnback.storage.git.running import git
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, parents_of


def add_to_index(
    root: str, index: Path, store: ObjectStore, files: Mapping[str, State | None]
) -> None:
    """Stage these contents in an index file, without touching the working files.

    A state of None removes its path. The user's filters and line ends apply, as in `git add`. A
    thousand files take as many runs of git as one.
    """
    if gone := [path for path, state in files.items() if state is None]:
        git(
            ["update-index", "--force-remove", "-z", "--stdin"],
            root,
            _nul_separated(gone),
            index=index,
        )
    if present := {path: state for path, state in files.items() if state}:
        with tempfile.TemporaryDirectory(prefix="turnback-") as stand_in:
            _fill_stand_in(stand_in, root, store, present)
            place = [f"--git-dir={git_folder(root)}", f"--work-tree={stand_in}"]
            adding = ["update-index", "--add", "--replace", "-z", "--stdin"]
            with _keeping_its_time(index):
                git(
                    [*place, *adding],
                    stand_in,
                    _nul_separated(list(present)),
                    index=index,
                    as_user=True,
                )


@contextmanager
def _keeping_its_time(index: Path) -> Iterator[None]:
    """Put an index file's modification time back after git has written it from the stand-in tree.

    git distrusts the entries that are as new as the index, until it has looked at their files. It
    cannot do that in the stand-in. With a newer time, an edit made in the same second as the last
    `git add` would be lost from sight.
    """
    earlier = index.stat() if index.exists() else None
    yield
    if earlier:
        os.utime(index, ns=(earlier.st_atime_ns, earlier.st_mtime_ns))


def _nul_separated(paths: list[str]) -> bytes:
    """The paths as git reads them with `-z --stdin`, which is safe for any file name."""
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _fill_stand_in(
    stand_in: str, root: str, store: ObjectStore, files: Mapping[str, State]
) -> None:
    """Make an empty folder look like the working tree at `root`, but with these files' contents.

    Everything beside those files links to the real thing, so git's filters work there as usual.
    """
    folders = sorted({parent for path in files for parent in parents_of(path)})
    for folder in folders:
        os.makedirs(f"{stand_in}/{folder}", exist_ok=True)
    # A time of their own, so that git takes none for a file that it has seen.
    long_ago = random.randrange(1, 10**8)
    for path, state in files.items():
        _write(f"{stand_in}/{path}", store, state, long_ago)
    for folder in ("", *folders):
        _link_the_rest(os.path.join(stand_in, folder), os.path.join(root, folder))


def _write(target: str, store: ObjectStore, state: State, time: int) -> None:
    """Create a file or link in the temporary stand-in for the working tree, for git to add.

    A file gets `time` as its modification time.
    """
    if state.kind == "link":
        os.symlink(store.get(state.blob), os.fsencode(target))
        return
    mode = 0o700 if state.mode & 0o100 else 0o600
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(store.get(state.blob))
    os.utime(target, (time, time))


def _link_the_rest(stand_in: str, real: str) -> None:
    """Link into a stand-in folder all that it lacks of the real one, except `.git`.

    git then finds the project's attributes and filter scripts while it adds files there.
    """
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in set(os.listdir(real)) - {".git", *os.listdir(stand_in)}:
            with suppress(FileExistsError, FileNotFoundError):
                if name == ".gitattributes":  # git does not follow a link to one
                    shutil.copyfile(f"{real}/{name}", f"{stand_in}/{name}", follow_symlinks=False)
                else:
                    os.symlink(f"{real}/{name}", f"{stand_in}/{name}")
