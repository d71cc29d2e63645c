"""What a turn did to version control's own stores, which no plan writes to."""

from collections.abc import Iterator, Sequence

from turnback.storage.git.repository import Head
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, LeftOut, unknown_reason
from turnback.storage.snapshots.turn_log import Observation


def repository_notices(
    observations: Sequence[Observation], unrecorded: Sequence[Change]
) -> Iterator[Notice]:
    """`unrecorded` are the agent's changes to what snapshots leave out, oldest first."""
    gone, made = set(), set()
    for path, before, after in unrecorded:
        if unknown_reason(after) == LeftOut.REPOSITORY and before is None:
            made.add(path)
        elif unknown_reason(before) == LeftOut.REPOSITORY and path in made:
            made.remove(path)
        elif unknown_reason(before) == LeftOut.REPOSITORY:
            gone.add(path)
    start, end = observations[0].head, observations[-1].head
    ran_commands = any(seen.moment == "open" and seen.tree for seen in observations)
    if start and end and ran_commands:  # the workspace's own `.git` is in no snapshot
        if _is_replaced(start, end):
            gone.add(".git")
        elif end.branch and not start.branch:
            made.add(".git")
        elif _changed_the_index(start, end):
            yield Kind.INDEX_CHANGED.about()
    if gone:
        yield Kind.REPOSITORY_GONE.about(*sorted(gone))
    if made:
        yield Kind.REPOSITORY_STAYS.about(*sorted(made))


def _is_replaced(start: Head, end: Head) -> bool:
    is_blank = not (end.commit or end.reflog_size)
    return bool(start.branch and not end.branch) or bool(start.reflog_size and is_blank)


def _changed_the_index(start: Head, end: Head) -> bool:
    """A commit that took all that was staged is told as a commit."""
    if start.staged is None or end.staged is None or start.staged == end.staged:
        return False
    return bool(end.staged) or start.commit == end.commit
