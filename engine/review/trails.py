"""Where the files that have marks or comments are now.

A move from a committed path is in the review itself. For any other, each such file leaves a trail:
the names that it was seen under, and what it last held. A file with an open comment is also found
if its move was committed before any review saw it.
"""

from collections.abc import Mapping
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
    """For each path of the notes whose file has moved, where it is."""
    targets = {source: target for target, source in found.sources.items()}
    in_review = {change.path: change.path for change in found.changes} | targets
    moved, lost = {}, {}
    for path in notes.paths:
        trail = notes.trails.get(path, Trail())
        places = (
            in_review.get(name) or _if_there(workspace, name) for name in (path, *trail.names)
        )
        if place := next(filter(None, places), None):
            moved[path] = place
        elif trail.blob and trail.commit == found.base:
            lost[path] = State("file", 0, trail.blob)
    moved |= _among_new_files(store, lost, found)
    for comment in notes.comments:
        if not (comment.resolved or comment.path in moved):
            moved |= _by_its_lines(workspace, comment, found)
    return {path: place for path, place in moved.items() if place != path}


def trails_now(notes: Notes, found: Uncommitted, moved: Mapping[str, str]) -> dict[str, Trail]:
    """The notes' trails, with what this review has seen. `moved` is from `paths_now`."""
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
    with suppress(OSError):  # what cannot be looked at has not moved
        if not workspace.has(path):
            return None
    return path


def _by_its_lines(workspace: Workspace, comment: Comment, found: Uncommitted) -> dict[str, str]:
    """The move of a comment's file to the most alike of those that came since, if there is one."""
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
    """git knows nothing of the move of a file that was never committed."""
    gone = [Change(path, state, None) for path, state in lost.items()]
    added = [change for change in found.changes if not change.before]
    return {source: target for target, source in find_moves(store, gone + added).items()}
