"""turnback's public Python surface. Everything else in the package is private."""

from turnback.engine.agent.recording import record_turns
from turnback.storage.archive.store import ArchiveStore

__all__ = ["ArchiveStore", "record_turns"]
