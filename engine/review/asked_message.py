"""A commit's message, as the session that wrote the lines drafts it when the person asks."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.engine.managing.masking import Masker
from turnback.engine.review.committing import ChangedFile, changed_files
from turnback.engine.review.message import masker_for
from turnback.engine.review.review import Review
from turnback.engine.review.series import Draft, everything_in, one_commit
from turnback.engine.review.subjects import LONGEST
from turnback.engine.runs.model_and_mode import settings_for
from turnback.engine.sessions.side_question import ask_session
from turnback.storage.errors import Failure, Refusal
from turnback.storage.git.commits import latest_subjects
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.strings import harmless
from turnback.storage.text.diff import diff_of
from turnback.storage.threads import reading

_SUBJECTS_SHOWN = 12
_ROOM_FOR_DIFFS = 60_000  # characters, for all files together
_QUESTION = (
    "Write the git commit message for the diff below. It may hold only a part of your work, or "
    "lines by others, so describe this diff and nothing else. Give a subject of at most "
    f"{LONGEST} characters. Then, if there is more to say, give a blank line and a short body that "
    "says why. Reply with the message alone, as plain text."
)
_STYLE = "Follow the style and the language of this repository's latest subjects:"
_FENCED = re.compile(r"```\w*\n(.*?)\n?```", re.DOTALL)


class AskedMessage(NamedTuple):
    text: str  # masked
    cost: float  # in US dollars


async def ask_for_message(review: Review, drafts: Sequence[Draft], at: int) -> AskedMessage:
    """Has the session that wrote most of `drafts[at]` write that commit's message.

    The question and the answer are masked, and the session gets no new turn. Cancelling stops the
    model.
    """
    catalog, turns = review.catalog, drafts[at].turns
    if not turns:
        raise Refusal("No session wrote these lines, so there is none to ask. Write the message.")
    catalog.require_config()
    history = turns[0].files.history
    # The model may quote any turn of its session.
    masker = await reading(masker_for, turns)
    question = await reading(_question, review, drafts, at, masker)
    model = settings_for(catalog, history.branch.session).model
    answer = await ask_session(catalog, history, question, model, review.workspace.root)
    if not (text := await reading(_as_message, answer.text, masker)):
        raise Failure("The model gave an empty message. Ask again, or write it.")
    return AskedMessage(text, answer.cost)


async def ask_about_all(review: Review) -> AskedMessage:
    """Has a session write one message for all that a review shows, as to reword a commit."""
    if not review.files:
        raise Refusal("That commit changes nothing, so there is no session to ask.")
    await review.find_writers()
    whole = await reading(one_commit, review, everything_in(review), "")  # needs no default message
    return await ask_for_message(review, whole.drafts, 0)


def _question(review: Review, drafts: Sequence[Draft], at: int, masker: Masker) -> str:
    """Builds the prompt that asks for a commit's message: its diff, and recent subjects to follow.

    The diff is masked too, since it can hold lines that the model has never seen.
    """
    files = changed_files(review, drafts)[at]
    diffs = [masker.learn("\n".join(_diff_lines(review.store, file))) for file in files]
    parts = [_QUESTION]
    if subjects := latest_subjects(review.workspace.root, _SUBJECTS_SHOWN):
        parts.append("\n".join([_STYLE, *map(masker.hide, subjects)]))
    parts += _within_room([masker.hide(diff) for diff in diffs])
    return harmless("\n\n".join(parts))


def _diff_lines(store: ObjectStore, file: ChangedFile) -> Iterator[str]:
    """Yields one file's change as the lines of a unified diff, for the model to read."""
    change = file.change
    yield f"--- {file.moved_from or change.path}" if change.before else "--- /dev/null"
    yield f"+++ {change.path}" if change.after else "+++ /dev/null"
    diff = diff_of(store, change, file.moved_from)
    for index, hunk in enumerate(diff.hunks):
        if hunk.edits:
            yield f"@@ line {diff.first_line(hunk)}"
            yield from diff.signed(hunk.edits, diff.around(index))
        else:
            yield f"@@ {hunk.about}"


def _within_room(diffs: list[str]) -> Iterator[str]:
    """Yields the diffs, shortest first, cut so that together they fit into one prompt.

    Each gets an equal share of the room that those before it have left.
    """
    room = _ROOM_FOR_DIFFS
    for done, diff in enumerate(sorted(diffs, key=len)):
        share = room // (len(diffs) - done)
        room -= min(share, len(diff))
        yield diff if len(diff) <= share else f"{diff[:share]}\n(The rest is left out.)"


def _as_message(answer: str, masker: Masker) -> str:
    """Cleans a model's answer into a commit's message: no code fence, controls or secrets."""
    text = harmless(answer).strip()
    fenced = _FENCED.fullmatch(text)
    return masker.hide(fenced[1] if fenced else text).strip()
