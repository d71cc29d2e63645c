"""What a review says of its view, so that nothing is hidden in silence."""

from collections.abc import Mapping

from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.strings import count
from turnback.storage.text.diff import CONTEXT
from turnback.tui.drawing.diffs import Label
from turnback.tui.screens.review_place import WHOLE_FILE, Place, Pointed, hidden_lines


def on_the_view(review: Review, place: Place) -> list[str]:
    """The remarks for the review's heading on how its view differs from the usual one."""
    remarks = []
    if place.ignores_white_space:
        hunks = (hunk for file in review.files.values() for hunk in file.less_white_space.values())
        hidden = sum(hunk.is_all_hidden for hunk in hunks)
        remarks.append(
            "white space ignored" + (f", {count(hidden, 'hunk')} hidden" if hidden else "")
        )
    if place.context != CONTEXT:
        remarks.append("whole files" if place.context == WHOLE_FILE else f"context {place.context}")
    return remarks


def with_hidden_lines(
    labels: Mapping[str, Label], file: ReviewedFile, place: Place
) -> dict[str, Label]:
    """The hunks' headings, each saying how many changed lines it shows as unchanged."""
    told = dict(labels)
    for name, label in labels.items():
        if hidden := hidden_lines(file, [name], place):
            remark = f"hides white space in {count(hidden, 'line')}"
            told[name] = label._replace(remark=" · ".join(filter(None, [label.remark, remark])))
    return told


def on_what_went_along(pointed: Pointed, place: Place) -> str:
    """What to say after a key acted on hunks with hidden white space. Empty if they had none."""
    hidden = 0 if pointed.lines else hidden_lines(pointed.file, pointed.hunks, place)
    return f"That includes the hidden white space of {count(hidden, 'line')}." if hidden else ""
