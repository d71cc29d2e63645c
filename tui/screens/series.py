"""A series of commits before it is made: each one's message, files and diff."""

from dataclasses import dataclass
from functools import partial

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Static

from turnback.engine.review.committing import ChangedFile
from turnback.engine.review.series import Draft, Split, other_split
from turnback.storage.errors import Failure, explain
from turnback.storage.notices import Notice, texts
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.strings import count, one_line
from turnback.tui import keys
from turnback.tui.dispatch import Handler, Handlers
from turnback.tui.drawing.lines import path_or_move, plain, spread, wrapped
from turnback.tui.screens.files import FilesScreen
from turnback.tui.screens.keyed import Action, Actions
from turnback.tui.themes import palette_of
from turnback.tui.widgets.diff_view import plain_subject
from turnback.tui.widgets.rows import Lines, Rows, run_later


@dataclass
class Proposal:
    """A series, and what is known of it so far."""

    by: Split
    what: str  # where its lines come from, such as "what is kept"
    drafts: list[Draft]
    files: list[list[ChangedFile]]  # of each draft
    notices: tuple[Notice, ...]
    has_passed: bool = False  # whether a check passed on every commit
    failure: str = ""  # why a check forbids making it


class SeriesScreen(FilesScreen[Proposal]):
    """Dismissed with the proposal if it is to be made."""

    def __init__(
        self, store: ObjectStore, proposal: Proposal, actions: Actions, edit_message: Handler
    ) -> None:
        """`actions` are what the keys do that take a while, such as a check."""
        super().__init__("A series", *keys.SERIES)
        self.proposal, self._store, self._actions = proposal, store, actions
        self._edit_message = edit_message
        self.commits = Lines(id="series", classes="pane")
        self.commits.border_title = "Commits, oldest first"
        self._heading = Static(classes="heading")
        self._message = Lines(id="message", classes="pane", has_cursor=False)
        self._message.border_title, self._message.can_focus = "Message", False
        self._remarks = Lines(id="remarks", has_cursor=False)
        self._remarks.can_focus = False
        self._listed = 0  # the commit whose files are listed
        self._is_acting = False

    def compose(self) -> ComposeResult:
        yield self._heading
        with Container(id="plan"):
            with Container(id="side"):
                yield self.commits
                yield self.files
            with Vertical(id="commit"):
                yield self._message
                yield self.diff
        yield self._remarks
        yield self.key_bar

    def on_mount(self) -> None:
        self.set_focus(self.commits)
        self.show(self.proposal)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.set_class(event.widget is self.diff, "-in-diff")

    def show(self, proposal: Proposal) -> None:
        self.proposal, drafts = proposal, proposal.drafts
        title = f"Make {count(len(drafts), 'commit')} of {proposal.what}, by {proposal.by}"
        self._heading.update(plain(title, "bold"))
        self.commits.show(lambda width: [self._row(at, width) for at in range(len(drafts))])
        notices = [*(notice for draft in drafts for notice in draft.notices), *proposal.notices]
        remarks = "\n".join(filter(None, [proposal.failure, *texts(notices)]))
        self._remarks.show(lambda width: wrapped(remarks, width) if remarks else [])
        self._show_commit()
        self.refresh_bindings()

    def why_not(self, name: str) -> str:
        if self._is_acting and name in ("make_series", "edit_message", *self._actions):
            return f"Wait for this to end, or cancel it with {keys.first_of('close')}."
        return self.proposal.failure if name == "make_series" else ""

    def labels(self) -> dict[str, str]:
        by = f"by {other_split(self.proposal.by)}"
        return {"next_hunk": "", "next_file": "", "other_split": by}

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "make_series": partial(self.dismiss, self.proposal),
            "edit_message": self._edit_message,
            "series_pane": self.focus_next,
            "series_pane_before": self.focus_previous,
            **{name: partial(self._start, action) for name, action in self._actions.items()},
        }

    def _start(self, action: Action) -> None:
        """Starts an action in the background. Until it ends, no other can start."""
        self._is_acting = True
        self.refresh_bindings()
        run_later(self, partial(self._perform, action), "act")

    def close(self) -> None:
        if self._is_acting:
            self.workers.cancel_group(self, "act")
            self._end_acting()
        else:
            self.dismiss(None)

    def step_file(self, step: int) -> None:
        """Goes to the next or the previous file, or from a commit's edge to the commit beyond."""
        edge = self.files.count - 1 if step > 0 else 0
        rows = self.commits if self.files.cursor == edge else self.files
        rows.step(step)

    async def _perform(self, action: Action) -> None:
        try:
            await action()
        except (Failure, OSError) as error:
            self.warn(explain(error))
        self._end_acting()

    def _end_acting(self) -> None:
        self._is_acting = False
        self.key_bar.report("")
        self.refresh_bindings()

    def _row(self, at: int, width: int) -> Text:
        palette, proposal = palette_of(self.app), self.proposal
        number = plain(f" {at + 1} ", palette.primary)
        subject = plain(one_line(proposal.drafts[at].subject))
        verdict = plain(" ✓ " if proposal.has_passed else " ", palette.good)
        return spread(Text.assemble(number, subject), verdict, width)

    @on(Rows.Moved, "#series")
    def _show_commit(self) -> None:
        at = self.commits.cursor
        files, cursor = self.proposal.files[at], None if at == self._listed else 0
        self._listed = at
        self._message.show(partial(wrapped, self.proposal.drafts[at].message))
        self.files.border_title = count(len(files), "file")
        self.files.show(lambda width: [_file_row(file, width) for file in files], cursor)
        self.files.reveal_cursor()
        self._show_diff()

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        files = self.proposal.files[self._listed]
        if not files:
            self.diff.show_summary("This commit changes nothing.")
            return
        file, sides = files[self.files.cursor], f"commit {self._listed + 1}"
        self.diff.show_subject(plain_subject(self._store, file.change, sides, file.moved_from))


def _file_row(file: ChangedFile, width: int) -> Text:
    room = width - 2
    path = plain(path_or_move(file.change.path, file.moved_from, room))
    shown = path if len(path) <= room else Text.assemble("…", path[len(path) - room + 1 :])
    return spread(Text.assemble(" ", shown), Text(), width)
