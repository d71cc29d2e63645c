"""What the text of a shell command gives away. It is only read, never run or expanded."""

import os
import re

_WORD = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|([^\s'"|&;<>()=`]+)""")
_PIECE = re.compile(r"[\w./*?@+-]+")
_ONLY_READS = (
    "status|diff|log|show|blame|grep|ls-|rev-|describe|shortlog|fetch|push|stash (list|show)"
)
_GIT = re.compile(
    rf"(?<![\w.-])(gh pr (checkout|merge)|(git|jj)\s+(?!(--no-pager\s+)?({_ONLY_READS})))"
)
_THROWS_AWAY = re.compile(r"\bgit\s[^|&;\n]*?\b(reset|restore|clean|stash|checkout)\b")


def paths_named(command: str, root: str, cwd: str = "") -> set[str]:
    """Every path that a shell command may name, relative to `root` if it lies inside.

    Each word is taken for a path, from `cwd` and from each folder after a `cd`. So
    `cd src && rm a.py` gives both `a.py` and `src/a.py`, among others.
    """
    words = ["".join(parts) for parts in _WORD.findall(command)]
    start = cwd or root
    folders = [start]
    for at, word in enumerate(words[:-1]):
        if word == "cd":
            folders.append(os.path.join(start, words[at + 1]))
    named = {*words, *_PIECE.findall(command)} - {""}
    paths = (os.path.normpath(os.path.join(folder, word)) for folder in folders for word in named)
    return {path.removeprefix(f"{root}/") for path in paths}


def runs_git(command: str) -> bool:
    """Whether a command runs git, jj or gh in a way that can change a branch, stash or index."""
    return bool(_GIT.search(command))


def throws_away(command: str) -> bool:
    """Whether a command may have git discard or stash what is not committed."""
    return bool(_THROWS_AWAY.search(command))
