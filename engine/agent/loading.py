"""Importing the SDK without stalling the caller."""

import importlib

from turnback.storage.threads import reading


async def load_sdk() -> None:
    """Imports the slow SDK in a thread, after which importing from `engine.agent` is instant."""
    for module in ("connection", "sessions"):
        await reading(importlib.import_module, f"turnback.engine.agent.{module}")
