"""A list in the main screen's left column, whose border joins its neighbours'."""

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip

from turnback.tui.widgets.rows import Rows

_CORNERS_TO_TEES = str.maketrans("╭╮┏┓", "├┤┢┪")


class ListPane(Rows):
    """One line is both this list's top and the bottom of the list above, which saves a row."""

    def __init__(self, title: str) -> None:
        super().__init__(classes="pane")
        self.border_title = title

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = super().render_lines(crop)
        if strips and crop.y == 0 and self.parent and self.parent.displayed_children[0] is not self:
            top = (Segment(text.translate(_CORNERS_TO_TEES), style) for text, style, _ in strips[0])
            return [Strip(top, strips[0].cell_length), *strips[1:]]
        return strips
