"""Keeping the first release's operations true now that more things begin a turn.

An undo of its turn 1 also took out the `/goal` that is now turn 2. Each entry that this affects
gains one field, `renumbered`, with today's title and keys. All that it held before stays.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from turnback.storage.files import write_private
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.numbering import former_turns, keyed_by
from turnback.storage.workspace.journal import Operation

_NUMBERED = re.compile(r"\b(undo|take out|to before) turn (\d+)(?=”*$)")


def renumber(path: Path, operation: Operation, line: Sequence[Turn]) -> None:
    """Add today's title and turn keys to a journal entry of the first release, if it needs them.

    That release saw as one turn what can now be several. `line` holds the turns of the branch that
    the operation was done on.
    """
    groups = former_turns(turn for turn in line if turn.started < operation.time)
    fields = json.loads(path.read_bytes())
    if "renumbered" in fields or all(len(group) == 1 for group in groups):
        return
    title = _NUMBERED.sub(lambda match: _todays_words(match, groups), operation.title)
    fields["renumbered"] = {"title": title, "keys": _todays_keys(groups)}
    write_private(path, json.dumps(fields).encode())


def _todays_keys(groups: list[list[Turn]]) -> dict[str, list[str]]:
    """Map the key of each first-release turn that is now several to the keys of those that wrote.

    An old journal entry's marks name the old key, and must count for all of those turns. Each of
    `groups` holds today's turns that the first release counted as one.
    """
    keys = {}
    for group in groups:
        if len(group) > 1:
            key, work = keyed_by(group)
            keys[key] = [turn.key for turn in work if turn.writes] or [key]
    return keys


def _todays_words(match: re.Match[str], groups: list[list[Turn]]) -> str:
    """Reword a first-release title's "undo turn 1" in today's numbers, as "undo turns 1 to 2".

    Each of `groups` holds today's turns that the first release counted as one.
    """
    verb, number = match[1], int(match[2])
    if not 1 <= number <= len(groups):
        return match[0]
    last = sum(map(len, groups[:number]))
    _, work = keyed_by(groups[number - 1])
    first = last - len(work) + 1
    is_one = first == last or verb == "to before"
    return f"{verb} turn {first}" if is_one else f"{verb} turns {first} to {last}"
