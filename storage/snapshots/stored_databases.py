"""Databases among what is stored."""

from collections.abc import Iterable
from contextlib import suppress

from turnback.storage.databases import MAGIC, main_of
from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.state import Change, State


def holds_database(store: ObjectStore, state: State | None) -> bool:
    with suppress(LostObject):  # whoever needs the rest of it says so
        if state and state.kind == "file":
            return next(filter(None, store.stream(state.blob)), b"").startswith(MAGIC)
    return False


def stored_in_parts(store: ObjectStore, changes: Iterable[Change]) -> set[str]:
    """The databases whose earlier state cannot be trusted, and their side files.

    Snapshots of version 0.2 hold a database's files one by one, and may lack its log. Such a state
    is whole only if all the files were stored and then deleted together.
    """
    parts: dict[str, list[Change]] = {}
    for change in changes:
        parts.setdefault(main_of(change.path) or change.path, []).append(change)
    return {
        change.path
        for its in parts.values()
        if any(main_of(c.path) for c in its) and any(holds_database(store, c.before) for c in its)
        if not all(c.is_recorded and c.after is None for c in its)
        for change in its
    }
