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
    """Group the turns of one path into the turns that the first release saw.

    A woken turn was part of the turn before it. At the start of a file, it was part of the next.
    """
    groups: list[list[Turn]] = []
    for turn in turns:
        if groups and (turn.woken or all(earlier.woken for earlier in groups[-1])):
            groups[-1].append(turn)
        else:
            groups.append([turn])
    return groups


def keyed_by(group: Sequence[Turn]) -> tuple[str, Sequence[Turn]]:
    """Give the key that the first release stored for a group of turns, and the turns it covered.

    The key is the id of the first tool call, or else the uuid of the prompt. What came before a
    file's first prompt was shown with that prompt, but never undone, so it is not covered.
    """
    prompt_at = next((at for at, turn in enumerate(group) if not turn.woken), 0)
    covered = group[prompt_at:]
    first_calls = (turn.key for turn in covered if turn.key != turn.uuid)
    return next(first_calls, covered[0].uuid), covered


def shared_turns(fork: Fork, borrowed: Sequence[Turn], path: Sequence[Turn]) -> int:
    """Say how many turns a fork shares with its parent, translating a first release's record.

    `path` is the turns that the fork's file holds, and `borrowed` are the ancestors' before those.
    """
    if fork.numbering == NUMBERING:
        return fork.shared_turns
    # A fork's own first turn may be woken too, so only its copies of turns are grouped.
    if fork.parent:
        copies = [turn for turn in path if turn.source]
    else:  # an import, whose turns can be told only by their times
        copies = [turn for turn in path if turn.started < fork.created]
    groups = former_turns([*borrowed, *copies])
    beyond = max(0, fork.shared_turns - len(groups))
    return sum(map(len, groups[: fork.shared_turns])) + beyond
