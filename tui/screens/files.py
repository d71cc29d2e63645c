"""What the screens that show a list of files beside a diff have in common."""

from typing import TypeVar

from textual.widget import Widget

from turnback.tui import keys
from turnback.tui.screens.keyed import KeyedScreen
from turnback.tui.widgets.diff_view import DiffView
from turnback.tui.widgets.rows import Lines

T = TypeVar("T")
_PAN = 20
DIFF_KEYS = {key.id for key in keys.FILES}
_ZOOMS = ("", "-diff-alone", "-files-alone")


class FilesScreen(KeyedScreen[T]):
    BINDINGS = keys.bindings(keys.FILES)

    def __init__(self, title: str, *own_keys: keys.Key) -> None:
        super().__init__({title: own_keys, "The diff": keys.FILES})
        self.files = Lines(id="files", classes="pane")
        self.diff = DiffView()
        self._zoom = 0
        self._unzoomed_focus: Widget | None = None

    @property
    def is_zoomed(self) -> bool:
        return bool(self._zoom)

    def action_next_file(self) -> None:
        self.files.step(1)

    def action_previous_file(self) -> None:
        self.files.step(-1)

    def action_next_hunk(self) -> None:
        if not self.diff.go_to_hunk(1):
            self.files.step(1)

    def action_previous_hunk(self) -> None:
        if not self.diff.go_to_hunk(-1):
            self.files.step(-1)

    def unzoom(self) -> None:
        self._zoom = 0
        self.remove_class(*filter(None, _ZOOMS))

    def action_zoom_diff(self) -> None:
        self._zoom = (self._zoom + 1) % len(_ZOOMS)
        for zoom in filter(None, _ZOOMS):
            self.set_class(zoom == _ZOOMS[self._zoom], zoom)
        if self._zoom == 1:
            self._unzoomed_focus = self.focused
        self.set_focus((self._unzoomed_focus, self.diff, self.files)[self._zoom])

    def action_pan_right(self) -> None:
        self.diff.pan(_PAN)

    def action_pan_left(self) -> None:
        self.diff.pan(-_PAN)
