"""Whether the app is to offer the plugin. It does so once, whatever the answer."""

from turnback.engine.plugin.installing import LOADS_FROM, is_plugin_installed
from turnback.storage.claude.version import installed_version
from turnback.storage.files import write_private
from turnback.storage.folders import Folders

_MARK = "plugin-offered"


def is_plugin_to_be_offered(folders: Folders, *, is_first_run: bool) -> bool:
    """Whether the app should offer to install the plugin now. It can take a second.

    With a `claude` that is too old, the offer waits for a newer one. If none is found, the offer is
    made only at the first run, where it costs no extra question.
    """
    if (folders.data / _MARK).exists() or is_plugin_installed(folders):
        return False
    version = installed_version()
    return is_first_run if version is None else version >= LOADS_FROM


def note_plugin_offered(folders: Folders) -> None:
    write_private(folders.data / _MARK, b"", durable=False)
