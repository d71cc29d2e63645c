"""One look: a dark and a light theme, and the styles that rows are drawn with."""

from typing import NamedTuple

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import Theme

THEMES = (
    Theme(
        "turnback-dark",
        primary="#7fb4e6",
        secondary="#6cc2b8",
        accent="#c5a3e8",
        warning="#e3bd6b",
        error="#ee8585",
        success="#8fcb8a",
        foreground="#d5d9e0",
        background="#16181d",
        surface="#1d2027",
        panel="#272b34",
    ),
    Theme(
        "turnback-light",
        primary="#1f63a8",
        secondary="#13736b",
        accent="#7a3fb5",
        warning="#8f6200",
        error="#b8302f",
        success="#2c7a30",
        foreground="#23272e",
        background="#fbfaf7",
        surface="#f2f0ea",
        panel="#e6e3da",
        dark=False,
    ),
)


class Palette(NamedTuple):
    """Blue is focus and prompts, violet is forks, yellow wants attention, green and red diffs."""

    muted: Style
    faint: Style
    primary: Style
    secondary: Style
    fork: Style
    warning: Style
    bad: Style
    good: Style
    cursor: Style
    resting_cursor: Style
    added: Style
    removed: Style
    added_word: Style
    removed_word: Style
    match: Style


_palettes: dict[tuple[str, bool], Palette] = {}


def palette_of(app: App[object]) -> Palette:
    key = (app.theme, app.no_color)
    if key not in _palettes:
        _palettes[key] = _make(app.current_theme, app.no_color)
    return _palettes[key]


def _make(theme: Theme, no_color: bool) -> Palette:
    """Works out a theme's palette. With no colours, it uses dim, bold, reverse and underline."""
    colours = theme.to_color_system().generate()
    plain = no_color or colours["background"].startswith("ansi")
    paper = Color.parse(colours["background"])

    def ink(name: str, strength: float = 1) -> Style:
        colour = Color.parse(colours[name])
        if plain:
            return Style(dim=True) if strength < 1 else Style(color=colour.rich_color)
        return Style(color=paper.blend(colour, strength, 1).rich_color)

    def wash(name: str, strength: float, without_colour: Style) -> Style:
        blended = paper.blend(Color.parse(colours[name]), strength, 1)
        return without_colour if plain else Style(bgcolor=blended.rich_color)

    underline = Style(underline=True)
    return Palette(
        muted=ink("foreground", 0.62),
        faint=ink("foreground", 0.36),
        primary=ink("primary"),
        secondary=ink("secondary"),
        fork=ink("accent"),
        warning=ink("warning"),
        bad=ink("error"),
        good=ink("success"),
        cursor=wash("primary", 0.26, Style(reverse=True)),
        resting_cursor=wash("foreground", 0.1, Style(bold=True)),
        added=wash("success", 0.12, Style()),
        removed=wash("error", 0.12, Style()),
        added_word=wash("success", 0.32, underline),
        removed_word=wash("error", 0.32, underline),
        match=wash("warning", 0.35, Style(reverse=True)) + underline,
    )
