"""Projects, their sessions by last activity, and forks as branches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui import wording
from turnback.tui.browser.panes.list_pane import ListPane
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.keys import first_of
from turnback.tui.tree_order import TreeRow, by_project


class Project(NamedTuple):
    path: str
    name: str
    tree_rows: list[TreeRow]


def _projects(branches: Iterable[Branch], project_of: Callable[[Branch], str]) -> list[Project]:
    tree_rows = by_project(branches, project_of)
    names = Counter(path.rpartition("/")[2] for path in tree_rows)

    def name(path: str) -> str:
        steps = path.split("/")
        return "/".join(steps[-1 if names[steps[-1]] == 1 else -2 :]) or path

    return [Project(path, name(path), rows) for path, rows in tree_rows.items()]


class SessionTree(ListPane):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__("Sessions")
        self.only_stopped = False
        self._progress: float | None = None
        self._clock = clock
        self._projects: list[Project] = []
        self._folded: set[str] = set()
        self.marked: str | None = None
        self._activity: dict[str, str] = {}  # of the runs that this app is making
        self._adopted: dict[str, float] = {}
        self._expiry: dict[str, float] = {}
        self._kept: dict[str, float] = {}  # when each archived copy's transcript was modified
        self._rows: list[Project | TreeRow] = []

    @property
    def branch(self) -> Branch | None:
        row = self._rows[self.cursor] if self._rows else None
        return row.branch if isinstance(row, TreeRow) else None

    @property
    def project(self) -> str | None:
        rows = reversed(self._rows[: self.cursor + 1])
        return next((row.path for row in rows if isinstance(row, Project)), None)

    @property
    def has_expiring(self) -> bool:
        return bool(self._expiry)

    def grouped(self, branches: list[Branch], project_of: Callable[[Branch], str]) -> list[Project]:
        """What to `show`. It changes nothing, so it can run in a thread."""
        wanted = [b for b in branches if not self.only_stopped or b.status in STOPPED]
        return _projects(wanted, project_of)

    def filter_stopped(self, only_stopped: bool) -> None:
        """The rows follow at the next `show`."""
        self.only_stopped = only_stopped
        self._show_title()

    def show_progress(self, share: float | None) -> None:
        self._progress = share
        self._show_title()

    def _show_title(self) -> None:
        title = "Sessions"
        if self.only_stopped:
            title += f": stopped only ({first_of('stopped')}: all)"
        elif self._progress is not None:
            filled = round(self._progress * 6)
            title += f" · reading {'█' * filled}{'░' * (6 - filled)} {self._progress:.0%}"
        if title != self.border_title:
            self.border_title = title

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

    def show_archived(self, kept: dict[str, float], expiry: dict[str, float]) -> None:
        self._kept, self._expiry = kept, expiry
        self._badges_changed()

    def _badges_changed(self) -> None:
        self.redraw()
        self.refresh_bindings()

    def show(self, projects: list[Project]) -> None:
        """The cursor stays on its row, and that row stays where it is on screen."""
        was = _name_of(self._rows[self.cursor]) if self._rows else None
        from_top = self.cursor - self.scroll_offset.y
        self._projects, self._rows = projects, []
        for project in projects:
            self._rows += [project, *(() if project.path in self._folded else project.tree_rows)]
        found = self._index_of(was)
        self.reset(len(self._rows), max(1, self.cursor) if found is None else found)
        self.scroll_row_to_top(self.cursor - from_top if was else 0)

    def select(self, branch_id: str) -> bool:
        if self._index_of(branch_id) is None:
            self._folded -= {
                p.path for p in self._projects if any(t.branch.id == branch_id for t in p.tree_rows)
            }
            self.show(self._projects)
        index = self._index_of(branch_id)
        if index is not None:
            self.move_to(index)
        return index is not None

    def chosen_by_one_click(self, index: int) -> bool:
        return isinstance(self._rows[index], Project)

    def action_choose(self) -> None:
        row = self._rows[self.cursor] if self._rows else None
        if isinstance(row, Project):
            self._folded ^= {row.path}
            self.show(self._projects)
        else:
            super().action_choose()

    def draw(self, index: int, width: int) -> Text:
        row, palette = self._rows[index], self.palette
        if isinstance(row, Project):
            head = plain(f"{'▸' if row.path in self._folded else '▾'} {row.name}", Style(bold=True))
            return spread(head, Text(f" {len(row.tree_rows)} ", palette.faint), width)
        branch = row.branch
        symbol, word = wording.STATUS["running" if branch.id in self._activity else branch.status]
        word = self._activity.get(branch.id, word)
        if branch.unread:
            symbol, word = "…", "reading"
        ink = {
            "●": palette.fork if branch.parent else palette.muted,
            "▶": palette.good,
            "✗": palette.bad,
            "…": palette.muted,
        }.get(symbol, palette.warning)
        guide = row.guide if len(row.guide) <= 10 else f"…{row.guide[-9:]}"
        left = Text.assemble(
            ("»" if branch.id == self.marked else " ", palette.warning),
            (" " + guide, palette.faint),
            (wording.symbol_of(branch) if symbol == "●" else symbol, ink),
            " ",
            plain(branch.title, palette.muted if branch.abandoned else ""),
        )
        facts = [(word, palette.warning if word == "waiting" else ink), *self._facts(branch)]
        right = Text.assemble(*((f" {text}", style) for text, style in facts if text))
        return spread(left, right, width)

    def _facts(self, branch: Branch) -> Iterator[tuple[str, Style]]:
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
        if branch.worktree:
            yield wording.WORKTREE, palette.fork
        if branch.parent:
            yield f"@{branch.shared_turns}", palette.fork
        yield f"{wording.age(now - branch.updated):>3} ", palette.muted

    def _index_of(self, name: str | None) -> int | None:
        rows = enumerate(self._rows if name else ())
        return next((index for index, row in rows if _name_of(row) == name), None)


def _name_of(row: Project | TreeRow) -> str:
    return row.path if isinstance(row, Project) else row.branch.id
