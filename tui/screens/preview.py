"""A plan, shown before it is applied."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, get_args

from msgspec.structs import replace
from rich.style import Style
from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Static

from turnback.engine.operations.flow import Decision, Option
from turnback.storage.errors import Failure, explain
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.storage.workspace.plan import WITH_GIT, Choice, Offer, Plan
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.caveats import all_caveats
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.drawing.plans import git_row, offer_row, remarks_on
from turnback.tui.screens.dialogs import Reading
from turnback.tui.screens.files import DIFF_KEYS, FilesScreen
from turnback.tui.screens.key_menu import choices_under
from turnback.tui.screens.ticking import Tickable, tickable
from turnback.tui.themes import palette_of
from turnback.tui.widgets.diff_view import Subject
from turnback.tui.widgets.rows import Lines, Rows, number_keys

Settlement = Literal["keep", "overwrite", "lines", "both"]  # the fields of `Choice` for conflicts
_SETTLING_KEYS = ("keep_mine", "overwrite", "keep_both", "merge_lines")


class Preview(FilesScreen[Decision]):
    KEYS: tuple[keys.Key, ...] = keys.PREVIEW

    def __init__(
        self,
        store: ObjectStore,
        title: str,
        options: Sequence[Option],
        earlier: Decision | None = None,
        *,
        stale: bool = False,
    ) -> None:
        """`earlier` is a decision to start from, whose plan is in doubt or went `stale`."""
        super().__init__("Preview", *self.KEYS)
        self.store, self.heading, self.options, self.earlier = store, title, options, earlier
        self.stale = stale
        self.choice = earlier.choice if earlier else WITH_GIT
        self.plan: Plan | None = None
        self.hunks: Tickable | None = None  # of the file whose diff is shown
        self._in_part: set[str] = set()  # paths of which some hunks are left out
        self._by_hunks = ""  # a path whose hunks were asked for, though they clash with the file
        self.problem = ""
        self.planning = True
        self.option_list = Lines(id="ways", classes="pane")
        self.option_list.display = len(options) > 1
        self.option_list.border_title = "Choose"
        self.remarks = Lines(id="remarks", has_cursor=False)

    @property
    def option(self) -> Option:
        return self.options[self.option_list.cursor]

    @property
    def offer(self) -> Offer | None:
        """The file of the plan that the cursor is on. None on git's rows, or with no files."""
        return self._offers[self.files.cursor] if self.files.cursor < len(self._offers) else None

    @property
    def _offers(self) -> Sequence[Offer]:
        return self.plan.offers if self.plan else ()

    @property
    def _undecided(self) -> Sequence[str]:
        """The paths whose conflicts the person has yet to settle."""
        return self.plan.undecided if self.plan else ()

    @property
    def is_on_git(self) -> bool:
        """Whether the cursor is on one of the plan's rows about git, which follow the files."""
        return bool(self.plan and self.plan.git_rows and not self.offer)

    def compose(self) -> ComposeResult:
        yield Static(plain(self.heading, Style(bold=True)), classes="heading")
        with Container(id="plan"):
            with Container(id="side"):
                yield self.option_list
                yield self.files
            yield self.diff
        yield self.remarks
        yield self.key_bar

    def on_mount(self) -> None:
        primary = palette_of(self.app).primary
        rows = [
            Text.assemble((f" {n} ", primary), option.label)
            for n, option in enumerate(self.options, 1)
        ]
        self.option_list.show(lambda _: rows, self.earlier.option if self.earlier else 0)
        self.set_focus(self.option_list if len(self.options) > 1 else self.files)
        self._plan_again()

    def why_not(self, name: str) -> str:
        if name in _SETTLING_KEYS:
            return self._why_not_settle(name)
        match name:
            case "apply" if not self.planning:
                return self.problem
            case "tick" if not self._can_tick_row:
                return "There is no file to choose here."
            case "tick_hunk" if self.hunks is None:
                return "This row does not have several hunks to choose from."
            case "caveats" if not (self.plan and self.plan.notices):
                return "This plan has no caveats."
            case _ if name in DIFF_KEYS and not self._has_diff_to_move_in:
                return "No file changes."
        return ""

    def _why_not_settle(self, name: str) -> str:
        """The reason why a key that settles a conflict cannot act on the row under the cursor."""
        if not (self.offer and self.offer.conflict):
            return "This row has no conflict."
        if name in ("keep_both", "merge_lines") and not self.offer.by_lines:
            return "This file cannot be merged by lines."
        return ""

    @property
    def _can_tick_row(self) -> bool:
        return self.is_on_git or (self.offer is not None and self.option.files_can_be_chosen)

    @property
    def _has_diff_to_move_in(self) -> bool:
        """Whether the diff's keys apply. They do while zoomed, or there would be no way back."""
        return self.offer is not None or self.is_on_git or self.is_zoomed

    def labels(self) -> dict[str, str]:
        labels = {"next_file": "", "next_hunk": "hunk" if self.hunks else ""}
        if self._undecided:
            return labels | {"apply": "settle the conflict", "tick": ""}
        if self.offer and self.offer.conflict:
            return labels | {"tick": "settle it another way"}
        return labels

    def about_option(self) -> str:
        """What the chosen option does, for the remarks under the diff."""
        return self.option.about

    def show_remarks(self) -> None:
        self.remarks.show(self._remarks)

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "apply": self._apply,
            "tick": self._tick_row,
            "keep_mine": partial(self._settle, "keep"),
            "merge_lines": partial(self._settle, "lines"),
            "keep_both": partial(self._settle, "both"),
            "overwrite": partial(self._settle, "overwrite"),
            "tick_hunk": self._tick_hunk,
            "caveats": self._show_caveats,
        }

    def fixed_keys(self) -> Handlers:
        return number_keys(self._choose_option)

    def _show_caveats(self) -> None:
        notices, palette = self.plan.notices if self.plan else (), palette_of(self.app)
        self.app.push_screen(Reading("Caveats", lambda width: all_caveats(notices, width, palette)))

    def _choose_option(self, index: int) -> None:
        if index < len(self.options):
            self.option_list.move_to(index)
            self._plan_again()

    async def _tick_row(self) -> None:
        """Leaves the row under the cursor out or puts it in. On a conflict, it offers the ways."""
        if not self.offer:
            self._choose(replace(self.choice, git=not (self.plan and self.plan.git)))
            return
        path, choice = self.offer.step.path, self.choice
        if self.offer.conflict:
            menu = choices_under("tick", f"Conflict in {path}", self, self.why_not)
            await self.app.push_screen(menu)
        elif self.offer.why == "unattributed":
            self._choose(replace(choice, also=choice.also ^ {path}))
        else:
            self._choose(replace(choice, skip=choice.skip ^ {path}))

    def _tick_hunk(self) -> None:
        """Leaves the hunk under the cursor out or puts it in, or first shows the hunks."""
        if self.hunks and not self.diff.hunk:
            self._by_hunks = self.hunks.path
            self._show_diff()
        elif self.hunks and (hunk := self.diff.hunk):
            choice = self.hunks.toggled(self.choice, hunk.id)
            if self.hunks.ids.isdisjoint(choice.skip_hunks):
                self._in_part.discard(self.hunks.path)
            else:
                self._in_part.add(self.hunks.path)
            self._choose(choice)

    async def _apply(self) -> None:
        """Accepts the plan, or while it has an unsettled conflict, leads the person to that."""
        plan = self.plan
        if self.planning:  # only a plan that has been shown may be applied
            return
        if not (plan and plan.undecided):
            self.dismiss(Decision(self.option_list.cursor, plan, self.choice))
        elif self.offer and self.offer.step.path in plan.undecided:
            await self._tick_row()
        else:
            self.files.move_to([o.step.path for o in plan.offers].index(plan.undecided[0]))

    @on(Rows.Moved, "#ways")
    def _plan_again(self) -> None:
        self.planning = True
        self.key_bar.report("planning…")
        self._make_plan()

    def _settle(self, how: Settlement) -> None:
        """Settles the conflict under the cursor in one way, in place of any way chosen before."""
        assert self.offer
        path, self._by_hunks = self.offer.step.path, ""
        paths_by_way = {way: getattr(self.choice, way) - {path} for way in get_args(Settlement)}
        paths_by_way[how] |= {path}
        self._choose(replace(self.choice, **paths_by_way))

    def _choose(self, choice: Choice) -> None:
        self.choice = choice
        self._plan_again()

    @work(group="plan", exclusive=True)
    async def _make_plan(self) -> None:
        """Plans the chosen option with the present choices, and shows that plan."""
        option, was, was_on_git = self.option, self.offer, self.is_on_git
        try:
            self.plan = await option.make(self.choice) if option.make else None
            self.problem = ""
        except (Failure, OSError) as error:
            self.plan, self.problem = None, explain(error)
        self.files.border_title = _title_of_files(self._offers)
        stays_on_git = was_on_git and self.plan and self.plan.git_rows
        self.files.show(self._rows, len(self._offers) if stays_on_git else self._row_for(was))
        self.key_bar.report("")
        self.planning = False
        self._show_diff()

    def _row_for(self, was: Offer | None) -> int:
        """The row of the file that the cursor was on, or if it was on none, of a first conflict."""
        wanted = was.step.path if was else next(iter(self._undecided), "")
        paths = [offer.step.path for offer in self._offers]
        return paths.index(wanted) if wanted in paths else 0

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        """Shows what the plan does to the row under the cursor."""
        self.refresh_bindings()
        self.show_remarks()
        offer = self.offer
        if not (offer and self.hunks and self.hunks.path == offer.step.path):
            self.hunks = None
        self.workers.cancel_group(self, "hunks")
        if not (offer and self.plan):
            about_git = "The changes to git are applied all together, or not at all."
            self.diff.show_summary(about_git if self.is_on_git else "No file changes.")
        elif self._is_settled_as_it_is(offer):
            has_both = offer.step.path in self.choice.both
            why = "It holds the lines of both sides already. " if has_both else ""
            self.diff.show_summary(f"{why}This leaves the file as it is.")
        else:
            self._show_offer(self.plan, offer, self.choice)

    def _is_settled_as_it_is(self, offer: Offer) -> bool:
        """Whether a file had a conflict, which was settled in a way that writes nothing."""
        return bool(offer.conflict) and not offer.ticked and offer.step.path not in self._undecided

    @work(group="hunks", exclusive=True)
    async def _show_offer(self, plan: Plan, offer: Offer, choice: Choice) -> None:
        """Shows a file's diff, with a box to tick on each hunk if its hunks can be chosen."""
        step, sides, hunks = offer.step, "- now  + after", None
        if step.path in plan.undecided:
            sides = f"- now  + after {'a merge by lines' if offer.by_lines else 'overwriting'}"
        if self.option.files_can_be_chosen:
            with suppress(Failure, OSError):  # the plain diff says what is wrong
                hunks = await reading(tickable, self.store, plan, offer, choice)
        is_in_part = not offer.conflict and step.path in self._in_part
        is_asked_for = is_in_part or step.path == self._by_hunks
        if hunks and (hunks.in_place or is_asked_for):
            sides = sides if hunks.in_place else "as recorded, before it is merged"
            made, key = (hunks.shown, hunks.labels(choice)), (self.option_list.cursor, step.path)
            await self.diff.load_subject(Subject(step.path, sides, lambda: made, key))
        else:
            await self.diff.load(self.store, step.path, step.before, step.after, sides)
        self.hunks = hunks
        self.refresh_bindings()

    def _rows(self, width: int) -> list[Text]:
        if not (plan := self.plan):
            return []
        palette, rows = palette_of(self.app), []
        for offer in plan.offers:
            path = offer.step.path
            marks = {"undecided": path in plan.undecided, "in_part": path in self._in_part}
            rows.append(
                offer_row(offer, self.choice, width, palette, **marks, unsure=path in plan.unsure)
            )
        return rows + [git_row(row, width, palette, ticked=bool(plan.git)) for row in plan.git_rows]

    def _remarks(self, width: int) -> list[Text]:
        """The lines under the diff: what went wrong, what the option does, and the caveats."""
        palette, plan = palette_of(self.app), self.plan
        stale = "The files changed meanwhile. This is the new plan." if self.stale else ""
        told = [
            (stale, palette.warning),
            (self.problem, palette.bad),
            (self.about_option(), Style()),
        ]
        if plan and self.is_on_git:
            told.append((f"In git: {'; '.join(plan.git_rows)}.", Style()))
        if plan:
            told += remarks_on(plan, palette)
        return [line for text, style in told if text for line in wrapped(text, width, style)]


def _title_of_files(offers: Sequence[Offer]) -> str:
    """The title of the list of files: "3 files", or "2 of 3 files" if one is left out."""
    ticked, files = sum(offer.ticked for offer in offers), count(len(offers), "file")
    return f"{ticked} of {files}" if ticked < len(offers) else files
