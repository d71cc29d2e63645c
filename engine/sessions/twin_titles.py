"""Telling apart the branches that leave one parent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from turnback.storage.forks import Fork
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch

_SHOWN = 40  # characters of a title that a dialog has room for


def told_apart(branches: Mapping[str, Branch], forks: Mapping[str, Fork]) -> dict[str, Branch]:
    """The forks that need more than their transcript gives them, by id.

    An attempt is called "#2 opus · Fix it". Other siblings get a number only if their title
    starts just like another's, or like their parent's.
    """
    changed: dict[str, Branch] = {}
    twins: defaultdict[tuple[str, str], list[Branch]] = defaultdict(list)
    taken: defaultdict[str, set[int]] = defaultdict(set)
    for branch in (branch for branch in branches.values() if branch.parent):
        parent, fork = branch.parent or "", forks.get(branch.id)
        if fork and (named := _as_recorded(branch, fork)) != branch:
            branch = changed[branch.id] = named
        if fork and fork.attempt:
            taken[parent].add(fork.attempt.number)
        else:
            twins[parent, branch.title[:_SHOWN]].append(branch)
    for (parent, title), alike in twins.items():
        like_parent = parent in branches and branches[parent].title[:_SHOWN] == title
        if like_parent or len(alike) > 1:
            free = (n for n in count(1 + like_parent) if n not in taken[parent])
            for branch, number in zip(_oldest_first(alike, forks), free, strict=False):
                mark = f"#{number} "
                changed[branch.id] = replace(branch, title=mark + branch.title, twin_mark=mark)
    return changed


def _as_recorded(branch: Branch, fork: Fork) -> Branch:
    title, has_prompt = branch.title, branch.turns > branch.shared_turns
    if attempt := fork.attempt:
        label = f"#{attempt.number} {attempt.model} · " if attempt.model else f"#{attempt.number} "
        title = label + (title.removeprefix(label) if has_prompt else one_line(attempt.prompt))
        branch = replace(branch, started=fork.created)  # so that a tree has them in this order
    elif fork.back and not has_prompt:
        title = fork.back.title or title
    return replace(branch, title=title, discarded=fork.is_discarded)


def _oldest_first(branches: Sequence[Branch], forks: Mapping[str, Fork]) -> list[Branch]:
    def born(branch: Branch) -> tuple[float, str]:
        return (forks[branch.id].created if branch.id in forks else branch.started, branch.id)

    return sorted(branches, key=born)
