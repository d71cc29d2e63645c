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
    """The variables that differ from this process's. It writes in the folder `finders`."""
    changed = {}
    for name, value in os.environ.items():
        if not _NOT_THE_PROJECTS.fullmatch(name) and renaming.text(value) != value:
            changed[name] = renaming.text(value)
    # A folder of tools that is ignored does not come along, and is only read.
    folders = {old: renaming.text(old) for old in os.environ.get("PATH", "").split(os.pathsep)}
    if lacking := [o for o, new in folders.items() if os.path.exists(o) > os.path.exists(new)]:
        changed["PATH"] = os.pathsep.join(o if o in lacking else new for o, new in folders.items())
    changed["GIT_CEILING_DIRECTORIES"] = os.path.dirname(copy)  # for a copy that is no repository
    notices = [Kind.NAMES_ORIGINAL.about("$PATH")] if lacking else []
    shared, first = _shadow_installs(os.environ | changed, command, renaming, finders)
    if shared:
        given = changed.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        changed["PYTHONPATH"] = os.pathsep.join(filter(None, (given, *first)))
        notices.append(Kind.SHARED_ENVIRONMENT.about(*shared))
    return changed, notices


def _shadow_installs(
    variables: dict[str, str], command: str, renaming: Renaming, finders: Path
) -> tuple[list[str], list[str]]:
    """Environments that were not copied and import the original, and what to put ahead of them.

    PYTHONPATH comes before an environment's own folders. So a folder there wins over one that a
    `.pth` file lists, and a rewritten finder module over the one that a `.pth` file imports.
    """
    shared, first, modules = [], [], {}
    for prefix in dict.fromkeys(_prefixes(variables, command)):
        for hook in (hook for site in site_folders(prefix) for hook in hooks_in(site)):
            old = os.fsdecode(Path(hook).read_bytes())
            if (new := renaming.text(old)) == old:
                continue
            shared.append(prefix)
            if hook.endswith(".py"):
                modules[os.path.basename(hook)] = os.fsencode(new)
            else:
                lines = set(old.splitlines())
                first += [
                    line for line in new.splitlines() if line[:1] == "/" and line not in lines
                ]
    remove_tree(str(finders / "__pycache__"))
    for name, module in modules.items():
        write_private(finders / name, module, durable=False)
    return list(dict.fromkeys(shared)), [
        *dict.fromkeys(first),
        *([str(finders)] if modules else []),
    ]


def _prefixes(variables: dict[str, str], command: str) -> Iterator[str]:
    yield from filter(None, map(variables.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for folder in variables.get("PATH", "").split(os.pathsep):
        if os.path.isabs(folder):
            yield os.path.dirname(folder.rstrip("/"))
    for named in re.findall(r"""(?:^|(?<=[\s'"=;&|(]))([~/][^\s'"]*)/bin/""", command):
        yield os.path.expanduser(named)
    yield os.path.expanduser("~/.local")  # where `pip install --user` puts things
