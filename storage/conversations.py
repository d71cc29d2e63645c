"""What turnback remembers of a session and Claude does not."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.config import PermissionMode
from turnback.storage.errors import Refusal
from turnback.storage.files import is_plain_name, locked, write_private

FORMAT = 1
_UNREADABLE = (OSError, UnicodeError, msgspec.DecodeError)


class Remembered(Struct, frozen=True):
    """The model and permission mode chosen for a session, and what its prompts cost."""

    model: str | None = None
    mode: PermissionMode | None = None
    # By prompt id. Claude saves a cost only as it leaves, for all that a process did.
    costs: dict[str, float] = {}
    version: int = FORMAT


def recall(data: Path, session: str) -> Remembered:
    """What is remembered of a session. If that is damaged, the mode is the one that always asks."""
    if not is_plain_name(session):
        return Remembered()
    try:
        return msgspec.json.decode(_path(data, session).read_bytes(), type=Remembered)
    except FileNotFoundError:
        return Remembered()
    except _UNREADABLE:
        return Remembered(mode="default")


def remember(
    data: Path,
    session: str,
    *,
    model: str | None = None,
    mode: PermissionMode | None = None,
    costs: dict[str, float] | None = None,
) -> None:
    """Save a session's model, mode or further costs. Whatever is not given stays as it was."""
    old = recall(data, session)
    new = replace(
        old, model=model or old.model, mode=mode or old.mode, costs=old.costs | (costs or {})
    )
    if new != old and is_plain_name(session):
        write_private(_path(data, session), msgspec.json.encode(new), durable=new.mode != old.mode)


def forget(data: Path, session: str) -> None:
    """Delete what is remembered of a session."""
    if is_plain_name(session):
        _path(data, session).unlink(missing_ok=True)
        _path(data, session).with_suffix(".lock").unlink(missing_ok=True)


@contextmanager
def only_run(data: Path, session: str) -> Iterator[None]:
    """Hold a session's lock for a run, and refuse if another process has it.

    Claude marks a session as open only a moment after it starts, and would let a second writer in.
    """
    with ExitStack() as held:
        try:
            held.enter_context(locked(_path(data, session).with_suffix(".lock"), wait=False))
        except BlockingIOError:
            raise Refusal(
                "This session has just been resumed in another process, and running it here too "
                "would split the conversation. Wait for that run, or fork the session."
            ) from None
        yield


def damaged_conversations(data: Path) -> Iterator[Path]:
    """The files of remembered models, modes and costs that cannot be read."""
    for path in sorted(data.glob("conversations/*.json")):
        try:
            with suppress(FileNotFoundError):
                msgspec.json.decode(path.read_bytes(), type=Remembered)
        except _UNREADABLE:
            yield path


def _path(data: Path, session: str) -> Path:
    """The file that holds what is remembered of a session."""
    return data / "conversations" / f"{session}.json"
