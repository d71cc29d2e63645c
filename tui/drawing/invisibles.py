"""Shows the characters of a diff that take no room, or that look like others."""

import re
import unicodedata

from rich.text import Text

from turnback.tui.themes import Palette

BYTE_ORDER_MARK = "\ufeff"
_TAB_WIDTH = 4
_NAMES = {
    BYTE_ORDER_MARK: "BOM",
    "\x1b": "ESC",
    "\xa0": "NBSP",
    "\u200b": "ZWSP",
    "\u200c": "ZWNJ",
    "\u200d": "ZWJ",
}
_UNSEEN_CATEGORIES = ("Cf", "Zs", "Zl", "Zp")  # formats such as bidi controls, and separators
# Unicode counts these as letters, marks or controls: fillers, variation selectors and the like.
_OTHER_UNSEEN = re.compile(
    "[\x1b\x7f-\x9f\u034f\u115f\u1160\u2800\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_UNUSUAL = re.compile("[^\t -~]")
_SPELLED = re.compile(rf"‹(?:{'|'.join(_NAMES.values())}|U\+[0-9A-F]{{4,6}})›|␍")


def spelled_out(line: str) -> str:
    """The line with a name, such as NBSP or U+202E, in place of each unseen character."""
    if line.isascii() and line.isprintable():
        return line
    # An accent that is a character of its own looks just like the letter that includes it.
    has_loose_accents = not unicodedata.is_normalized("NFC", line)

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        is_unseen = (
            unicodedata.category(character) in _UNSEEN_CATEGORIES
            or _OTHER_UNSEEN.match(character)
            or (has_loose_accents and unicodedata.combining(character))
        )
        name = _NAMES.get(character, f"U+{ord(character):04X}")
        return f"‹{name}›" if is_unseen else character

    return _UNUSUAL.sub(spell, line)


def point_out(code: Text, line: str, palette: Palette, *, is_changed: bool) -> None:
    """Mark what is hard to see in `code`, which is the spelled-out `line` with tabs expanded.

    Names such as NBSP are coloured. A changed line also gets → for each tab, and · for each space
    at its end.
    """
    code.highlight_regex(_SPELLED, palette.warning)
    if not is_changed:
        return
    characters = list(code.plain)
    for column, sign in _white_space(line):
        if characters[column : column + 1] == [" "]:  # a long line is cut short
            characters[column] = sign
            code.stylize(palette.faint if sign == "→" else palette.warning, column, column + 1)
    code.plain = "".join(characters)


def _white_space(line: str) -> list[tuple[int, str]]:
    """List the columns of a line's tabs and trailing spaces, each with the sign to show there."""
    text_ends = len(line.rstrip(" \t\r"))
    if "\t" not in line and text_ends == len(line):
        return []
    signs, column = [], 0
    for at, character in enumerate(line):
        if character == "\t":
            signs.append((column, "→"))
        elif character == " " and at >= text_ends:
            signs.append((column, "·"))
        column += _TAB_WIDTH - column % _TAB_WIDTH if character == "\t" else 1
    return signs
