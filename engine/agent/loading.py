"""Importing the SDK without stalling the caller."""

import asyncio
import importlib


async def load_sdk() -> None:
    """After this, importing from `engine.agent` is instant."""
    for module in ("run", "sessions"):
        await asyncio.to_thread(importlib.import_module, f"turnback.engine.agent.{module}")
