"""What the plugin is told to do. Its other half is `Reply` in the plugin's register.ts."""

from msgspec import Struct


class Question(Struct, frozen=True):
    id: str  # under which the answer comes back
    text: str
    labels: tuple[str, ...]


class Reply(Struct, frozen=True, omit_defaults=True):
    text: str = ""  # for the person. With a question or `open`, only if that comes to nothing.
    context: str = ""  # for the model, at its next prompt
    question: Question | None = None
    open: tuple[str, ...] = ()  # the arguments of a turnback that is to get the terminal
