"""The person's side of the outbox: posting a prompt, and taking one back."""

import time
from collections.abc import Sequence

from turnback.engine.delivery.progress import opened_outbox
from turnback.storage.claude.letters import Letter, LetterState, read_letters
from turnback.storage.claude.listeners import listeners
from turnback.storage.claude.processes import Process, calling_session
from turnback.storage.errors import Refusal
from turnback.storage.files import is_plain_name
from turnback.storage.folders import Folders
from turnback.storage.transcripts.model import Branch

_FROM_AN_AGENT = (
    "This turnback was started from an agent's shell, so it delivers nothing to your claude. "
    "Start it from a terminal of your own, or with /turnback."
)


def can_deliver(folders: Folders, branch: Branch) -> bool:
    """Whether a prompt can go to the person's own `claude`, which has this session open.

    That takes the plugin, and a turnback that was not started from an agent's shell.
    """
    return not calling_session() and _listener(folders, branch) is not None


def why_withheld(folders: Folders, branch: Branch) -> list[str]:
    """Returns a warning if the plugin listens for a session, but an agent's shell started us."""
    return [_FROM_AN_AGENT] if calling_session() and _listener(folders, branch) else []


def post(folders: Folders, branch: Branch, text: str, tags: Sequence[str] = ()) -> None:
    """Queues a prompt for the person's own `claude`, to be taken when the session is next idle.

    `tags` are those of the comments in it, which must not be under way already.
    """
    if calling_session():
        raise Refusal(_FROM_AN_AGENT)
    if text.lstrip().startswith("/"):
        raise Refusal(
            "A prompt that begins with / cannot be sent to your claude from here. Type the "
            "command there, or put a word before a path."
        )
    if (listener := _listener(folders, branch)) is None:
        raise Refusal(
            "This session is no longer open in a claude with the plugin. Resume it again."
        )
    with opened_outbox(folders) as letters:
        ahead = [one for one in letters if one.session == branch.session]
        _require_unsent(tags, ahead)
        # Of two processes on one session, the same one gets all that are under way.
        pid = next((one.pid for one in ahead if one.is_under_way), listener.pid)
        now = time.time()
        letters.append(Letter(branch.session, text, pid, posted=now, since=now, tags=tuple(tags)))


def take_back(folders: Folders, session: str, *states: LetterState) -> list[str]:
    """Removes a session's typed prompts that are in these states, and returns their texts."""
    if not read_letters(folders.data):
        return []
    with opened_outbox(folders) as letters:
        typed = [one for one in letters if one.session == session and not one.tags]
        wanted = [one for one in typed if one.state in states]
        letters[:] = [one for one in letters if one not in wanted]
    return [one.text for one in wanted]


def discard_letters(folders: Folders, session: str) -> None:
    """Removes all of a session's prompts from the outbox, when the session is deleted."""
    if read_letters(folders.data):
        with opened_outbox(folders) as letters:
            letters[:] = [one for one in letters if one.session != session]


def _require_unsent(tags: Sequence[str], letters: list[Letter]) -> None:
    """Refuses if any of these comments is in a letter that is on its way or has just arrived."""
    if any(set(tags) & set(letter.tags) for letter in letters if letter.state != "returned"):
        raise Refusal("These comments have just been sent. Wait for the reply.")


def _listener(folders: Folders, branch: Branch) -> Process | None:
    """Returns a `claude` that has the branch open and whose plugin takes prompts, if any."""
    if branch.abandoned or not is_plain_name(branch.session):
        return None
    return next((one for one in listeners(folders) if one.session_id == branch.session), None)
