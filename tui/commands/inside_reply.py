"""What the plugin is told to do. Its other half is `Reply` in the plugin's register.ts."""

from msgspec import Struct


class Question(Struct, frozen=True):
    """A question for the plugin to put in Claude's dialog, with the answers to choose from."""

    id: str  # under which the answer comes back
    text: str
    labels: tuple[str, ...]


class Reply(Struct, frozen=True, omit_defaults=True):
    """What `turnback inside` prints: what the plugin is to show, ask or open."""

    text: str = ""  # for the person; beside a question or `open`, shown only if that fails
    context: str = ""  # for the model, at its next prompt
    question: Question | None = None
    open: tuple[str, ...] = ()  # the arguments of a turnback that is to get the terminal
