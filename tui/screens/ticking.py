"""Ticking a file's hunks in a plan's preview."""

from typing import NamedTuple

from msgspec.structs import replace

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change
from turnback.storage.text.diff import Diff, diff_of
from turnback.storage.text.merge import merge
from turnback.storage.workspace.plan import Choice, Offer, Plan
from turnback.tui.drawing.diffs import Label

_IN, _OUT = Label("[x]"), Label("[ ]", "left out", is_out=True)


class Tickable(NamedTuple):
    """All the hunks that a plan could change in a file, whichever of them are ticked."""

    shown: Diff
    path: str
    in_place: bool  # shown in the file as it is now; after a clash, only as it was recorded

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(hunk.id for hunk in self.shown.hunks)

    def ticked(self, choice: Choice) -> frozenset[str]:
        return frozenset() if self.path in choice.skip else self.ids - choice.skip_hunks

    def labels(self, choice: Choice) -> dict[str, Label]:
        return dict.fromkeys(self.ids, _OUT) | dict.fromkeys(self.ticked(choice), _IN)

    def toggled(self, choice: Choice, hunk: str) -> Choice:
        """The choice with one hunk ticked or unticked. A file with none left is skipped whole."""
        ticked, others = self.ticked(choice) ^ {hunk}, choice.skip_hunks - self.ids
        if not ticked:
            return replace(choice, skip=choice.skip | {self.path}, skip_hunks=others)
        left_out = others | (self.ids - ticked)
        return replace(choice, skip=choice.skip - {self.path}, skip_hunks=left_out)


def tickable(store: ObjectStore, plan: Plan, offer: Offer, choice: Choice) -> Tickable | None:
    """Reads a file's hunks for ticking, and blocks. None unless it has several to choose from."""
    path, now, after = offer.step.path, offer.step.before, offer.step.after
    whole = plan.pickable.get(path)
    if not whole or not whole.is_recorded or offer.why == "unattributed" or choice.hunks:
        return None
    recorded = Tickable(diff_of(store, whole), path, in_place=False)
    if len(recorded.ids) < 2:
        return None
    change = Change(path, now, after)
    if not recorded.ids.isdisjoint(choice.skip_hunks):
        change = Change(path, now, merge(store, now, whole.before, whole.after).state)
    if offer.conflict or not change.is_recorded:
        return recorded
    merged = Tickable(diff_of(store, change), path, in_place=True)
    return merged if merged.ids == recorded.ids else recorded
