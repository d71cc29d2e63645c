"""What the keys and the symbols mean."""

from rich.style import Style
from rich.text import Text

from turnback.tui import keys
from turnback.tui.themes import Palette

SYMBOLS = {
    "● ○": "A branch; one abandoned inside its session's file",
    "▶ ■ ✗": "Running; stopped early; ended in an error",
    "@2": "Left its parent after turn 2",
    "↳2": "Two branches leave after this turn",
    "⎇": "Has its own worktree",
    "✓": "Marked for compare",
    "†3d": "Claude deletes it in 3 days, unless you archive it",
    "▣": "Only the archive has it",
    "2f +4 -1": "Files changed, lines added and lines removed",
    "◆": "Undo covers the whole workspace (snapshots)",
    "◇": "Undo covers only Claude's edit tools (checkpoints)",
    "·": "Undo has nothing to go by",
    "≡": "A summary stands in for earlier messages",
}


def help_lines(custom: dict[str, str], palette: Palette) -> list[Text]:
    tables = {
        title: [(keys.spelled(custom.get(key.id, key.keys)), key.help) for key in section]
        for title, section in keys.SECTIONS.items()
    }
    first, *rest = tables.items()
    lines = []
    for title, rows in (first, ("Symbols", list(SYMBOLS.items())), *rest):
        lines.append(Text(title, Style(bold=True)))
        lines += [
            Text.assemble((f"  {name:18} ", palette.primary), meaning) for name, meaning in rows
        ]
        lines.append(Text())
    return lines[:-1]
