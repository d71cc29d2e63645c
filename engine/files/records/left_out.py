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
_OTHERWISE = {
    MadeBy.NODE: "run `npm install`",
    MadeBy.PYTHON: "make the environment again, and install into it",
    MadeBy.BUILD: "build or install again",
}


def left_out_notices(root: str, unrecorded: Sequence[Change]) -> Iterator[Notice]:
    """`unrecorded` are oldest first."""
    net: dict[str, Change] = {}
    for change in unrecorded:
        first = net.get(change.path, change)
        net[change.path] = first._replace(after=change.after)
    by_kind, rebuildable = defaultdict[Kind, list[str]](list), defaultdict[str, list[str]](list)
    for path, before, after in sorted(net.values()):
        reason = unknown_reason(before) or unknown_reason(after)
        if reason == LeftOut.REBUILDABLE:
            if before and not after and signature_in(before) != MadeBy.CACHE:
                rebuildable[_way_back(root, path, MadeBy(signature_in(before)))].append(path)
        elif reason and reason in LEFT_OUT:
            was_unrecorded = unknown_reason(before) and LEFT_OUT[reason]
            is_lost = not after or (reason == LeftOut.GROWING and after.kind != "unknown")
            by_kind[Kind.LOST if was_unrecorded and is_lost else LEFT_OUT[reason]].append(path)
    yield from (kind.about(*paths) for kind, paths in by_kind.items())
    yield from (Kind.DEPENDENCIES_GONE.about(*paths, how=how) for how, paths in rebuildable.items())


def _way_back(root: str, path: str, maker: MadeBy) -> str:
    folder = os.path.dirname(os.path.join(root, path))
    tools = _INSTALLERS.get(maker, {}).items()
    found = (f"run `{tool}`" for lock, tool in tools if os.path.exists(f"{folder}/{lock}"))
    return next(found, _OTHERWISE[maker])
