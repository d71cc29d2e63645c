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
    """Each word as a path in `root`, from `cwd` and from any folder that it changes to."""
    words = ["".join(parts) for parts in _WORD.findall(command)]
    folders = [cwd or root]
    folders += [
        os.path.join(folders[0], words[at + 1]) for at, w in enumerate(words[:-1]) if w == "cd"
    ]
    named = {*words, *_PIECE.findall(command)} - {""}
    paths = (os.path.normpath(os.path.join(folder, word)) for folder in folders for word in named)
    return {path.removeprefix(f"{root}/") for path in paths}


def runs_git(command: str) -> bool:
    """In a way that can change a branch, the stash or the index."""
    return bool(_GIT.search(command))


def throws_away(command: str) -> bool:
    """Whether it has git discard or shelve what is not committed."""
    return bool(_THROWS_AWAY.search(command))
