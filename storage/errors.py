"""Expected failures. Each message names the cause and the next step."""


class Failure(Exception):
    """The action did not work."""


class BadRequest(Failure):
    """The action was asked for wrongly, as with an unknown id."""


class Refusal(Failure):
    """The action was turned down, and nothing changed."""


class ChangedWhileRead(OSError):
    """A file changed while it was being read, so the bytes may not be of one moment."""


def explain(error: BaseException) -> str:
    """An error in words for a message, with the file's name if it has one."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def require_version(found: object, known: int, what: object) -> None:
    """Refuse stored data whose format number is newer than the one that this turnback knows."""
    if not isinstance(found, int) or found > known:
        raise Refusal(f"{what} was written by a newer turnback. Upgrade turnback to open it.")
