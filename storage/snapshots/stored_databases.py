"""Recognising SQLite databases in snapshots, and those that cannot be restored safely."""

from collections.abc import Iterable
from contextlib import suppress

from turnback.storage.databases import MAGIC, main_of
from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.state import Change, State


def holds_database(store: ObjectStore, state: State | None) -> bool:
    """Whether a state is of a file whose stored bytes begin as a SQLite database does."""
    with suppress(LostObject):  # whoever needs the rest of it says so
        if state and state.kind == "file":
            return next(filter(None, store.stream(state.blob)), b"").startswith(MAGIC)
    return False


def stored_in_parts(store: ObjectStore, changes: Iterable[Change]) -> set[str]:
    """The paths of databases whose earlier state cannot be trusted, and of their side files.

    Snapshots of version 0.2 hold a database's files one by one, and may lack its log. Such a state
    is whole only if all the files were stored and then deleted together.
    """
    by_database: dict[str, list[Change]] = {}
    for change in changes:
        by_database.setdefault(main_of(change.path) or change.path, []).append(change)
    untrusted: set[str] = set()
    for parts in by_database.values():
        if _is_database_with_side_files(store, parts) and not _were_deleted_together(parts):
            untrusted.update(part.path for part in parts)
    return untrusted


def _is_database_with_side_files(store: ObjectStore, parts: list[Change]) -> bool:
    """Whether one of these changes is to a side file, and one to what was a SQLite database."""
    has_side_file = any(main_of(part.path) for part in parts)
    return has_side_file and any(holds_database(store, part.before) for part in parts)


def _were_deleted_together(parts: list[Change]) -> bool:
    """Whether each of these changes deletes a file whose content was recorded."""
    return all(part.is_recorded and part.after is None for part in parts)
