"""Removing turnback's own folders, whatever was left in them."""

import os
import stat

from turnback.storage.errors import Failure, explain


def remove_tree(path: str) -> None:
    """Remove a file, or a folder however deep or read-only it is. Links are never followed.

    One folder is open at a time and names are relative to it, so neither the stack, the number of
    open files nor the longest path sets a limit.
    """
    if not os.path.lexists(path):
        return
    above, top = os.path.split(os.path.normpath(path))
    here = os.open(above or ".", os.O_RDONLY | os.O_DIRECTORY)
    waiting = [[top]]  # for each level, the names left there; the last of each is being removed

    def enter(name: str) -> int:
        """Open a folder from the one that is open, and close that one."""
        inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
        os.close(here)
        return inner

    try:
        while waiting[0]:
            names = waiting[-1]
            if not names:  # this folder is empty, so leave and remove it
                waiting.pop()
                here = enter("..")
                os.rmdir(waiting[-1].pop(), dir_fd=here)
                continue
            name = names[-1]
            mode = os.lstat(name, dir_fd=here).st_mode
            if stat.S_ISDIR(mode):
                if mode & 0o700 != 0o700:
                    os.chmod(name, 0o700, dir_fd=here)
                here = enter(name)
                waiting.append(os.listdir(here))
            else:
                os.unlink(name, dir_fd=here)
                names.pop()
    except OSError as error:
        raise Failure(
            f"Could not remove all of {path} ({explain(error)}). Remove the rest yourself."
        ) from error
    finally:
        os.close(here)
