"""A thread of comments as the commands print it."""

from collections.abc import Iterator

from turnback.engine.review.threads import Thread


def thread_fields(thread: Thread) -> dict[str, object]:
    """Describe a thread of comments for the JSON of `review` and `comment`."""
    return {
        "id": thread.id,
        "path": thread.path,
        "line": thread.spot.line or None,
        "end": thread.spot.end or None,
        "text": thread.comment.text,
        "outdated": thread.is_outdated,
        "to": thread.comment.to,
        "state": thread.state,
        "waiting": thread.is_waiting,
        "reply": thread.reply or None,
        "changed": thread.has_changed,
    }


def thread_lines(thread: Thread) -> Iterator[str]:
    """Yield a thread as text: its latest comment with its id and state, and then the reply."""
    state: str = "waiting" if thread.is_waiting else thread.state
    if thread.state == "answered":
        state += ", lines changed" if thread.has_changed else ", lines NOT changed"
    yield f"✎ {thread.place}: {thread.comment.text}  ({thread.id}, {state})"
    for at, line in enumerate(thread.reply.splitlines()):
        yield f"  {' ' if at else '↳'} {line}"
