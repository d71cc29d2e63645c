"""A plan, shown before it is applied."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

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
        offers = self.plan.offers if self.plan else ()
        return offers[self.files.cursor] if self.files.cursor < len(offers) else None

    @property
    def is_on_git(self) -> bool:
        """Git's rows follow the files."""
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
        offer, has_row = self.offer, self.offer or self.is_on_git
        match name:
            case "keep_mine" | "overwrite" | "keep_both" | "merge_lines" if not (
                offer and offer.conflict
            ):
                return "This row has no conflict."
            case "keep_both" | "merge_lines" if not (offer and offer.by_lines):
                return "This file cannot be merged by lines."
            case "apply" if not self.planning:
                return self.problem
            case "tick" if not (self.is_on_git or (offer and self.option.files_can_be_chosen)):
                return "There is no file to choose here."
            case "tick_hunk" if self.hunks is None:
                return "This row does not have several hunks to choose from."
            case "caveats" if not (self.plan and self.plan.notices):
                return "This plan has no caveats."
        is_idle = name in DIFF_KEYS and not has_row and not self.is_zoomed
        return "No file changes." if is_idle else ""

    def labels(self) -> dict[str, str]:
        labels = {"next_file": "", "next_hunk": "hunk" if self.hunks else ""}
        if self.plan and self.plan.undecided:
            return labels | {"apply": "settle the conflict", "tick": ""}
        return labels | (
            {"tick": "settle it otherwise"} if self.offer and self.offer.conflict else {}
        )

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
        if self.hunks and not self.diff.hunk:
            self._by_hunks = self.hunks.path
            self._show_diff()
        elif self.hunks and (hunk := self.diff.hunk):
            choice = self.hunks.toggled(self.choice, hunk.id)
            is_whole = self.hunks.ids.isdisjoint(choice.skip_hunks)
            (self._in_part.discard if is_whole else self._in_part.add)(self.hunks.path)
            self._choose(choice)

    async def _apply(self) -> None:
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

    def _settle(self, how: str) -> None:
        assert self.offer
        path, choice, self._by_hunks = self.offer.step.path, self.choice, ""
        options = {
            option: getattr(choice, option) for option in ("keep", "overwrite", "lines", "both")
        }
        paths = {
            option: had | {path} if option == how else had - {path}
            for option, had in options.items()
        }
        self._choose(replace(choice, **paths))

    def _choose(self, choice: Choice) -> None:
        self.choice = choice
        self._plan_again()

    @work(group="plan", exclusive=True)
    async def _make_plan(self) -> None:
        option, was, was_on_git = self.option, self.offer, self.is_on_git
        try:
            self.plan, self.problem = await option.make(self.choice) if option.make else None, ""
        except (Failure, OSError) as error:
            self.plan, self.problem = None, explain(error)
        offers = self.plan.offers if self.plan else ()
        paths = [offer.step.path for offer in offers]
        first = was.step.path if was else next(iter(self.plan.undecided if self.plan else ()), "")
        self.files.border_title = count(len(offers), "file")
        if (ticked := sum(offer.ticked for offer in offers)) < len(offers):
            self.files.border_title = f"{ticked} of {self.files.border_title}"
        is_on_git = was_on_git and self.plan and self.plan.git_rows
        cursor = len(offers) if is_on_git else paths.index(first) if first in paths else 0
        self.files.show(self._rows, cursor)
        self.key_bar.report("")
        self.planning = False
        self._show_diff()

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        self.refresh_bindings()
        self.show_remarks()
        offer, undecided = self.offer, self.plan.undecided if self.plan else ()
        if not (offer and self.hunks and self.hunks.path == offer.step.path):
            self.hunks = None
        self.workers.cancel_group(self, "hunks")
        if offer and offer.conflict and not offer.ticked and offer.step.path not in undecided:
            has_both = offer.step.path in self.choice.both
            why = "It holds the lines of both sides already. " if has_both else ""
            self.diff.show_summary(f"{why}This leaves the file as it is.")
        elif offer and self.plan:
            self._show_offer(self.plan, offer, self.choice)
        elif self.plan and self.is_on_git:
            self.diff.show_summary("The rows about git are ticked together.")
        else:
            self.diff.show_summary("No file changes.")

    @work(group="hunks", exclusive=True)
    async def _show_offer(self, plan: Plan, offer: Offer, choice: Choice) -> None:
        step, sides, hunks = offer.step, "- now  + after", None
        if step.path in plan.undecided:
            sides = f"- now  + after {'a merge by lines' if offer.by_lines else 'overwriting'}"
        if self.option.files_can_be_chosen:
            with suppress(Failure, OSError):  # the plain diff says what is wrong
                hunks = await reading(tickable, self.store, plan, offer, choice)
        is_asked_for = step.path in (self._by_hunks, *(() if offer.conflict else self._in_part))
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
        palette, plan = palette_of(self.app), self.plan
        stale = "The files changed meanwhile. This is the new plan." if self.stale else ""
        told = [
            (stale, palette.warning),
            (self.problem, palette.bad),
            (self.about_option(), Style()),
        ]
        told += (
            [(f"In git: {'; '.join(plan.git_rows)}.", Style())] if plan and self.is_on_git else []
        )
        told += remarks_on(plan, palette) if plan else []
        return [line for text, style in told if text for line in wrapped(text, width, style)]
