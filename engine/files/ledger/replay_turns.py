"""The change that takes a file from holding some turns to holding others.

A turn's record of a file includes whatever its relatives had put there, so turns cannot simply be
reversed and made again in another order. Instead the file's story is played twice, from where the
two sides part: once with the turns that are held, and once with those that are wanted.
What happened between the turns, such as a person's edits, is played both times.

Invariant: the two outcomes differ only by the turns that come and go. So merging their difference
into any version of the file leaves everyone else's changes alone.

    story     abc  →A→  Abc  →person→  AbC  →B→  ABC
    held      A and B:  ABC
    wanted    only B:   aBC     so the change is ABC → aBC
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from turnback.engine.files.ledger.file_ledger import Happened, Rests
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.text.merge import merge
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.journal import Mark


class Portion(NamedTuple):
    """How much of one turn's change to one path is in the file, and how much should be.

    `have` and `want` are each the file as the turn left it, less what of its change is out.
    """

    key: str  # of the turn
    change: Change
    have: State | None
    want: State | None

    @property
    def mark(self) -> Mark:
        """The mark by which the journal records that some of a turn's change went out or came back.

        It carries the two states, `have` and `want`, unless the whole change moved.
        """
        path, before, after = self.change
        is_whole = {self.have, self.want} == {before, after}
        is_going_out = self.have != before and self.want != after
        part = None if is_whole else (self.have, self.want)
        return Mark(self.key, path, undone=is_going_out, part=part)


class Rewrite(NamedTuple):
    """A change to make to a file, and the turns that come and go with it."""

    change: Change
    portions: Sequence[Portion] = ()
    wrote_over: bool = False  # whether a wanted turn changed lines of one that is not


def replay_turns(
    scratch: Scratch, story: Sequence[Happened], have: Rests, want: Rests
) -> Rewrite | None:
    """Works out the change that takes a file from holding some turns to holding others.

    The `story` lists the file's changes, by turns and by others, oldest first. `have` and `want`
    say how much of each turn is in, and a turn that one of them lacks is not in that side. None if
    no turn has to come or go. Adopt and a branch's result both rest on this.
    """
    portions = [_portion_of(event, have, want) for event in story]
    first = _where_to_begin(portions)
    del portions[:first]
    while portions and not portions[-1].key:
        portions.pop()  # others' edits after the last turn are met by the merge with the disk
    moving = [portion for portion in portions if portion.have != portion.want]
    if not moving:
        return None
    rewrite = _play_both_sides(scratch, story[first].found, portions)
    saved = [p._replace(have=scratch.save(p.have), want=scratch.save(p.want)) for p in moving]
    return rewrite._replace(portions=saved)


def _portion_of(event: Happened, have: Rests, want: Rests) -> Portion:
    """How much of one change in a file's story each side of a replay holds.

    An edit by someone else, which has no key, is all in on both sides. A turn that a side does not
    list is all out of it.
    """
    key, change = event.key, event.change
    if not key:
        return Portion(key, change, change.after, change.after)
    return Portion(key, change, have.get(key, change.before), want.get(key, change.before))


def _where_to_begin(portions: Sequence[Portion]) -> int:
    """Counts the changes at the start of a file's story that need no replay.

    A change needs none if both sides hold all of it, and the next change found the file as this one
    left it. A turn that ran while an earlier one was out did not, so the replay begins at the
    earlier one. The last change is always replayed.
    """
    for index, (portion, following) in enumerate(pairwise(portions)):
        is_in_both = portion.have == portion.want == portion.change.after
        if not (is_in_both and same(portion.change.after, following.change.before)):
            return index
    return max(len(portions) - 1, 0)


def _play_both_sides(scratch: Scratch, start: State | None, portions: Sequence[Portion]) -> Rewrite:
    """Plays a file's changes twice from `start`: as far as each is held, and as far as wanted.

    The result is the change from the first outcome to the second. Someone else's edit of the very
    lines that come or go is played on neither side, so that the merge with the disk finds it.
    """
    held = wanted = start
    wrote_over = False
    for portion in portions:
        stop_if_abandoned()
        into_held = merge(scratch, held, portion.change.before, portion.have)
        into_wanted = merge(scratch, wanted, portion.change.before, portion.want)
        is_turn = bool(portion.key)
        if is_turn or not (into_held.overlaps or into_wanted.overlaps):
            held, wanted = into_held.state, into_wanted.state
            wrote_over |= into_wanted.overlaps
    change = Change(portions[0].change.path, scratch.save(held), scratch.save(wanted))
    return Rewrite(change, wrote_over=wrote_over)
