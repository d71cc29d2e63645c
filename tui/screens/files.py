"""What the screens that show a list of files beside a diff have in common."""

from functools import partial
from typing import TypeVar

from textual.widget import Widget

from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.screens.keyed import MOVING_AROUND, Subscreen
from turnback.tui.widgets.diff_view import DiffView
from turnback.tui.widgets.rows import Lines

T = TypeVar("T")
_PAN = 20
DIFF_KEYS = {key.id for key in keys.FILES}
_ZOOMS = ("", "-diff-alone", "-files-alone")


class FilesScreen(Subscreen[T]):
    def __init__(self, title: str, *own_keys: keys.Key) -> None:
        super().__init__({title: own_keys, "The diff": keys.FILES, **MOVING_AROUND})
        self.files = Lines(id="files", classes="pane")
        self.diff = DiffView()
        self._zoom = 0
        self._unzoomed_focus: Widget | None = None

    @property
    def is_zoomed(self) -> bool:
        return bool(self._zoom)

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "next_file": partial(self.step_file, 1),
            "previous_file": partial(self.step_file, -1),
            "next_hunk": partial(self._step_hunk, 1),
            "previous_hunk": partial(self._step_hunk, -1),
            "zoom_diff": self._zoom_next,
            "pan_right": partial(self.diff.pan, _PAN),
            "pan_left": partial(self.diff.pan, -_PAN),
        }

    def step_file(self, step: int) -> None:
        self.files.step(step)

    def _step_hunk(self, step: int) -> None:
        """Goes to the next or the previous hunk, which after a file's last is in the next file."""
        if not self.diff.go_to_hunk(step):
            self.files.step(step)

    def unzoom(self) -> None:
        self._zoom = 0
        self.remove_class(*filter(None, _ZOOMS))

    def _zoom_next(self) -> None:
        """Shows the diff alone, then the files alone, then both with the focus as it was."""
        self._zoom = (self._zoom + 1) % len(_ZOOMS)
        for zoom in filter(None, _ZOOMS):
            self.set_class(zoom == _ZOOMS[self._zoom], zoom)
        if self._zoom == 1:
            self._unzoomed_focus = self.focused
        self.set_focus((self._unzoomed_focus, self.diff, self.files)[self._zoom])
