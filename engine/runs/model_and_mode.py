"""The model and the permission mode that a person chose for a branch."""

from msgspec.structs import replace

from turnback.engine.agent.contract import Vitals
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.claude.settings import known_mode
from turnback.storage.config import PermissionMode, RunSettings
from turnback.storage.conversations import recall, remember
from turnback.storage.snapshots.turn_log import read_logs
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.tail import saved_cost

_NARROWEST_FIRST = ("plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions")


def settings_for(catalog: Catalog, session: str) -> RunSettings:
    """Returns the config's run settings, with the model and mode chosen for this session."""
    chosen, settings = recall(catalog.folders.data, session), catalog.config.run
    return replace(
        settings,
        model=chosen.model or settings.model,
        permission_mode=chosen.mode or settings.permission_mode,
    )


async def settings_as_last_seen(catalog: Catalog, branch: Branch) -> RunSettings:
    """Returns a session's settings in the mode that hooks last saw, but at most `acceptEdits`."""
    settings = await reading(settings_for, catalog, branch.session)
    mode = await reading(_last_seen_mode, catalog, await load_history(catalog, branch))
    if mode is None:
        return settings
    capped: PermissionMode = mode if is_narrower(mode, "acceptEdits") else "acceptEdits"
    return replace(settings, permission_mode=capped)


def _last_seen_mode(catalog: Catalog, history: History) -> PermissionMode | None:
    """Returns the latest permission mode in the logs of a branch's own turns, if any has one."""
    for turn in reversed(history.own):
        for seen in reversed(read_logs(catalog.folders.data, turn.as_run.prompt_ids)):
            if seen.permission_mode:
                return known_mode(seen.permission_mode)
    return None


def keep_settings(catalog: Catalog, session: str, settings: RunSettings) -> None:
    """Remembers the model and mode that a person sent a prompt with, for the session's next run.

    A value that the session would have anyway is no choice, and is not stored.
    """
    usual = settings_for(catalog, session)
    model, mode = settings.model, settings.permission_mode
    remember(
        catalog.folders.data,
        session,
        model=model if model != usual.model else None,
        mode=mode if mode != usual.permission_mode else None,
    )


def keep_from_flags(catalog: Catalog, session: str, settings: RunSettings) -> None:
    """Remembers a command line's model for a session, and its mode only if that is narrower.

    A wider mode on a command line is meant for that one command.
    """
    kept, mode = recall(catalog.folders.data, session).mode, settings.permission_mode
    narrows = kept and mode and is_narrower(mode, kept)
    keep_settings(catalog, session, replace(settings, permission_mode=mode if narrows else None))


def last_vitals(catalog: Catalog, session: str) -> Vitals:
    """Returns a session's saved cost, which is all that is known before a client connects."""
    branch = catalog.branches.get(session)
    if not (branch and branch.file):
        return Vitals()
    return Vitals(cost=saved_cost(branch.file))


def is_narrower(mode: PermissionMode, other: PermissionMode) -> bool:
    """Whether `mode` lets the agent do less without asking than `other` does."""
    return _NARROWEST_FIRST.index(mode) < _NARROWEST_FIRST.index(other)
