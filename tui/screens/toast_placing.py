"""Keeps a screen's notifications away from its cursor."""

from typing import Any

from textual.screen import Screen

from turnback.tui.widgets.rows import Rows


def place_toasts(screen: Screen[Any]) -> None:
    """Moves notifications to the top while the cursor is in the lower half, and else back."""
    rows = screen.focused
    if not isinstance(rows, Rows):
        return
    cursor = rows.content_region.y + rows.cursor - rows.scroll_offset.y
    for rack in screen.query_children("ToastRack"):
        rack.set_class(cursor >= screen.size.height // 2, "-on-top")
