"""Where the files that have marks or comments are now.

A move from a committed path is in the review itself. For any other, each such file leaves a trail:
the names that it was seen under, and what it last held. A file with an open comment is also found
if its move was committed before any review saw it.
"""

from collections.abc import Container, Mapping
from contextlib import suppress

from turnback.engine.review.comment_places import likeness_of_file, lines_on_disk
from turnback.engine.review.since_commit import Uncommitted
from turnback.storage.git.commits import paths_added_since
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.moves import find_moves
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Comment, Notes, Trail

_MOST_NAMES = 8
_MOST_CANDIDATES = 300
_SAME_FILE = 0.5  # the likeness from which git too sees a move


def paths_now(
    workspace: Workspace, store: Scratch, notes: Notes, found: Uncommitted
) -> dict[str, str]:
    """Finds the files with marks or comments that have moved, so that those can follow them.

    It returns today's path by the path that the notes have. A file is sought under the names that
    it has had, then among new files by what it last held, and last by the lines of its open
    comments.
    """
    moved = _by_known_names(workspace, notes, found)
    moved |= _among_new_files(store, _lost_files(notes, found, moved), found)
    for comment in notes.comments:
        if not (comment.resolved or comment.path in moved):
            moved |= _by_its_lines(workspace, comment, found)
    return {path: place for path, place in moved.items() if place != path}


def _by_known_names(workspace: Workspace, notes: Notes, found: Uncommitted) -> dict[str, str]:
    """Finds each file that has marks or comments under its own path, or another that it has had.

    It returns today's path by the path that the notes have, for the files that are in the review or
    on the disk.
    """
    targets = {source: target for target, source in found.sources.items()}
    in_review = {change.path: change.path for change in found.changes} | targets
    places = {}
    for path in notes.paths:
        for name in (path, *notes.trails.get(path, Trail()).names):
            if place := in_review.get(name) or _if_there(workspace, name):
                places[path] = place
                break
    return places


def _lost_files(notes: Notes, found: Uncommitted, located: Container[str]) -> dict[str, State]:
    """Returns what each marked or commented file last held, if it is gone and was never committed.

    That content can still identify the file under a new name, as long as the review compares with
    the same commit. The paths in `located` have been found already.
    """
    lost = {}
    for path in notes.paths:
        trail = notes.trails.get(path, Trail())
        if path not in located and trail.blob and trail.commit == found.base:
            lost[path] = State("file", 0, trail.blob)
    return lost


def trails_now(notes: Notes, found: Uncommitted, moved: Mapping[str, str]) -> dict[str, Trail]:
    """Returns what to store about each file with marks or comments, to find it again if it moves.

    That is its trail: the other paths that it has had, and its content while it is in no commit.
    `moved` has today's path by the path that the notes have.
    """
    changes, trails = {change.path: change for change in found.changes}, {}
    for path in notes.paths:
        place, trail = moved.get(path, path), notes.trails.get(path, Trail())
        seen = dict.fromkeys([place, found.sources.get(place, path), *trail.names])
        names = tuple(name for name in seen if name != path)[:_MOST_NAMES]
        change = changes.get(place)
        if change and change.after and not change.before:
            trails[path] = Trail(names, change.after.blob, found.base)
        elif names or trail.blob:
            trails[path] = Trail(names, trail.blob, trail.commit)
    return trails


def _if_there(workspace: Workspace, path: str) -> str | None:
    """Returns the path, or None if it is known that nothing is there.

    It tells whether a file with marks or comments has moved away.
    """
    with suppress(OSError):  # what cannot be looked at has not moved
        if not workspace.has(path):
            return None
    return path


def _by_its_lines(workspace: Workspace, comment: Comment, found: Uncommitted) -> dict[str, str]:
    """Finds where a commented file has moved to, by comparing its lines with newer files.

    The most alike of the files added since the comment wins, if half of the lines match. The result
    has the new path by the old one, or is empty.
    """
    added = [
        change.path for change in found.changes if not change.before or change.path in found.sources
    ]
    added += paths_added_since(workspace.root, comment.time) if found.base else []
    likeness = {}
    for path in added[:_MOST_CANDIDATES]:
        with suppress(OSError):
            likeness[path] = likeness_of_file(comment, lines_on_disk(workspace, path))
    best = max(likeness, key=likeness.__getitem__, default=None)
    return {comment.path: best} if best and likeness[best] >= _SAME_FILE else {}


def _among_new_files(
    store: Scratch, lost: Mapping[str, State], found: Uncommitted
) -> dict[str, str]:
    """Finds where files have moved to, by matching what they last held with the review's new files.

    `lost` has that content by each old path, and the result has the new path by the old one. git
    knows nothing of the move of a file that was never committed.
    """
    gone = [Change(path, state, None) for path, state in lost.items()]
    added = [change for change in found.changes if not change.before]
    return {source: target for target, source in find_moves(store, gone + added).items()}
