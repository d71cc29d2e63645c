"""Whether the app has made its first offer. It is made once, whatever the answer."""

from turnback.storage.files import write_private
from turnback.storage.folders import Folders

_MARK = "welcomed"


def is_first_run(folders: Folders) -> bool:
    return not (folders.data / _MARK).exists()


def note_welcomed(folders: Folders) -> None:
    write_private(folders.data / _MARK, b"", durable=False)
