"""Asking the model about a session. It gets no tools, and the session stays as it is."""

import os
import uuid

from turnback.engine.agent.contract import SideAnswer
from turnback.engine.agent.loading import load_sdk
from turnback.engine.sessions.archive import require_own_folder
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import records_between
from turnback.engine.sessions.history import History
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.copying import Json, in_session, write_session
from turnback.storage.transcripts.tail import saved_cost


async def ask_session(
    catalog: Catalog, history: History, question: str, model: str | None, elsewhere: str
) -> SideAnswer:
    """Asks the model a question about a whole branch, which may be open in another process.

    `elsewhere` is the directory to ask in if the session's own is gone.
    """
    branch = history.branch
    await reading(require_own_folder, catalog, branch)
    has_directory = os.path.isabs(branch.cwd) and os.path.isdir(branch.cwd)
    if branch.abandoned or branch.archived or not has_directory:
        records = await reading(records_between, history, 1, len(history.turns))
        cwd = branch.cwd if has_directory else elsewhere
        return await ask_records(catalog, records, cwd, question, model)
    await load_sdk()
    from turnback.engine.agent.sessions import ask_aside

    spent = await reading(saved_cost, branch.file)
    return await ask_aside(branch.session, branch.cwd, question, model, spent)


async def ask_records(
    catalog: Catalog, records: list[Json], cwd: str, question: str, model: str | None
) -> SideAnswer:
    """Asks the model about just these records, in a scratch session that is then removed.

    That is needed since Claude resumes only a session's whole live path.
    """
    await load_sdk()
    from turnback.engine.agent.sessions import ask_aside, project_key_for_directory

    session = str(uuid.uuid4())
    file = catalog.folders.projects / project_key_for_directory(cwd) / f"{session}.jsonl"
    catalog.hidden.add(session)
    try:
        await writing(write_session, file, in_session(records, session))
        return await ask_aside(session, cwd, question, model)
    finally:
        file.unlink(missing_ok=True)
