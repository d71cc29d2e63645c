"""What to say of a turn's changes to paths that snapshots leave out."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.rebuildable import MadeBy
from turnback.storage.snapshots.state import Change, LeftOut, signature_in, unknown_reason

LEFT_OUT = {
    LeftOut.IGNORED: Kind.IGNORED,
    LeftOut.TOO_LARGE: Kind.TOO_LARGE,
    LeftOut.SPECIAL: Kind.SPECIAL,
    LeftOut.BUSY: Kind.BUSY,
    LeftOut.UNREADABLE: Kind.UNREADABLE,
    LeftOut.WORKTREE: Kind.NEW_WORKTREE,
    LeftOut.NEVER: Kind.NEVER_STORED,
    LeftOut.GROWING: Kind.LOG_GREW,
}
_INSTALLERS = {
    MadeBy.NODE: {"pnpm-lock.yaml": "pnpm install", "yarn.lock": "yarn", "bun.lock": "bun install"},
    MadeBy.PYTHON: {"uv.lock": "uv sync", "poetry.lock": "poetry install"},
}
_WITHOUT_LOCK_FILE = {
    MadeBy.NODE: "run `npm install`",
    MadeBy.PYTHON: "create the virtual environment again, and reinstall its packages",
    MadeBy.BUILD: "build or install again",
}


def left_out_notices(root: str, unrecorded: Sequence[Change]) -> Iterator[Notice]:
    """Says which paths a turn changed that snapshots leave out, so that undo cannot restore them.

    There is one notice for each reason, and for deleted dependencies one for each way to get them
    back. `unrecorded` are the turn's changes to such paths, oldest first.
    """
    by_kind = defaultdict[Kind, list[str]](list)
    by_remedy = defaultdict[str, list[str]](list)
    for change in _first_to_last(unrecorded):
        if kind := _kind_of_notice(change):
            by_kind[kind].append(change.path)
        elif maker := _maker_of_deleted(change):
            by_remedy[_how_to_rebuild(root, change.path, maker)].append(change.path)
    for kind, paths in by_kind.items():
        yield kind.about(*paths)
    for how, paths in by_remedy.items():
        yield Kind.DEPENDENCIES_GONE.about(*paths, how=how)


def _first_to_last(changes: Sequence[Change]) -> list[Change]:
    """Sums up changes into one for each path, from its first state to its last, sorted by path."""
    net: dict[str, Change] = {}
    for change in changes:
        first = net.get(change.path, change)
        net[change.path] = first._replace(after=change.after)
    return sorted(net.values())


def _kind_of_notice(change: Change) -> Kind | None:
    """Chooses the notice for a change to a path that snapshots leave out. None if it has none.

    The notice gives the reason for leaving the path out, unless unrecorded content was lost: the
    path was deleted, or a growing log was replaced.
    """
    reason = unknown_reason(change.before) or unknown_reason(change.after)
    if reason is None or reason not in LEFT_OUT:
        return None
    is_log_replaced = reason == LeftOut.GROWING and not unknown_reason(change.after)
    if unknown_reason(change.before) and (change.after is None or is_log_replaced):
        return Kind.LOST
    return LEFT_OUT[reason]


def _maker_of_deleted(change: Change) -> MadeBy | None:
    """What had made the dependencies or build output that a change deleted, such as Node.

    None for any other change, and for a cache, which comes back by itself.
    """
    if change.after or not change.before or unknown_reason(change.before) != LeftOut.REBUILDABLE:
        return None
    maker = MadeBy(signature_in(change.before))
    return None if maker == MadeBy.CACHE else maker


def _how_to_rebuild(root: str, path: str, maker: MadeBy) -> str:
    """Tells the person how to get back a deleted folder of dependencies or build output.

    A lock file beside the folder shows which installer the project uses.
    """
    folder = os.path.dirname(os.path.join(root, path))
    for lock_file, installer in _INSTALLERS.get(maker, {}).items():
        if os.path.exists(f"{folder}/{lock_file}"):
            return f"run `{installer}`"
    return _WITHOUT_LOCK_FILE[maker]
