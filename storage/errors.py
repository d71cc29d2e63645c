"""Expected failures. Each message names the cause and the next step."""


class Failure(Exception):
    """The action did not work."""


class BadRequest(Failure):
    """The action was asked for wrongly, as with an unknown id."""


class Refusal(Failure):
    """The action was turned down, and nothing changed."""


class ChangedWhileRead(OSError):
    pass


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def require_version(found: object, known: int, what: object) -> None:
    if not isinstance(found, int) or found > known:
        raise Refusal(f"{what} was written by a newer turnback. Upgrade turnback to open it.")
