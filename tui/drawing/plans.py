"""A plan's files and what there is to say about it, for its preview."""

from rich.style import Style
from rich.text import Text

from turnback.storage.workspace.plan import Choice, Offer, Plan
from turnback.tui import keys, wording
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
    word = "whose?" if offer.why == "unattributed" else wording.verb(offer.step)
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


def remarks_on(plan: Plan, selected: Offer | None, palette: Palette) -> list[tuple[str, Style]]:
    clashing = (offer for offer in plan.offers if offer.step.path in plan.undecided)
    return [
        *((f"Conflict in {o.step.path}: {o.conflict}.", palette.warning) for o in clashing),
        (_next_step(plan, selected), palette.muted),
        *((f"Careful: {doubt}", palette.warning) for doubt in plan.doubts),
        *((f"Not covered: {reason}", palette.warning) for reason in plan.uncovered),
        *((note, Style()) for note in plan.notes),
    ]


def _next_step(plan: Plan, selected: Offer | None) -> str:
    if not plan.undecided or not selected:
        return ""
    if selected.step.path not in plan.undecided:
        return f"{keys.first_of('apply')} goes to the next conflict."
    if selected.by_lines:
        key = keys.first_of("merge_lines")
        return f"{key} keeps the later edits, except on the very lines that must change."
    keep, overwrite = keys.first_of("keep_mine"), keys.first_of("overwrite")
    does = wording.verb(selected.step).replace("change", "overwrite")
    return f"It cannot be merged: {keep} keeps it as it is, and {overwrite} {does}s it."
