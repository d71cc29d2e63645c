"""A plan's files and what there is to say about it, for its preview."""

from rich.style import Style
from rich.text import Text

from turnback.storage.strings import one_line
from turnback.storage.workspace.plan import Choice, Offer, Plan
from turnback.tui import wording
from turnback.tui.drawing.caveats import first_caveat, ink_of
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.themes import Palette


def offer_row(
    offer: Offer,
    choice: Choice,
    width: int,
    palette: Palette,
    *,
    undecided: bool,
    in_part: bool,
    unsure: bool,
) -> Text:
    """Draw a file in a plan's preview: its tick box, its path, and a word on what becomes of it.

    `undecided` means an open conflict, `in_part` that only some hunks are ticked, and `unsure` that
    the change may not be the agent's.
    """
    box = "[?]" if undecided else _tick_box(is_ticked=offer.ticked, in_part=in_part)
    if undecided:
        word = "conflict"
    elif offer.conflict:
        word = _how_settled(offer, choice)
    elif unsure:
        word = "unsure"
    else:
        word = one_line(offer.by, width // 2) or wording.verb(offer.step)
    inks = {"create": palette.good, "delete": palette.bad, "change": palette.muted}
    left = plain(f" {box} {offer.step.path}", "" if offer.ticked else palette.muted)
    return spread(left, Text(f" {word} ", inks.get(word, palette.warning)), width)


def _tick_box(*, is_ticked: bool, in_part: bool = False) -> str:
    if not is_ticked:
        return "[ ]"
    return "[~]" if in_part else "[x]"


def _how_settled(offer: Offer, choice: Choice) -> str:
    """Say in a word or two how the person chose to settle the conflict in a file."""
    if not offer.ticked:
        return "keep"
    if offer.step.path in choice.both:
        return "both"
    return "by lines" if choice.joins(offer.step.path) else "overwrite"


def git_row(text: str, width: int, palette: Palette, *, ticked: bool) -> Text:
    """Draw a change to git's commits, branches, stash or index, as a row of a plan's preview."""
    left = plain(f" {_tick_box(is_ticked=ticked)} {text}", "" if ticked else palette.muted)
    return spread(left, Text(" git ", palette.primary), width)


def remarks_on(plan: Plan, palette: Palette) -> list[tuple[str, Style]]:
    """List the texts under a plan's preview, with their colours: open conflicts, then a caveat."""
    clashing = (offer for offer in plan.offers if offer.step.path in plan.undecided)
    return [
        *((f"Conflict in {o.step.path}: {o.conflict}.", palette.warning) for o in clashing),
        (first_caveat(plan.notices, "caveats"), ink_of(plan.notices, palette)),
    ]
