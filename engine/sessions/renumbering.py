"""Going through the journals once, for operations that the first release numbered its own way."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from turnback.storage.cache.database import Database
from turnback.storage.cache.index import load_outline
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch, Turn
from turnback.storage.workspace.journal import Operation, read_operation
from turnback.storage.workspace.renumbering import renumber


async def renumber_journals(
    data: Path, database: Database, branches: Mapping[str, Branch]
) -> list[str]:
    """Rewrites the first release's operations with today's numbers and keys for their turns.

    Returns what went wrong. Doing it again does no harm.
    """
    lines: dict[str, list[Turn]] = {}

    async def line_of(branch: Branch) -> list[Turn]:
        if branch.id not in lines:
            lines[branch.id] = []
            parent = branches.get(branch.parent or "") if branch.borrowed else None
            above = (await line_of(parent))[: branch.borrowed] if parent else []
            outline = await load_outline(database, branch) if branch.file else None
            if outline and branch.leaf < len(outline.turns):
                own = [outline.turns[at] for at in outline.path_to(branch.leaf)]
                lines[branch.id] = above + own
        return lines[branch.id]

    try:
        for path, operation in await reading(_of_first_release, data):
            if known := [branches[name] for name in operation.branches if name in branches]:
                await writing(renumber, path, operation, await line_of(known[0]))
    except OSError as error:
        return [f"Earlier undos may show on the wrong turns. {explain(error)}"]
    return []


def _of_first_release(data: Path) -> list[tuple[Path, Operation]]:
    """Returns every journal entry that is still in the first release's format, with its file."""
    found = []
    for path in data.glob("workspaces/*/journal/[0-9]*.json"):
        with suppress(Failure):  # whatever uses a damaged entry names it
            if (operation := read_operation(path)).version == 1:
                found.append((path, operation))
    return found
