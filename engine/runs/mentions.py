"""The files that a prompt can name with `@`, which Claude then reads for the model."""

import os

from turnback.storage.git.listing import list_files
from turnback.storage.threads import stop_if_abandoned

_MOST_WALKED = 50_000
_PASSED_OVER = ("node_modules", "__pycache__")


def mentionable(cwd: str) -> list[str]:
    """Returns the files below `cwd` that `@` can offer: in a repository, those not ignored."""
    names = list_files(cwd).on_disk or _walked(cwd)
    return sorted(name for name in names if name.isprintable())


def mention(name: str) -> str:
    return f'@"{name}"' if " " in name else f"@{name}"


def _walked(cwd: str) -> list[str]:
    """Lists the files below a folder that git does not know, up to a limit, less hidden folders."""
    found: list[str] = []
    for folder, folders, files in os.walk(cwd):
        stop_if_abandoned()
        folders[:] = [name for name in folders if name[0] != "." and name not in _PASSED_OVER]
        found += [os.path.relpath(os.path.join(folder, name), cwd) for name in files]
        if len(found) > _MOST_WALKED:
            break
    return found
