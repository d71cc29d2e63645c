"""A turn or a plan shows its weightiest caveat, and keeps the rest a key away."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from turnback.storage.notices import Notice, by_urgency
from turnback.tui.drawing.lines import wrapped
from turnback.tui.keys import first_of
from turnback.tui.themes import Palette

_HEADS = {"doubt": "Careful: ", "uncovered": "Not covered: "}


def ink_of(notices: Sequence[Notice], palette: Palette) -> Style:
    return palette.muted if all(n.kind.weight == "note" for n in notices) else palette.warning


def first_caveat(notices: Sequence[Notice], action: str) -> str:
    """`action` is the one that shows them all."""
    more = f" ({first_of(action)}: {len(notices) - 1} more)" if notices[1:] else ""
    return "".join(_headed(notice) + more for notice in by_urgency(notices)[:1])


def all_caveats(notices: Sequence[Notice], width: int, palette: Palette) -> list[Text]:
    return [
        Text.assemble(("  " if row else "• ", ink_of([notice], palette)), line)
        for notice in by_urgency(notices)
        for row, line in enumerate(wrapped(_headed(notice), width - 2))
    ]


def _headed(notice: Notice) -> str:
    return _HEADS.get(notice.kind.weight, "") + notice.text
