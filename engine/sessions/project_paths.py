"""What paths alone tell of projects. Nothing here asks the disk."""

import re
from collections import Counter
from collections.abc import Collection

# A folder of worktrees: `.worktrees`, `shop.worktrees`, `shop-worktrees`, `.claude/worktrees`.
_WORKTREES = re.compile(
    r"(?P<owner>.*?)(?P<joint>/\.[^/]+[/-]|/\.|[/._-])worktrees/(?P<below>[^/].*)"
)
_HOME = re.compile(r"/root|/(?:Users|home)/[^/]+|")
_NO_NAME = re.compile(r"[\W\d_]*|(?=.*\d)[0-9a-f-]{4,}")


def likely_project(directory: str, others: Collection[str]) -> str:
    """The repository that a directory is a worktree of, going by where tools put worktrees.

    `/code/shop/.worktrees/3` and `/code/shop-worktrees/3` give `/code/shop`. A folder in the home
    directory serves many repositories, so there the next name counts: `~/.tool/worktrees/shop/3`
    gives the one of `others` that is called `shop`, or else `~/.tool/worktrees/shop`.
    """
    found = _WORKTREES.fullmatch(directory) if "worktrees/" in directory else None
    if found is None:
        return directory
    owner = found["owner"]
    # A plain `worktrees` may just as well lie beside the repositories as inside one.
    is_shared = _HOME.fullmatch(owner) or (found["joint"] == "/" and owner not in others)
    return _by_name(found, others) if is_shared else owner


def _by_name(found: re.Match[str], others: Collection[str]) -> str:
    """Guesses the project of a worktree in a folder that serves many, from the names below it.

    It is the one of `others` that has the same name, or else the folder of that name.
    """
    names = found["below"].split("/")[:2]
    if len(names) < 2:
        return found.string
    name = next((name for name in names if not _NO_NAME.fullmatch(name)), names[0])
    namesakes = [path for path in others if path.endswith(f"/{name}") and "worktrees/" not in path]
    if len(namesakes) == 1:
        return namesakes[0]
    return found.string[: found.start("below")] + name


def short_names(projects: Collection[str]) -> dict[str, str]:
    """The shortest end of each path that starts with a word and that no other project has.

    `/a/shop/3`, `/a/x/api` and `/a/y/api` are called `shop/3`, `x/api` and `y/api`.
    """
    names: dict[str, str] = {}
    unnamed, length = {path: path.split("/") for path in projects}, 1
    while unnamed:
        ends = {path: "/".join(steps[-length:]) for path, steps in unnamed.items()}
        uses = Counter(ends.values())
        for path, end in ends.items():
            is_telling = uses[end] == 1 and not _NO_NAME.fullmatch(end.partition("/")[0])
            if is_telling or end == path:
                names[path] = end
                del unnamed[path]
        length += 1
    return names
