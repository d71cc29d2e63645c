"""Holding the lock of the user's index, as `git commit -- PATHS` does.

While it is held, no other git can stage, commit or switch. So the index and HEAD change together,
and nobody commits an index that lags behind HEAD, which would revert a commit.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from turnback.storage.errors import Refusal
from turnback.storage.git.repository import git_folder
from turnback.storage.threads import stop_if_abandoned

PATIENCE = 10.0  # seconds to wait for another git


class IndexLock:
    """git's `index.lock`, held by one operation, and that operation's files beside the index.

    `token` names the operation, so that its lock and files can be found again after a kill.
    """

    def __init__(self, root: str, token: str) -> None:
        self.root, self._token = root, token
        self._claim = f"turnback {token}\n".encode()

    def take(self) -> None:
        """Take the lock, and refuse if another git keeps it too long.

        To take it twice is harmless.
        """
        deadline = time.monotonic() + PATIENCE
        while not (self._is_ours() or self._create()):
            if time.monotonic() > deadline:
                raise Refusal(
                    "Another git command is running. Let it finish. If none is, delete "
                    f"{self._lock}"
                )
            stop_if_abandoned()
            time.sleep(0.01)

    def release(self) -> None:
        """Remove the operation's own files, and the lock unless somebody else holds it."""
        if git_folder(self.root):
            for file in self._folder.glob(self.own_file("*").name):
                file.unlink(missing_ok=True)
            if self._is_ours():
                self._lock.unlink()

    def own_file(self, name: str) -> Path:
        """The path for a temporary file of this operation, which `release` removes.

        It lies beside the index, since a split index finds its other half that way.
        """
        return self._folder / f"turnback-{self._token}-{name}"

    @property
    def to_commit(self) -> Path:
        """The index that `git commit` and its hooks are given."""
        return self._folder / "turnback-index"

    @property
    def message(self) -> Path:
        """The file that `git commit` reads its message from."""
        return self.own_file("message")

    def point_at_real(self) -> None:
        """After a commit, replace the index that git was given by a link to the real one.

        A hook's background job goes on using that path, and must then find the real index.
        """
        link = self.own_file("link")
        with suppress(OSError):  # some disks have no links
            link.symlink_to("index")
            link.replace(self.to_commit)

    def copy_of_index(self) -> Path:
        """Copy the index, to be changed and then put in place by `make_real`.

        The copy keeps the index's time, by which git knows which entries to distrust.
        """
        copy = self.own_file("next")
        copy.unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # a new repository has none
            shutil.copy2(self._folder / "index", copy)
        return copy

    def make_real(self, copy: Path) -> None:
        """Put a changed copy in the place of the user's index, by one rename."""
        copy.replace(self._folder / "index")

    @property
    def _folder(self) -> Path:
        """The checkout's git folder. Refuses if it has gone."""
        folder = git_folder(self.root)
        if folder is None:
            raise Refusal(f"{self.root} is no longer a git repository.")
        return folder

    @property
    def _lock(self) -> Path:
        return self._folder / "index.lock"

    def _is_ours(self) -> bool:
        """Whether the lock file exists and names this operation."""
        with suppress(FileNotFoundError), self._lock.open("rb") as file:
            return file.read(len(self._claim)) == self._claim
        return False

    def _create(self) -> bool:
        """Make the lock file, with this operation's token in it. False if there is one already."""
        try:
            descriptor = os.open(self._lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            return False
        try:
            os.write(descriptor, self._claim)
        except OSError:
            self._lock.unlink()
            raise
        finally:
            os.close(descriptor)
        return True
