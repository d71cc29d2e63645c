"""What snapshots or checkpoints prove about one turn."""

from typing import Literal

from msgspec import Struct

from turnback.storage.notices import Notice
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.timeline import Authored

Coverage = Literal["workspace", "edits", "none"]


class Delta(Struct, frozen=True):
    coverage: Coverage
    changes: tuple[Authored, ...] = ()  # oldest first
    notices: tuple[Notice, ...] = ()

    @property
    def uncovered(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.kind.weight == "uncovered"]

    @property
    def by_agent(self) -> list[Change]:
        return [change for change, by_agent in self.changes if by_agent]

    @property
    def changed_nothing(self) -> bool:
        return not self.by_agent and not self.uncovered

    def net(self, store: ObjectStore) -> dict[str, Change]:
        """One change for each path. What a person saved in mid-turn is on both of its sides."""
        net: dict[str, Change] = {}
        for change in reversed(self.by_agent):
            if later := net.get(change.path):
                before, _ = carry(store, later.before, change.after, change.before, yielding=True)
                change = later._replace(before=change.before and before)
            net[change.path] = change
        return {path: net[path] for path in sorted(net) if net[path].before != net[path].after}
