"""The first draft of a commit's message. It leaves the machine, so it is masked."""

from collections.abc import Iterable, Iterator, Sequence

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.managing.export import DOCUMENT_MASK, turn_fields
from turnback.engine.managing.masking import Masker, with_texts_changed
from turnback.engine.review.subjects import (
    first_sentence,
    subject_of_files,
    subject_of_request,
    subject_of_title,
)
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.entries import reply_in

_TURNS_SEARCHED = 20  # up to each quoted turn, for secrets that it repeats with no label


def default_message(
    turns: Sequence[OwnedTurn], changes: Sequence[Change], *, by_turn: bool = False
) -> str:
    """A subject from the first of `turns` or else from the files, above the start of each reply.

    With `by_turn`, the turn's own request comes before the title, which its neighbours share.
    """
    masker = masker_for(_turns_to_search(turns))

    def hidden(text: str) -> str:
        # Before it is cut or capitalized, since a secret would then have lost its shape.
        return masker.hide(masker.hide(text).replace("**", ""))

    candidates = []
    if turns:
        title, prompt = turns[0].branch.own_title, turns[0].turn.prompt
        candidates = [subject_of_title(hidden(title)), subject_of_request(hidden(prompt))]
        if by_turn or _has_no_real_title(turns[0]):
            candidates.reverse()
    usable = (subject for subject in candidates if subject and DOCUMENT_MASK not in subject)
    subject = next(usable, "") or subject_of_files(changes)
    in_order = sorted(turns, key=lambda owned: owned.turn.started)
    replies = (hidden(reply_in(owned.turn.entries()[-1:])) for owned in in_order)
    return f"{subject}\n\n{_body_of(replies)}".strip()


def masker_for(turns: Iterable[NumberedTurn]) -> Masker:
    """One that knows the secrets that these turns have seen."""
    masker = Masker(DOCUMENT_MASK)
    for turn in {turn.key: turn for turn in turns}.values():
        stop_if_abandoned()
        with_texts_changed(turn_fields(turn), masker.learn)
    return masker


def _has_no_real_title(owned: OwnedTurn) -> bool:
    """Such a session is named after its first prompt, which may be about other work."""
    return any(turn.prompt == owned.branch.own_title for turn in owned.mapper.history.turns)


def _body_of(replies: Iterable[str]) -> str:
    sentences = dict.fromkeys(map(first_sentence, replies))
    told = [one for one in sentences if one and not one.endswith("?")]
    return "\n".join(f"- {one}" for one in told) if len(told) > 1 else "".join(told)


def _turns_to_search(turns: Sequence[OwnedTurn]) -> Iterator[NumberedTurn]:
    """These, those shortly before them, and each session's first, which its title comes from."""
    for owned in turns:
        until_then = owned.mapper.history.turns[: owned.turn.number]
        yield from (*until_then[:1], *until_then[-_TURNS_SEARCHED:])
