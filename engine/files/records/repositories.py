"""What a turn did to git itself, and to other version control's own stores."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.storage.git.state import BRANCH, UPSTREAM, GitState, HeadMove, Standing
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, LeftOut, unknown_reason


class GitChanges(NamedTuple):
    before: GitState = {}  # each with only the keys that the turn's calls changed
    after: GitState = {}
    start: GitState = {}  # each whole; empty if it was not recorded
    end: GitState = {}
    made: tuple[str, ...] = ()  # commits
    standing: Standing | None = None
    unsure: str = ""  # a slow command that names no git, if some of it happened during one
    moves: Sequence[HeadMove] = ()  # where there is no state, what the reflog has of that time


def chained(calls: Sequence[tuple[GitState, GitState]]) -> tuple[GitState, GitState]:
    """Where someone else changed a key between two calls, only what followed is the turn's."""
    before, after = GitState(), GitState()
    for old, new in calls:
        keys = {key for key, _ in old.items() ^ new.items()} - {"moves", "under way"}
        for key in (key for key in keys if not key.startswith(UPSTREAM)):
            if after.get(key) != old.get(key, ""):
                before[key] = old.get(key, "")
            after[key] = new.get(key, "")
    net = [key for key in after if before[key] != after[key]]
    return {key: before[key] for key in net}, {key: after[key] for key in net}


def own_repository(calls: Sequence[tuple[GitState, GitState]]) -> Iterator[Notice]:
    """The workspace's own `.git` is in no snapshot."""
    if any(old and (not new or (old.get("commit") and _is_blank(new))) for old, new in calls):
        yield Kind.REPOSITORY_GONE.about(".git")
    elif any(new and not old for old, new in calls):
        yield Kind.REPOSITORY_STAYS.about(".git")


def given_up(start: GitState, end: GitState) -> Iterator[Notice]:
    """A merge that the person had begun, and that ended with no commit."""
    if "under way" in start and "under way" not in end and start.get("commit") == end.get("commit"):
        yield Kind.MERGE_GIVEN_UP.about(operation=start["under way"])


def nested_repositories(unrecorded: Sequence[Change]) -> Iterator[Notice]:
    """`unrecorded` are the agent's changes to what snapshots leave out, oldest first."""
    gone, made = set(), set()
    for path, before, after in unrecorded:
        if unknown_reason(after) == LeftOut.REPOSITORY and before is None:
            made.add(path)
        elif unknown_reason(before) == LeftOut.REPOSITORY and path in made:
            made.remove(path)
        elif unknown_reason(before) == LeftOut.REPOSITORY:
            gone.add(path)
    if gone:
        yield Kind.REPOSITORY_GONE.about(*sorted(gone))
    if made:
        yield Kind.REPOSITORY_STAYS.about(*sorted(made))


def _is_blank(state: GitState) -> bool:
    return not any(key == "commit" or key.startswith(BRANCH) for key in state)
