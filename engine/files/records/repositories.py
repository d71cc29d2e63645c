"""What a turn did to git itself, and to other version control's own stores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from turnback.engine.files.records.asked_commits import CallInGit
from turnback.storage.git.state import BRANCH, UPSTREAM, GitState, HeadMove, Standing
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, LeftOut, unknown_reason


class GitChanges(NamedTuple):
    """What one turn did to the repository."""

    # Only the keys that the turn's calls changed:
    before: GitState = {}
    after: GitState = {}
    # The whole state as the turn started and ended, or nothing if it was not recorded:
    start: GitState = {}
    end: GitState = {}
    made: tuple[str, ...] = ()  # commits
    standing: Standing | None = None  # the git branch that the turn left the workspace on
    unsure: str = ""  # a slow command during which git changed, though it does not run git
    moves: Sequence[HeadMove] = ()  # if no state was recorded, what the reflog has of that time


def net_git_change(calls: Iterable[CallInGit]) -> tuple[GitState, GitState]:
    """Adds up what some calls did to git, as the values before and after of each changed key.

    Where someone else changed a key between two calls, only what followed is the turn's. So if the
    calls moved a branch from A to B and from C to D, the result has it go from C to D. An undo puts
    back the first of the two results.
    """
    before, after = GitState(), GitState()
    for call in calls:
        for key in _changed_keys(call):
            found = call.old.get(key, "")
            if after.get(key) != found:
                before[key] = found
            after[key] = call.new.get(key, "")
    net = [key for key in after if before[key] != after[key]]
    return {key: before[key] for key in net}, {key: after[key] for key in net}


def _changed_keys(call: CallInGit) -> list[str]:
    """The keys of git's state that a call changed and that an undo could put back.

    That leaves out the reflog, an unfinished merge or rebase, and what each branch follows.
    """
    keys = {key for key, _ in call.old.items() ^ call.new.items()} - {"moves", "under way"}
    return [key for key in keys if not key.startswith(UPSTREAM)]


def own_repository_notices(calls: Sequence[CallInGit]) -> list[Notice]:
    """Says if a turn's calls destroyed or created the workspace's own repository.

    `.git` is in no snapshot, so undo can neither bring it back nor take it out.
    """
    if any(map(_destroyed_repository, calls)):
        return [Kind.REPOSITORY_GONE.about(".git")]
    if any(call.new and not call.old for call in calls):
        return [Kind.REPOSITORY_STAYS.about(".git")]
    return []


def _destroyed_repository(call: CallInGit) -> bool:
    """Whether a call deleted the repository, or replaced one that had commits by an empty one."""
    if not call.old:
        return False
    has_commits = any(key == "commit" or key.startswith(BRANCH) for key in call.new)
    return not call.new or (bool(call.old.get("commit")) and not has_commits)


def aborted_merge_notices(start: GitState, calls: Iterable[CallInGit]) -> list[Notice]:
    """Says if a call aborted a merge or rebase that was under way as the turn started.

    It was aborted if it ended with no new commit. Undo cannot begin it again for the person.
    """
    if "under way" in start:
        for call in calls:
            if "under way" not in call.new and start.get("commit") == call.new.get("commit"):
                return [Kind.MERGE_GIVEN_UP.about(operation=start["under way"])]
    return []


def nested_repository_notices(unrecorded: Sequence[Change]) -> Iterator[Notice]:
    """Says which stores of version control, such as `vendor/.git`, a turn destroyed or created.

    Snapshots leave those out, so undo covers neither. One that came and went is not mentioned.
    `unrecorded` are the agent's changes to what snapshots leave out, oldest first.
    """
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
