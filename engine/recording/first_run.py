"""Remembering that the app has offered to set up recording. It offers once, whatever the answer."""

from turnback.storage.files import write_private
from turnback.storage.folders import Folders

_MARK = "welcomed"


def is_first_run(folders: Folders) -> bool:
    """Whether the app has yet to welcome the person and offer to set up recording."""
    return not (folders.data / _MARK).exists()


def note_welcomed(folders: Folders) -> None:
    """Records that the first-run offer was made, so that the app does not repeat it."""
    write_private(folders.data / _MARK, b"", durable=False)
