"""The notices of a turn or a plan. The most urgent is shown, and a key shows the rest."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from turnback.storage.notices import Notice, by_urgency
from turnback.tui.drawing.lines import wrapped
from turnback.tui.keys import first_of
from turnback.tui.themes import Palette

_HEADS = {"doubt": "Careful: ", "uncovered": "Not covered: "}


def ink_of(notices: Sequence[Notice], palette: Palette) -> Style:
    """The colour for some notices: muted if all are mere notes, and else that of a warning."""
    return palette.muted if all(n.kind.weight == "note" for n in notices) else palette.warning


def first_caveat(notices: Sequence[Notice], action: str) -> str:
    """Word the most urgent notice, and name the key of `action`, which shows any others."""
    if not notices:
        return ""
    most_urgent, *others = by_urgency(notices)
    more = f" ({first_of(action)}: {len(others)} more)" if others else ""
    return _headed(most_urgent) + more


def all_caveats(notices: Sequence[Notice], width: int, palette: Palette) -> list[Text]:
    """Draw notices as a wrapped list with bullets, the most urgent first."""
    return [
        Text.assemble(("  " if row else "• ", ink_of([notice], palette)), line)
        for notice in by_urgency(notices)
        for row, line in enumerate(wrapped(_headed(notice), width - 2))
    ]


def _headed(notice: Notice) -> str:
    """A notice's text, after "Careful:" or "Not covered:" if it is of that weight."""
    return _HEADS.get(notice.kind.weight, "") + notice.text
