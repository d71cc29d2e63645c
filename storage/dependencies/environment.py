"""The variables that a command needs, so that in a copy it runs the copy's code."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from turnback.storage.dependencies.python import hooks_in, site_folders
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.files import write_private
from turnback.storage.notices import Kind, Notice
from turnback.storage.removing import remove_tree

# They say where a person's own things are, even if that is inside a project.
_NOT_THE_PROJECTS = re.compile(r"(TURNBACK|CLAUDE|XDG|GIT)_.*|HOME|TMPDIR|OLDPWD|PWD|_")


def variables_for(
    copy: str, renaming: Renaming, finders: Path, command: str = ""
) -> tuple[dict[str, str], list[Notice]]:
    """The variables to set, so that a command in a copy uses the copy and not the original.

    The notices name what may still reach the original. Python modules that redirect imports are
    written in the folder `finders`.
    """
    changed = {}
    for name, value in os.environ.items():
        if not _NOT_THE_PROJECTS.fullmatch(name) and renaming.text(value) != value:
            changed[name] = renaming.text(value)
    notices = []
    if path := _path_with_uncopied_tools(renaming):
        changed["PATH"] = path
        notices.append(Kind.NAMES_ORIGINAL.about("$PATH"))
    changed["GIT_CEILING_DIRECTORIES"] = os.path.dirname(copy)  # for a copy that is no repository
    shadows = _Shadows(renaming)
    for prefix in dict.fromkeys(_prefixes(os.environ | changed, command)):
        shadows.look_through(prefix)
    ahead = shadows.write(finders)
    if shadows.environments:
        given = changed.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        changed["PYTHONPATH"] = os.pathsep.join(filter(None, (given, *ahead)))
        notices.append(Kind.SHARED_ENVIRONMENT.about(*shadows.environments))
    return changed, notices


def _path_with_uncopied_tools(renaming: Renaming) -> str:
    """PATH for a copy that lacks some of the project's folders on it, or "" if it lacks none.

    A folder of tools that git ignores does not come along, so the original's stays on PATH.
    """
    folders = {old: renaming.text(old) for old in os.environ.get("PATH", "").split(os.pathsep)}
    lacking = {
        old: old for old, new in folders.items() if os.path.exists(old) and not os.path.exists(new)
    }
    return os.pathsep.join((folders | lacking).values()) if lacking else ""


class _Shadows:
    """Makes Python environments that were not copied import the copy, and not the original.

    PYTHONPATH comes before an environment's own folders. So a folder there wins over one that a
    `.pth` file lists, and a rewritten finder module over the one that a `.pth` file imports.
    """

    def __init__(self, renaming: Renaming) -> None:
        self._renaming = renaming
        self.environments: list[str] = []  # those that import the original
        self._folders: list[str] = []  # of the copy, in place of those that `.pth` files list
        self._modules: dict[str, bytes] = {}  # rewritten finder modules, by file name

    def look_through(self, prefix: str) -> None:
        """Note each editable install of the original in one Python environment."""
        for site in site_folders(prefix):
            for hook in hooks_in(site):
                old = os.fsdecode(Path(hook).read_bytes())
                new = self._renaming.text(old)
                if new == old:
                    continue
                if prefix not in self.environments:
                    self.environments.append(prefix)
                if hook.endswith(".py"):
                    self._modules[os.path.basename(hook)] = os.fsencode(new)
                else:
                    self._folders += _changed_folders(old, new)

    def write(self, finders: Path) -> list[str]:
        """Write the finder modules in a folder, and return all the folders for PYTHONPATH."""
        remove_tree(str(finders / "__pycache__"))
        for name, module in self._modules.items():
            write_private(finders / name, module, durable=False)
        folders = list(dict.fromkeys(self._folders))
        return [*folders, str(finders)] if self._modules else folders


def _changed_folders(old: str, new: str) -> list[str]:
    """The absolute folders that the `new` text of a `.pth` file lists and the `old` does not."""
    lines = set(old.splitlines())
    return [line for line in new.splitlines() if line.startswith("/") and line not in lines]


def _prefixes(variables: dict[str, str], command: str) -> Iterator[str]:
    """The top folder of each Python environment that a command's variables or text may run."""
    yield from filter(None, map(variables.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for folder in variables.get("PATH", "").split(os.pathsep):
        if os.path.isabs(folder):
            yield os.path.dirname(folder.rstrip("/"))
    for named in re.findall(r"""(?:^|(?<=[\s'"=;&|(]))([~/][^\s'"]*)/bin/""", command):
        yield os.path.expanduser(named)
    yield os.path.expanduser("~/.local")  # where `pip install --user` puts things
