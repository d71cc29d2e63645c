"""Branches in which a summary stands in for some turns. Files and the original stay as they are."""

from typing import Literal

from turnback.engine.sessions.archive import require_own_folder
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import records_between, write_fork
from turnback.engine.sessions.history import History, load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.engine.sessions.side_question import ask_records
from turnback.storage.errors import BadRequest
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.copying import (
    Json,
    each_once,
    joined,
    last_chained,
    summary_records,
)
from turnback.storage.transcripts.model import Branch

Direction = Literal["from", "up-to"]
_ASK = (
    "Write a summary of {what}. It will replace those messages, so keep what is needed to carry "
    "on: what was asked, what was decided and why, which files were changed, errors met, and what "
    "is still to do. Reply with the summary alone."
)


async def summarize(
    catalog: Catalog, branch: Branch, number: int, direction: Direction, instructions: str = ""
) -> Branch:
    """Makes a fork in which the model's summary stands in for some of a branch's turns.

    With "from", those are turn `number` and all later ones. With "up-to", all the turns before it.
    """
    catalog.require_config()
    require_directory(branch)
    await reading(require_own_folder, catalog, branch)
    history = await load_history(catalog, branch)
    turn, total = history.turn(number), len(history.turns)
    earlier = await reading(records_between, history, 1, number - 1)
    if direction == "from":
        what = f"this conversation from the user's message “{one_line(turn.prompt)}” onwards"
        seen = await reading(records_between, history, 1, total)
        lead = "The conversation went on from here. This summary stands in for that part:"
    elif earlier:
        what, seen = "this whole conversation", earlier
        lead = "This summary stands in for the earlier part of the conversation:"
    else:
        raise BadRequest("There is nothing before turn 1 to summarize. Choose a later turn.")
    question = "\n\n".join(filter(None, [_ASK.format(what=what), instructions]))
    answer = await ask_records(catalog, seen, branch.cwd, question, catalog.config.run.model)
    text = f"{lead}\n\n{answer.text}"
    summary = summary_records(
        last_chained(earlier), text, branch.cwd, replaces_history=direction == "up-to"
    )
    records = earlier + summary
    if direction == "up-to":
        records = joined(records, await reading(_records_from, history, number))
    return await write_fork(catalog, history, records, number - 1)


def _records_from(history: History, first: int) -> list[Json]:
    """Returns the records of the turns from `first` on, which may lie in more than one file."""
    turns, records = history.turns, []
    for turn in turns[first - 1 :]:
        if turn is turns[-1] or turns[turn.number].file != turn.file:
            records += records_between(history, first, turn.number)
            first = turn.number + 1
    return each_once(records)
