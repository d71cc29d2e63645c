"""The first draft of a commit's message. It leaves the machine, so it is masked."""

from collections.abc import Iterable, Sequence

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.managing.export import DOCUMENT_MASK, turn_fields
from turnback.engine.managing.masking import Masker, with_texts_changed
from turnback.engine.review.subjects import (
    first_sentence,
    subject_of_files,
    subject_of_request,
    subject_of_title,
)
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.entries import reply_in


def default_message(
    turns: Sequence[OwnedTurn], changes: Sequence[Change], masker: Masker, *, by_turn: bool = False
) -> str:
    """Drafts a commit's message without a model, with secrets masked.

    The subject comes from the first of `turns`, or else names the files. The body has the first
    sentence of each turn's reply.
    """
    subject = _subject_of_turn(turns[0], masker, by_turn=by_turn) if turns else ""
    subject = subject or subject_of_files(changes)
    in_order = sorted(turns, key=lambda owned: owned.turn.started)
    replies = (_masked(reply_in(owned.turn.entries()[-1:]), masker) for owned in in_order)
    return f"{subject}\n\n{_body_of(replies)}".strip()


def _subject_of_turn(owned: OwnedTurn, masker: Masker, *, by_turn: bool) -> str:
    """Makes a subject of a session's title or a turn's request. Empty if neither will do.

    The title is preferred, unless it is only a prompt, or a split by turn would repeat it in each
    commit. A subject with a secret in it is turned down.
    """
    of_title = subject_of_title(_masked(owned.branch.own_title, masker))
    of_request = subject_of_request(_masked(owned.turn.prompt, masker))
    prefers_request = by_turn or _has_no_real_title(owned)
    candidates = (of_request, of_title) if prefers_request else (of_title, of_request)
    return next((one for one in candidates if one and DOCUMENT_MASK not in one), "")


def _masked(text: str, masker: Masker) -> str:
    """Hides a text's secrets and drops Markdown's bold, which may itself have split a secret.

    Do this before the text is cut or capitalized, since a secret would then have lost its shape.
    """
    return masker.hide(masker.hide(text).replace("**", ""))


def masker_for(turns: Iterable[OwnedTurn]) -> Masker:
    """Makes a masker that knows every secret in the sessions of these turns.

    A reply can repeat, with no label, a password that was given long before. So this reads the
    whole of each session: call it in a thread, and once for a series of commits.
    """
    histories = {owned.branch.id: owned.files.history for owned in turns}
    by_key = {turn.key: turn for history in histories.values() for turn in history.turns}
    masker = Masker(DOCUMENT_MASK)
    for turn in by_key.values():
        stop_if_abandoned()
        with_texts_changed(turn_fields(turn), masker.learn)
    return masker


def _has_no_real_title(owned: OwnedTurn) -> bool:
    """Whether a turn's session is only named after a prompt, which may be about other work.

    Such a title is then the second choice for a commit's subject.
    """
    return any(turn.prompt == owned.branch.own_title for turn in owned.files.history.turns)


def _body_of(replies: Iterable[str]) -> str:
    """Makes a commit's body of each reply's first sentence, less questions. Several are a list."""
    sentences = dict.fromkeys(map(first_sentence, replies))
    statements = [one for one in sentences if one and not one.endswith("?")]
    if len(statements) == 1:
        return statements[0]
    return "\n".join(f"- {one}" for one in statements)
