"""Making a recorder with the config's limits, which stores nothing while `never` is in doubt.

Parsing the config costs a hook as much as a whole snapshot, so the limits are kept in the cache.
"""

import marshal
import os
from contextlib import suppress

from turnback.engine.guard import Guard
from turnback.engine.recording.recorder import Recorder
from turnback.storage.files import write_private
from turnback.storage.folders import Folders
from turnback.storage.snapshots.limits import Limits

_CACHE = "limits"


def configured_recorder(
    folders: Folders, directory: str | None, guard: Guard | None = None
) -> Recorder:
    """Returns a recorder that keeps to the config's limits on what snapshots hold.

    If a mistake in the config may hide some of what `never` lists, the recorder is halted instead,
    so that no forbidden file gets stored.
    """
    source = _source_of_limits(folders)
    limits = _cached_limits(folders, source)
    if limits is None:
        from turnback.storage.config import load_config, why_no_snapshots

        config, mistakes = load_config(folders.config)
        if mistake := why_no_snapshots(mistakes):
            return Recorder(folders, Limits(never=("*",)), directory, halted_by=mistake)
        limits = config.snapshots.limits
        if source and source == _source_of_limits(folders):  # it was not saved again meanwhile
            with suppress(OSError):
                cached = marshal.dumps((source, tuple(limits)))
                write_private(folders.cache / _CACHE, cached, durable=False)
    return Recorder(folders, limits, directory, guard)


def _source_of_limits(folders: Folders) -> bytes | None:
    """Returns the default limits plus the config file's bytes, as the key of the cached limits.

    None means that the config cannot be read, as behind a broken link, so no cached limits count.
    """
    path, defaults = folders.config / "config.toml", repr(Limits()).encode()
    try:
        return defaults + path.read_bytes()
    except FileNotFoundError:
        return None if os.path.islink(path) or os.path.islink(folders.config) else defaults
    except OSError:
        return None


def _cached_limits(folders: Folders, source: bytes | None) -> Limits | None:
    """Returns the limits in the cache if they were parsed from this very `source`, else None."""
    with suppress(OSError, EOFError, ValueError, TypeError):
        cached_source, limits = marshal.loads((folders.cache / _CACHE).read_bytes())
        if cached_source == source:
            return Limits(*limits)
    return None
