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

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from turnback.engine.files.ledger.file_ledger import Happened, Rests
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.text.merge import merge
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.journal import Mark


class Portion(NamedTuple):
    """How much of one turn's change to one path is in the file, and how much should be."""

    key: str
    change: Change
    have: State | None
    want: State | None

    @property
    def mark(self) -> Mark:
        _, before, after = self.change
        part = None if {self.have, self.want} == {before, after} else (self.have, self.want)
        return Mark(
            self.key, self.change.path, self.have != before and self.want != after, part=part
        )


class Rewrite(NamedTuple):
    """A change to make to a file, and the turns that come and go with it."""

    change: Change
    portions: Sequence[Portion] = ()
    wrote_over: bool = False  # whether a wanted turn changed lines of one that is not


def _where_to_begin(story: Sequence[Happened], is_common: Callable[[Happened], bool]) -> int:
    """How many events need no replay, since both sides have them and the next one found them in.

    A turn that ran while an earlier one was out did not, so the replay begins at the earlier one.
    """
    for at, (event, following) in enumerate(pairwise(story)):
        if not (is_common(event) and same(event.change.after, following.change.before)):
            return at
    return max(len(story) - 1, 0)


def replay_turns(
    scratch: Scratch, story: Sequence[Happened], have: Rests, want: Rests
) -> Rewrite | None:
    """A turn that `have` or `want` lacks is not in that side. None if the two are alike."""

    def portion(event: Happened) -> Portion:
        key, change = event.key, event.change
        return Portion(key, change, have.get(key, change.before), want.get(key, change.before))

    def is_common(event: Happened) -> bool:
        return not event.key or portion(event)[2:] == (event.change.after,) * 2

    story = list(story[_where_to_begin(story, is_common) :])
    while story and not story[-1].key:  # the merge with the disk meets these
        story.pop()
    moving = [p for p in (portion(event) for event in story if event.key) if p.have != p.want]
    if not moving:
        return None
    source = target = story[0].found
    wrote_over = False
    for event in story:
        stop_if_abandoned()
        _, before, after = event.change
        _, _, held, wanted = portion(event) if event.key else (None, None, after, after)
        sides = merge(scratch, source, before, held), merge(scratch, target, before, wanted)
        # An edit of the very lines that come or go is left for the merge with the disk to find.
        if event.key or not any(side.overlaps for side in sides):
            source, target = sides[0].state, sides[1].state
            wrote_over |= sides[1].overlaps
    moving = [p._replace(have=scratch.save(p.have), want=scratch.save(p.want)) for p in moving]
    change = Change(story[0].change.path, scratch.save(source), scratch.save(target))
    return Rewrite(change, moving, wrote_over)
