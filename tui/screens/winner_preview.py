"""The preview of adopting a ranking's winner, with the note for its session one key away."""

from collections.abc import Sequence
from dataclasses import dataclass

from turnback.engine.operations.flow import Decision, Option
from turnback.storage.snapshots.objects import ObjectStore
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.screens.note_editor import NoteEditor
from turnback.tui.screens.preview import Preview

_ABOUT_THE_NOTE = "It goes to the model with your next prompt. Empty it to send none."


@dataclass
class Note:
    """What the winner's session will be told of the others. It outlasts a preview gone stale."""

    text: str


class WinnerPreview(Preview):
    KEYS = (*keys.PREVIEW, *keys.WINNER)

    def __init__(
        self,
        note: Note,
        store: ObjectStore,
        title: str,
        options: Sequence[Option],
        earlier: Decision | None = None,
        *,
        stale: bool = False,
    ) -> None:
        super().__init__(store, title, options, earlier, stale=stale)
        self._note = note

    @property
    def _goes_on(self) -> bool:
        """Whether the chosen option carries the conversation on, and does not just apply files."""
        return self.option.act is not None

    def handlers(self) -> Handlers:
        return super().handlers() | {"edit_note": self._edit_note}

    def why_not(self, name: str) -> str:
        if name == "edit_note" and not self._goes_on:
            return "No note is sent if you adopt only the files."
        return super().why_not(name)

    def about_option(self) -> str:
        about, edit = super().about_option(), keys.way_to("edit_note")
        if not self._goes_on:
            return about
        if self._note.text:
            return (
                f"{about}\nA note tells the model what else was tried; {edit} shows and edits it."
            )
        return f"{about}\nThe model gets no note; {edit} writes one."

    async def _edit_note(self) -> None:
        def keep(text: str | None) -> None:
            if text is not None:
                self._note.text = text
                self.show_remarks()

        editor = NoteEditor(
            self._note.text, "Tell the model what else was tried", [_ABOUT_THE_NOTE]
        )
        await self.app.push_screen(editor, keep)
