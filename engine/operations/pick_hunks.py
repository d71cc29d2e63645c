"""Narrowing what an operation would change to the hunks that a person picked.

The person picks from a diff that they saw, whose hunks need not be the operation's own. So a picked
hunk is turned into a change (`parts_named`), and the operation keeps those of its hunks that lie
where that change does (`picked`):

    the operation    a b c d e  →  A b c d E
    picked           a b c d e  →  a b c d X    from the diff of one turn
    what is left     a b c d e  →  a b c d E
"""

import os
from collections.abc import Collection, Iterable, Mapping

from turnback.engine.files.ledger.replay_turns import Portion, Rewrite
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, parents_of
from turnback.storage.strings import some
from turnback.storage.text.hunks import hunks_touched, ids_of, with_hunks


def parts_named(store: ObjectStore, ids: Collection[str], shown: Iterable[Change]) -> list[Change]:
    """Turn the ids of picked hunks into changes that make only those hunks.

    Each id is sought in the `shown` changes, in order, which are the diffs that the person may have
    picked from. Raises BadRequest for an id that none has.
    """
    if not ids:
        return []
    missing, parts = set(ids), []
    for change in shown:
        if here := ids_of(store, change) & missing:
            parts.append(change._replace(after=with_hunks(store, change, here)))
            missing -= here
            if not missing:
                return parts
    raise BadRequest(
        f"There is no hunk {some(sorted(missing))} in these changes. "
        "`turnback diff --json` gives the ids."
    )


def picked(
    store: ObjectStore,
    rewrites: Mapping[str, Rewrite],
    only: Collection[Change],
    skipped: Collection[str],
) -> dict[str, Rewrite]:
    """Cut an operation's change to each file down to the hunks that the person wants.

    If `only` is not empty, a hunk must lie where one of those changes does. Hunks whose ids are in
    `skipped` never count. A file with no hunk left is dropped, and one that is wanted whole keeps
    the same object, which callers test with `is`.
    """
    if not only and not skipped:
        return dict(rewrites)
    ids = {path: ids_of(store, rewrite.change) for path, rewrite in rewrites.items()}
    wanted = _hunks_under(store, rewrites, only) if only else set[str]().union(*ids.values())
    wanted.difference_update(skipped)
    whole = _wanted_whole(ids, wanted)
    narrowed = {}
    for path, rewrite in rewrites.items():
        if path in whole:
            narrowed[path] = rewrite
        elif ids[path] & wanted:
            narrowed[path] = _with_only(store, rewrite, wanted)
    return narrowed


def _hunks_under(
    store: ObjectStore, rewrites: Mapping[str, Rewrite], parts: Iterable[Change]
) -> set[str]:
    """The ids of the rewrites' hunks that lie where one of the picked `parts` changes something."""
    ids = set[str]()
    for part in parts:
        if part.path in rewrites:
            ids |= hunks_touched(store, rewrites[part.path].change, part)
    return ids


def _wanted_whole(ids: Mapping[str, set[str]], wanted: set[str]) -> set[str]:
    """The paths whose whole change is wanted, given each path's hunk `ids` and the wanted ones.

    A folder has no hunk, so it comes or goes once every file in it does. One with no changed file
    in it does so only if nothing at all is left out.
    """
    files = {path for path in ids if ids[path]}
    whole = {path for path in files if ids[path] <= wanted}
    if whole == files:
        return set(ids)
    folders = _folders_above(whole) - _folders_above(files - whole)
    return whole | (folders & (ids.keys() - files))


def _folders_above(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of these paths, at any depth."""
    return {parent for path in paths for parent in parents_of(path)}


def _with_only(store: ObjectStore, rewrite: Rewrite, wanted: set[str]) -> Rewrite:
    """Cut the change to one file down to the hunks whose ids are `wanted`.

    Its portions, which say how much of each turn comes or goes, are cut likewise, and dropped if
    nothing is left of them.
    """
    part = rewrite.change._replace(after=with_hunks(store, rewrite.change, wanted))
    portions = (_narrowed(store, portion, part) for portion in rewrite.portions)
    return Rewrite(part, [portion for portion in portions if portion.have != portion.want])


def _narrowed(store: ObjectStore, portion: Portion, part: Change) -> Portion:
    """Cut what a plan takes out or puts back of one turn's change down to the hunks in `part`.

    The journal's mark is made from the result, and must not claim more than is really written.
    """
    change = Change(part.path, portion.have, portion.want)
    return portion._replace(want=with_hunks(store, change, hunks_touched(store, change, part)))


def only_paths(offered: Collection[str], paths: Iterable[str], root: str) -> frozenset[str]:
    """The offered paths that a plan must skip, so that it changes only the given files or folders.

    Refuses a path under which nothing is offered.
    """
    wanted = {os.path.normpath(path) for path in paths}
    if missing := sorted(wanted.difference(offered, *map(parents_of, offered))):
        raise Refusal(f"There is no change to {some(missing)}. Paths are relative to {root}.")
    chosen = {path for path in offered if wanted & {path, *parents_of(path)}}
    return frozenset(offered).difference(chosen, *map(parents_of, chosen))
