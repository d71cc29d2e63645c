"""The one screen of a first run: what turnback is for, and its offers."""

from functools import partial

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult

from turnback.engine.plugin.installing import plugin_folder
from turnback.storage.folders import Folders
from turnback.storage.strings import from_home
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Dialog
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines

_ABOUT = (
    "See what Claude Code did to your project. Undo any turn with one key, review and commit the "
    "rest, and resume, fork or compare sessions. All that it stores stays on this machine."
)


class FirstRun(Dialog[set[str]]):
    def __init__(self, folders: Folders, *, with_plugin: bool) -> None:
        hint = "enter does what is ticked · ↑ ↓ space untick · esc none"
        super().__init__("Welcome to turnback", [_ABOUT], hint)
        data, config = from_home(str(folders.data)), from_home(f"{folders.config}/config.toml")
        self._offers = {
            "record": (
                "Record every turn of your own claude",
                "Undo then covers shell commands and git too. It adds hooks to "
                f"{from_home(f'{folders.claude}/settings.json')}, which copy your project's "
                f"files, .env included, to {data}.",
            ),
            "keep": (
                "Keep sessions past Claude's 30-day cleanup",
                f"It copies them to that folder, and sets archive.auto in {config}.",
            ),
        }
        if with_plugin:
            self._offers["plugin"] = (
                "Add /turnback undo and /turnback review to your own claude",
                f"It copies a plugin to {from_home(str(plugin_folder(folders)))}.",
            )
        self._ticked, self._at = set(self._offers), "record"
        self._rows = Lines(self._draw, has_cursor=False)

    def compose(self) -> ComposeResult:
        with self.box:
            yield from (self.told, self._rows)

    def fixed_keys(self) -> Handlers:
        return super().fixed_keys() | {
            **dict.fromkeys(("down", "j", "tab"), partial(self._move, 1)),
            **dict.fromkeys(("up", "k"), partial(self._move, -1)),
            "space": self._tick,
            "enter": partial(self.dismiss, self._ticked),
        }

    def _move(self, by: int) -> None:
        names = list(self._offers)
        self._at = names[(names.index(self._at) + by) % len(names)]
        self._rows.show(self._draw)

    def _tick(self) -> None:
        self._ticked ^= {self._at}
        self._rows.show(self._draw)

    def _draw(self, width: int) -> list[Text]:
        palette, lines = palette_of(self.app), []
        for name, (offer, writes) in self._offers.items():
            box = f"{'›' if name == self._at else ' '} [{'x' if name in self._ticked else ' '}] "
            lines.append(Text.assemble((box, palette.primary), (offer, Style(bold=True))))
            lines += [*wrapped(writes, width, palette.muted, " " * len(box)), Text()]
        return lines
