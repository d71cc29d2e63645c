"""Turn numbers and keys as the first release stored them.

That release began a turn only at a prompt, or at a command with no output of its own. Work that
anything else set going was part of the turn before. Such turns are now marked `woken`.

Invariant: the turns that are not woken are exactly that release's turns, in the same order.

Example: a prompt, a `/goal` and another prompt are turns 1, 2 and 3. They were turns 1, 1 and 2,
so a fork that shared one turn now shares two.
"""

from collections.abc import Iterable, Sequence

from turnback.storage.forks import NUMBERING, Fork
from turnback.storage.transcripts.model import Turn


def former_turns(turns: Iterable[Turn]) -> list[list[Turn]]:
    """The turns of one path, grouped into those that the first release saw."""
    groups: list[list[Turn]] = []
    for turn in turns:
        if groups and (turn.woken or all(earlier.woken for earlier in groups[-1])):
            groups[-1].append(turn)
        else:
            groups.append([turn])
    return groups


def keyed_by(group: Sequence[Turn]) -> tuple[str, Sequence[Turn]]:
    """A former turn's key, and the turns whose work it stood for.

    What came before a file's first prompt was shown with that prompt, but never undone.
    """
    work = group[next((at for at, turn in enumerate(group) if not turn.woken), 0) :]
    return next((turn.key for turn in work if turn.key != turn.uuid), work[0].uuid), work


def shared_turns(fork: Fork, borrowed: Sequence[Turn], path: Sequence[Turn]) -> int:
    """How many turns a fork shares. `borrowed` are those before the `path` that its file holds."""
    if fork.numbering == NUMBERING:
        return fork.shared_turns
    # A fork's own first turn may be woken too. An import has no copies to tell by, only times.
    copies = [t for t in path if (t.source if fork.parent else t.started < fork.created)]
    groups = former_turns([*borrowed, *copies])
    beyond = max(0, fork.shared_turns - len(groups))
    return sum(map(len, groups[: fork.shared_turns])) + beyond
