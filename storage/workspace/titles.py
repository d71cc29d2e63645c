"""Plain words for an operation and for its reversal, worked out from the journal's title.

A stored title is a short label that never changes, and earlier releases worded some differently.
What a person reads is a heading: a command that begins with a verb, so that it can title a preview
or a row, and in the past tense report the result.

    stored title                     heading
    reject lines of a.py             reject lines of a.py
    take back reject lines of a.py   bring back the rejected lines of a.py
    reverse “take out turn 2”        redo turn 2
"""

import re
from typing import NamedTuple


class _Form(NamedTuple):
    """One form of stored title, and its two headings, in which {} is the pattern's group."""

    pattern: str
    action: str
    reversal: str


_FORMS = (
    _Form("(?:undo|take out) (.+)", "undo {}", "redo {}"),
    _Form("rewind to before (.+)", "rewind to before {}", "take back the rewind to before {}"),
    _Form(
        "rewind all to before (.+)",
        "rewind the project to before {}",
        "take back the project's rewind to before {}",
    ),
    _Form("(Claude's own rewind.*)", "run {}", "take back {}"),
    _Form("(?:rewind|restore) (.+)", "rewind {}", "take back the rewind of {}"),
    _Form("reject lines of (.+)", "reject lines of {}", "bring back the rejected lines of {}"),
    _Form(
        "reject changes of (.+)", "reject changes to {}", "bring back the rejected changes to {}"
    ),
    _Form("adopt (.+)", "adopt {}", "take back the adoption of {}"),
    _Form("commit (.+)", "commit {}", "take back the commit {}"),
    _Form(r"make (\d+ commits)", "make {}", "take back {}"),
    _Form("fold (?:changes )?into (.+)", "fold changes into {}", "take back the fold into {}"),
    _Form("reword (.+)", "reword {}", "take back the rewording of {}"),
    _Form("drop (.+)", "drop {}", "bring back the dropped commit {}"),
)
_REVERSAL = "(?:take back|reverse:?) (?:“(.+)”|(.+))"
_WHOLE_TURN = r"undo (turn \d+)"


def heading_of(title: str, reversals: int = 0, *, is_partial: bool = False) -> str:
    """The heading of the operation with this stored title, after that many more `reversals`.

    Two reversals cancel, so "undo turn 2" becomes "redo turn 2" and then "undo turn 2" again.
    `is_partial` says that only some files or hunks of the turn in the title were chosen.
    """
    while reversal := re.fullmatch(_REVERSAL, title, re.DOTALL):
        title, reversals = reversal[1] or reversal[2], reversals + 1
    if is_partial and (whole := re.fullmatch(_WHOLE_TURN, title)):
        title = f"undo part of {whole[1]}"
    for form in _FORMS:
        if match := re.fullmatch(form.pattern, title, re.DOTALL):
            return (form.reversal if reversals % 2 else form.action).format(match[1])
    return f"take back “{title}”" if reversals % 2 else title
