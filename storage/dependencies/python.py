"""Where a Python environment keeps the names of other folders."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

_OWN_NAME = re.compile(rb"""^\s*(?:export )?VIRTUAL_ENV=["']?(/[^"'\n]+)""", re.MULTILINE)


def site_folders(prefix: str) -> list[str]:
    """The `site-packages` or `dist-packages` folders of the Python environment at `prefix`."""
    return glob.glob(f"{glob.escape(prefix)}/lib/*/*-packages")


def hooks_in(site: str) -> list[str]:
    """The files in a `site-packages` by which editable installs reach a project's code.

    Each build backend uses a `.pth` file. That lists folders, or imports a module beside it which
    does.
    """
    hooks = []
    with suppress(OSError):
        for name in sorted(os.listdir(site)):
            if name.endswith((".pth", ".egg-link")):
                hooks.append(path := os.path.join(site, name))
                imported = re.findall(rb"import (\w+)", Path(path).read_bytes())
                hooks += [f"{site}/{os.fsdecode(module)}.py" for module in imported]
    return [hook for hook in hooks if os.path.isfile(hook)]


def install_records(site: str) -> list[str]:
    """The `direct_url.json` files, which say from which folder each package was installed."""
    return glob.glob(f"{glob.escape(site)}/*.dist-info/direct_url.json")


def made_at(environment: str) -> str:
    """The path at which a Python environment was made, as its `activate` script has it, or "".

    After a move, or through a link, that differs from where the environment is found.
    """
    with suppress(OSError):
        if named := _OWN_NAME.search(Path(environment, "bin", "activate").read_bytes()):
            return os.fsdecode(named[1])
    return ""
