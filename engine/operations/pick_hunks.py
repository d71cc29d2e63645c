"""Narrowing what an operation would change to the hunks that a person picked."""

import os
from collections.abc import Collection, Iterable, Mapping

from turnback.engine.files.ledger.replay_turns import Portion, Rewrite
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, parents_of
from turnback.storage.strings import some
from turnback.storage.text.hunks import hunks_touched, ids_of, with_hunks


def parts_named(store: ObjectStore, ids: Collection[str], shown: Iterable[Change]) -> list[Change]:
    """What these hunks change, each in the first of the diffs that has it."""
    missing, parts = set(ids), []
    for change in shown if ids else ():
        if here := ids_of(store, change) & missing:
            parts.append(change._replace(after=with_hunks(store, change, here)))
            if not (missing := missing - here):
                break
    if missing:
        raise BadRequest(
            f"There is no hunk {some(sorted(missing))} in these changes. "
            "`turnback diff --json` gives the ids."
        )
    return parts


def picked(
    store: ObjectStore,
    rewrites: Mapping[str, Rewrite],
    only: Collection[Change],
    skipped: Collection[str],
) -> dict[str, Rewrite]:
    """Their hunks that lie where `only` changes something, if it is given, and are not skipped."""
    if not only and not skipped:
        return dict(rewrites)
    ids = {path: ids_of(store, rewrite.change) for path, rewrite in rewrites.items()}
    wanted = set[str]() if only else set[str]().union(*ids.values())
    for part in (part for part in only if part.path in rewrites):
        wanted |= hunks_touched(store, rewrites[part.path].change, part)
    wanted.difference_update(skipped)
    # A folder has no hunk. It comes or goes once everything in it does.
    staying = {p for path in ids if not ids[path] <= wanted for p in ("", *parents_of(path))}
    needed = {parent for path in ids if ids[path] for parent in parents_of(path)}
    narrowed = {}
    for path, rewrite in rewrites.items():
        if not ids[path]:
            if (path if path in needed else "") not in staying:
                narrowed[path] = rewrite
        elif ids[path] <= wanted:
            narrowed[path] = rewrite
        elif ids[path] & wanted:
            part = rewrite.change._replace(after=with_hunks(store, rewrite.change, wanted))
            portions = (_narrowed(store, portion, part) for portion in rewrite.portions)
            narrowed[path] = Rewrite(part, [p for p in portions if p.have != p.want])
    return narrowed


def _narrowed(store: ObjectStore, portion: Portion, part: Change) -> Portion:
    change = Change(part.path, portion.have, portion.want)
    return portion._replace(want=with_hunks(store, change, hunks_touched(store, change, part)))


def only_paths(offered: Collection[str], paths: Iterable[str], root: str) -> frozenset[str]:
    """What to skip so that only some files or folders are left."""
    wanted = {os.path.normpath(path) for path in paths}
    if missing := sorted(wanted.difference(offered, *map(parents_of, offered))):
        raise Refusal(f"There is no change to {some(missing)}. Paths are relative to {root}.")
    chosen = {path for path in offered if wanted & {path, *parents_of(path)}}
    return frozenset(offered).difference(chosen, *map(parents_of, chosen))
