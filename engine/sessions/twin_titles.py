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
    """Returns, by id, the forks whose title or state must differ from what their transcript gives.

    An attempt is called "#2 opus · Fix it". Other siblings get a number only if their title
    starts just like another's, or like their parent's.
    """
    changed: dict[str, Branch] = {}
    twins: defaultdict[tuple[str, str], list[Branch]] = defaultdict(list)  # by parent and title
    taken: defaultdict[str, set[int]] = defaultdict(set)  # the numbers of each parent's attempts
    for branch in branches.values():
        if not branch.parent:
            continue
        fork = forks.get(branch.id)
        named = _as_recorded(branch, fork) if fork else branch
        if named != branch:
            changed[branch.id] = named
        if fork and fork.attempt:
            taken[branch.parent].add(fork.attempt.number)
        else:
            twins[branch.parent, named.title[:_SHOWN]].append(named)
    for (parent, title), alike in twins.items():
        is_like_parent = _is_called(branches.get(parent), title)
        if is_like_parent or len(alike) > 1:
            first = 2 if is_like_parent else 1  # the parent counts as the first
            changed |= _numbered(_oldest_first(alike, forks), first, taken[parent])
    return changed


def _is_called(branch: Branch | None, title: str) -> bool:
    """Whether a branch's title, cut to what a dialog shows, is `title`."""
    return branch is not None and branch.title[:_SHOWN] == title


def _numbered(twins: Sequence[Branch], first: int, taken: set[int]) -> dict[str, Branch]:
    """Puts "#N " before each twin's title, counting from `first` past the numbers `taken`."""
    free = (number for number in count(first) if number not in taken)
    numbered = {}
    for branch in twins:
        mark = f"#{next(free)} "
        numbered[branch.id] = replace(branch, title=mark + branch.title, twin_mark=mark)
    return numbered


def _as_recorded(branch: Branch, fork: Fork) -> Branch:
    """Returns a fork with what its record adds: an attempt's label, an interim title, a discard."""
    title, has_prompt = branch.title, branch.turns > branch.shared_turns
    if attempt := fork.attempt:
        label = f"#{attempt.number} {attempt.model} · " if attempt.model else f"#{attempt.number} "
        title = label + (title.removeprefix(label) if has_prompt else one_line(attempt.prompt))
        branch = replace(branch, started=fork.created)  # so that a tree has them in this order
    elif fork.back and not has_prompt:
        title = fork.back.title or title
    return replace(branch, title=title, discarded=fork.is_discarded)


def _oldest_first(branches: Sequence[Branch], forks: Mapping[str, Fork]) -> list[Branch]:
    """Sorts siblings by when they were made, so that a new one leaves the others' numbers alone."""

    def born(branch: Branch) -> tuple[float, str]:
        return (forks[branch.id].created if branch.id in forks else branch.started, branch.id)

    return sorted(branches, key=born)
