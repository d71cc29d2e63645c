"""Projects, their sessions by last activity, and forks as branches."""

from collections.abc import Callable, Iterator

from rich.style import Style
from rich.text import Text
from textual.content import Content

from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.browser.panes.list_pane import ListPane
from turnback.tui.browser.tree_view import Listing, Project, View
from turnback.tui.drawing.lines import plain, spread, with_matches
from turnback.tui.tree_order import TreeRow
from turnback.tui.widgets.headed_rows import HeadedRows


class SessionTree(ListPane, HeadedRows):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__("Sessions")
        self.listing = Listing()
        self._progress: float | None = None
        self._clock, self._title = clock, ""
        self._folded: set[str] = set()
        self._folded_in_filter: set[str] = set()  # a new filter shows all that it finds
        self._project_of: dict[str, Project] = {}  # by branch, where no heading tells
        self.marked: str | None = None
        self._activity: dict[str, str] = {}  # of the runs that this app is making
        self._adopted: dict[str, float] = {}  # when each fork was adopted
        self._to_review: dict[str, int] = {}  # files, by project
        self._expiry: dict[str, float] = {}  # when Claude will delete each old session
        self._kept: dict[str, float] = {}  # when each archived copy's transcript was modified
        self._rows: list[Project | TreeRow] = []
        self._unseen: set[str] = set()  # new sessions whose rows have not been in view

    @property
    def view(self) -> View:
        return self.listing.view

    @property
    def branch(self) -> Branch | None:
        row = self._rows[self.cursor] if self._rows else None
        return row.branch if isinstance(row, TreeRow) else None

    @property
    def project(self) -> str | None:
        """The path of the project that the cursor is in."""
        if self.view.is_flat:
            return self._project_of[self.branch.id].path if self.branch else None
        heading = self.heading_of(self.cursor)
        return None if heading is None else _name_of(self._rows[heading])

    @property
    def has_expiring(self) -> bool:
        return bool(self._expiry)

    @property
    def is_all_folded(self) -> bool:
        return bool(self.headings) and len(self.headings) == self.count

    @property
    def _folded_now(self) -> set[str]:
        """The paths of the folded projects. A filter has folds of its own."""
        return self._folded_in_filter if self.view.text else self._folded

    def show_progress(self, share: float | None) -> None:
        self._progress = share
        self._show_title()

    def _show_title(self) -> None:
        """Writes on the border which views are on, and how far the first reading has got."""
        view, projects = self.view, self.listing.projects
        found = sum(len(project.tree_rows) for project in projects)
        only = projects[0].name if len(projects) == 1 else view.project.rpartition("/")[2]
        parts = {
            f"“{one_line(view.text, 16)}” {found} of {self.listing.total}": view.text,
            "stopped only": view.only_stopped,
            f"in {one_line(only, 24)}": view.project,
            "by time": view.is_flat,
            "folded": self.is_all_folded,
            f"{len(self._unseen)} new out of view": self._unseen,
        }
        if self._progress is not None:
            filled = round(self._progress * 6)
            parts[f"reading {'█' * filled}{'░' * (6 - filled)} {self._progress:.0%}"] = True
        title = "Sessions"
        if shown := " · ".join(part for part, holds in parts.items() if holds):
            title = f"{title}: {shown}" if len(shown) <= self.size.width - 14 else shown
        if title != self._title:
            self._title, self.border_title = title, Content(title)

    def on_resize(self) -> None:
        self._show_title()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._note_seen()

    def welcome(self, new: set[str]) -> None:
        """Scrolls up to new sessions as far as the cursor allows. The title counts those unseen."""
        rows = [at for at, row in enumerate(self._rows) if _name_of(row) in new]
        self._unseen |= new & {t.branch.id for p in self.listing.projects for t in p.tree_rows}
        lowest_top = self.cursor - self.scrollable_content_region.height + 1
        if rows and lowest_top <= max(0, rows[0] - 1) < self.scroll_offset.y:
            self.scroll_row_to_top(rows[0] - 1)
        self._note_seen()

    def _note_seen(self) -> None:
        """Stops counting the new sessions that have come into view, or are no longer listed."""
        if self._unseen:
            top, listed = self.scroll_offset.y, self.listing.projects
            in_view = self._rows[top + bool(top) : top + self.scrollable_content_region.height]
            self._unseen &= {row.branch.id for project in listed for row in project.tree_rows}
            self._unseen -= set(map(_name_of, in_view))
        self._show_title()

    def mark(self, branch_id: str | None) -> None:
        self.marked = branch_id
        self._badges_changed()

    def show_activity(self, activity: dict[str, str]) -> None:
        if activity != self._activity:
            self._activity = activity
            self._badges_changed()

    def show_adopted(self, adopted: dict[str, float]) -> None:
        self._adopted = adopted
        self._badges_changed()

    def show_to_review(self, files: dict[str, int]) -> None:
        if files != self._to_review:
            self._to_review = files
            self._badges_changed()

    def show_archived(self, kept: dict[str, float], expiry: dict[str, float]) -> None:
        self._kept, self._expiry = kept, expiry
        self._badges_changed()

    def _badges_changed(self) -> None:
        self.redraw()
        self.refresh_bindings()

    def show(self, listing: Listing) -> None:
        """Lists these sessions. The cursor stays on its row, and that row at its height."""
        was = _name_of(self._rows[self.cursor]) if self._rows else None
        project, from_top = self.project, self.cursor - self.scroll_offset.y
        is_same_view = listing.view == self.view
        if listing.view.text != self.view.text:
            self._folded_in_filter.clear()
        self._make_rows(listing)
        self.reset(len(self._rows), self._row_to_be_on(was, project, is_same_view=is_same_view))
        self.scroll_row_to_top(self.cursor - from_top if was else 0)
        if not is_same_view:
            self.reveal_cursor()
        self._note_seen()

    def _make_rows(self, listing: Listing) -> None:
        """Lays a listing out as one flat list, or as projects with their unfolded sessions."""
        self.listing, self._rows, self.headings = listing, list(listing.flat), []
        if listing.view.is_flat:
            self._project_of = {t.branch.id: p for p in listing.projects for t in p.tree_rows}
            return
        for project in listing.projects:
            self.headings.append(len(self._rows))
            self._rows.append(project)
            if project.path not in self._folded_now:
                self._rows += project.tree_rows

    def _row_to_be_on(self, was: str | None, project: str | None, *, is_same_view: bool) -> int:
        """The new row of what the cursor was on, or of its folded project, or else a near one."""
        found = self._index_of(was)
        if found is None and project in self._folded_now:
            found = self._index_of(project)
        if found is not None:
            return found
        first_session = 1 if self.headings else 0
        return max(first_session, self.cursor) if is_same_view else first_session

    def select(self, branch_id: str, *, unfolding: bool = True) -> bool:
        """Moves the cursor to a session, unfolding its project. Returns whether it is listed."""
        if unfolding and self._index_of(branch_id) is None:
            for project in self.listing.projects:
                if any(row.branch.id == branch_id for row in project.tree_rows):
                    self._folded_now.discard(project.path)
            self.show(self.listing)
        index = self._index_of(branch_id)
        if index is not None:
            self.move_to(index)
        return index is not None

    def toggle_all_folds(self) -> None:
        if self.is_all_folded:
            self._folded_now.clear()
        else:
            self._folded_now.update(project.path for project in self.listing.projects)
        self.show(self.listing)

    def chosen_by_one_click(self, index: int) -> bool:
        return isinstance(self._rows[index], Project)

    def choose(self) -> None:
        """Folds or unfolds a project, and opens a session."""
        row = self._rows[self.cursor] if self._rows else None
        if isinstance(row, Project):
            self._folded_now.symmetric_difference_update({row.path})
            self.show(self.listing)
            self.refresh_bindings()
        else:
            super().choose()

    def draw(self, index: int, width: int) -> Text:
        row = self._rows[index]
        if isinstance(row, Project):
            return self._draw_project(row, width)
        return self._draw_session(row, width)

    def _draw_project(self, project: Project, width: int) -> Text:
        palette, arrow = self.palette, "▸" if project.path in self._folded_now else "▾"
        head = plain(f"{arrow} {project.name}", Style(bold=True))
        number = Text(f" {len(project.tree_rows)} ", palette.faint)
        if files := self._to_review.get(project.path):
            number = Text.assemble((f" {files} to review ", palette.primary), number)
        return spread(with_matches(head, self.listing.patterns, palette), number, width)

    def _draw_session(self, row: TreeRow, width: int) -> Text:
        branch, palette = row.branch, self.palette
        symbol, word = self._status_of(branch)
        ink = {
            "●": palette.fork if branch.parent else palette.muted,
            "▶": palette.good,
            "✗": palette.bad,
            "…": palette.muted,
        }.get(symbol, palette.warning)
        guide = row.guide if len(row.guide) <= 10 else f"…{row.guide[-9:]}"
        title = plain(branch.title, palette.muted if branch.abandoned else "")
        left = Text.assemble(
            ("»" if branch.id == self.marked else " ", palette.warning),
            (" " + guide, palette.faint),
            (wording.symbol_of(branch) if symbol == "●" else symbol, ink),
            " ",
            with_matches(title, self.listing.patterns, palette),
        )
        facts = [(word, ink), *self._badges_of(branch), *self._place_and_age_of(branch)]
        right = Text.assemble(*((f" {text}", style) for text, style in facts if text))
        return spread(left, right, width)

    def _status_of(self, branch: Branch) -> tuple[str, str]:
        """A session's symbol and word. This app's own runs know better than the transcript."""
        if branch.unread:
            return "…", "reading"
        if activity := self._activity.get(branch.id):
            return wording.STATUS.get(activity, ("▶", activity))
        return wording.STATUS[branch.shown_status]

    def _badges_of(self, branch: Branch) -> Iterator[tuple[str, Style]]:
        """Yields the marks for a session that is adopted, tagged, soon deleted or archived."""
        palette, now = self.palette, self._clock()
        if branch.id in self._adopted:
            behind = branch.worktree and branch.updated > self._adopted[branch.id]
            yield ("☆", palette.warning) if behind else ("★", palette.good)
        if branch.tag:
            yield f"#{branch.tag[:12]}", palette.secondary
        if branch.id in self._expiry:
            yield f"†{max(0, self._expiry[branch.id] - now) // 86400:.0f}d", palette.warning
        if branch.archived:
            yield "▣", palette.secondary
        elif self._kept.get(branch.id) == branch.modified:
            yield "□", palette.muted

    def _place_and_age_of(self, branch: Branch) -> Iterator[tuple[str, Style]]:
        """Yields the end of a session's row: its worktree, fork point, project and age."""
        palette, now = self.palette, self._clock()
        if branch.worktree:
            yield wording.WORKTREE, palette.fork
        if branch.parent:
            yield f"@{branch.shared_turns}", palette.fork
        if self.view.is_flat and not self.view.project:
            name = plain(self._project_of[branch.id].name)
            name.truncate(self.width // 4, overflow="ellipsis")
            yield name.plain, palette.faint
        yield f"{wording.age(now - branch.updated):>3} ", palette.muted

    def _index_of(self, name: str | None) -> int | None:
        rows = enumerate(self._rows if name else ())
        return next((index for index, row in rows if _name_of(row) == name), None)


def _name_of(row: Project | TreeRow) -> str:
    """What identifies a row from one listing to the next: a project's path or a branch's id."""
    return row.path if isinstance(row, Project) else row.branch.id
