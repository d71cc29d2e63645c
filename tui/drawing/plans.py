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
    box = "[?]" if undecided else "[ ]" if not offer.ticked else "[~]" if in_part else "[x]"
    word = one_line(offer.by, width // 2) or wording.verb(offer.step)
    word = "unsure" if unsure else word
    if undecided:
        word = "conflict"
    elif offer.conflict:
        way = "by lines" if choice.joins(offer.step.path) else "overwrite"
        word = "keep" if not offer.ticked else "both" if offer.step.path in choice.both else way
    inks = {"create": palette.good, "delete": palette.bad, "change": palette.muted}
    left = plain(f" {box} {offer.step.path}", "" if offer.ticked else palette.muted)
    return spread(left, Text(f" {word} ", inks.get(word, palette.warning)), width)


def git_row(text: str, width: int, palette: Palette, *, ticked: bool) -> Text:
    left = plain(f" {'[x]' if ticked else '[ ]'} {text}", "" if ticked else palette.muted)
    return spread(left, Text(" git ", palette.primary), width)


def remarks_on(plan: Plan, palette: Palette) -> list[tuple[str, Style]]:
    clashing = (offer for offer in plan.offers if offer.step.path in plan.undecided)
    return [
        *((f"Conflict in {o.step.path}: {o.conflict}.", palette.warning) for o in clashing),
        (first_caveat(plan.notices, "caveats"), ink_of(plan.notices, palette)),
    ]
