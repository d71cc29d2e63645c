"""The first draft of a commit's message. It leaves the machine, so it is masked."""

import re
from collections.abc import Sequence

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.managing.export import DOCUMENT_MASK, turn_fields
from turnback.engine.managing.masking import Masker, with_texts_changed
from turnback.storage.strings import one_line, some
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.entries import reply_in

_SUBJECT = 72
_TURNS_SEARCHED = 20  # up to each quoted turn, for secrets that it repeats with no label


def message_of_paths(paths: list[str]) -> str:
    """For lines that no session wrote."""
    return one_line(f"Update {some(paths)}", _SUBJECT)


def message_of_turns(main: OwnedTurn, turns: Sequence[OwnedTurn]) -> str:
    """The subject is the start of the prompt of `main`. The start of each turn's reply follows."""
    masker = _masker_for(turns)

    def first_sentence(text: str) -> str:
        # Masked first, since a secret that was cut short or capitalized has lost its shape.
        plain = masker.hide(masker.hide(text).replace("**", "")).strip()
        return one_line(re.split(r"(?<=[.!?])\s|\n", plain, maxsplit=1)[0])

    subject = first_sentence(main.turn.prompt).rstrip(".")
    replies = (reply_in(owned.turn.entries()[-1:]) or owned.turn.prompt for owned in turns)
    told = list(map(first_sentence, replies))
    body = [f"- {line}" for line in dict.fromkeys(told)] if len(told) > 1 else told
    return one_line(subject[:1].upper() + subject[1:], _SUBJECT) + "\n\n" + "\n".join(body)


def _masker_for(turns: Sequence[OwnedTurn]) -> Masker:
    """One that knows the secrets that these turns, and those shortly before them, have seen."""
    searched = {}
    for owned in turns:
        until_then = owned.mapper.history.turns[: owned.turn.number]
        searched.update({turn.key: turn for turn in until_then[-_TURNS_SEARCHED:]})
    masker = Masker(DOCUMENT_MASK)
    for turn in searched.values():
        stop_if_abandoned()
        with_texts_changed(turn_fields(turn), masker.learn)
    return masker
