"""The way through a review's unread hunks, which runs from top to bottom."""

from collections.abc import Iterator
from typing import NamedTuple

from turnback.engine.review.review import Review
from turnback.storage.strings import count
from turnback.tui import keys
from turnback.tui.screens.review_place import Place, hunks_in_view


class Stop(NamedTuple):
    """A hunk's place in a review. Stops compare in reading order."""

    path: str = ""
    position: int = 0  # among all the hunks of its file
    hunk: str = ""


def unread_from(review: Review, place: Place, start: Stop) -> Iterator[Stop]:
    """The unread hunks in view, from `start` on."""
    for path, file in review.files.items():
        wanted = set(file.unread).intersection(hunks_in_view(review, file, place))
        stops = (Stop(path, at, name) for at, name in enumerate(file.hunks) if name in wanted)
        yield from (stop for stop in stops if stop >= start)


def what_is_left(review: Review, place: Place) -> str:
    """What to say when no unread hunk lies ahead: that this is the end, and what is not kept."""
    told = ["That is the end of this commit." if review.commit else "That is the end."]
    told += _about_unread(review, place)
    if review.commit and review.base != place.since:
        told.append(f"{keys.first_of('older_commit')} goes to the commit before it.")
    return " ".join(told)


def _about_unread(review: Review, place: Place) -> Iterator[str]:
    """Yields a sentence on the unread hunks in view, and one on those that the view hides."""
    left = list(unread_from(review, place, Stop()))
    hidden = sum(len(file.unread) for file in review.files.values()) - len(left)
    if left:
        files = count(len({stop.path for stop in left}), "file")
        first = keys.first_of("first_unread")
        yield f"Not kept: {count(len(left), 'hunk')} in {files}. {first} goes to the first."
    if hidden:
        yield f"This view hides {count(hidden, 'unread hunk')}."
    if review.files and not (left or hidden):
        yield "Everything is kept."
