"""What the main screen shows while there are no sessions."""

from pathlib import Path

from rich.text import Text
from textual.widgets import Static

from turnback.storage.strings import from_home, harmless
from turnback.tui.keys import first_of

_FIRST_STEPS = {
    "demo": "try the demo: it needs no key and touches nothing of yours",
    "new": "start a session in this directory",
    "quit": "quit",
}


def welcome(looked_in: Path) -> Static:
    text = Text.assemble(
        ("No Claude Code sessions yet\n\n", "bold"),
        f"turnback looked in {harmless(from_home(str(looked_in)))}\n",
        "Set CLAUDE_CONFIG_DIR if yours are elsewhere.\n",
    )
    for name, step in _FIRST_STEPS.items():
        text += Text.assemble((f"\n{first_of(name)}", "bold"), f"  {step}")
    return Static(text, id="welcome")
