"""Which sessions the Sessions list shows, and in what order."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from turnback.engine.search.filtering import filtered
from turnback.engine.search.query import parse_query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import is_within
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui.keys import first_of
from turnback.tui.tree_order import TreeRow, by_project


class View(NamedTuple):
    """How the person has narrowed or ordered the Sessions list."""

    text: str = ""  # the filter, as typed
    only_stopped: bool = False
    project: str = ""  # the only one that is shown
    is_flat: bool = False  # one list, newest first

    @property
    def why_empty(self) -> str:
        """What to say if this view leaves no session. Empty if it hides none."""
        if self.text:
            return f"No session matches the filter. {first_of('escape')} clears it."
        if self.only_stopped:
            return f"No run has stopped early. {first_of('escape')} shows every session again."
        if self.project:
            return (
                f"No session has been found in this project yet. Run claude here, or press "
                f"{first_of('new')}. The key {first_of('only_project')} shows all projects."
            )
        return ""

    def one_back(self) -> "View":
        """The view that esc leads to. It drops the filter, else "stopped only", else "by time"."""
        if self.text:
            return self._replace(text="")
        if self.only_stopped:
            return self._replace(only_stopped=False)
        return self._replace(is_flat=False)


class Project(NamedTuple):
    path: str
    name: str
    tree_rows: list[TreeRow]


class Listing(NamedTuple):
    """The sessions that a view shows, ready to draw."""

    view: View = View()
    projects: Sequence[Project] = ()
    flat: Sequence[TreeRow] = ()  # only in that view
    total: int = 0  # before the filter's text was applied
    patterns: Sequence[re.Pattern[str]] = ()  # of the filter's words
    hint: str = ""  # about a part of the filter that was not understood


def listing_of(catalog: Catalog, branches: list[Branch], view: View) -> Listing:
    """Narrows branches, given newest first, to a view, and groups them. It can run in a thread."""
    if view.only_stopped:
        branches = [branch for branch in branches if branch.status in STOPPED]
    if view.project:
        branches = _in_project(catalog, branches, view.project)
    listing = Listing(view, total=len(branches))
    if view.text:
        query = parse_query(view.text, deep=True)
        branches = filtered(catalog, branches, query)
        listing = listing._replace(patterns=query.patterns, hint=" ".join(query.hints))
    grouped = by_project(branches, catalog.project).items()
    return listing._replace(
        projects=[Project(path, catalog.projects.name(path), rows) for path, rows in grouped],
        flat=[TreeRow(branch) for branch in branches] if view.is_flat else (),
    )


def _in_project(catalog: Catalog, branches: list[Branch], project: str) -> list[Branch]:
    """The branches of one project. If that is a repository, those in its subfolders count too."""
    if os.path.exists(f"{project}/.git"):
        return [branch for branch in branches if is_within(catalog.project(branch), project)]
    return [branch for branch in branches if catalog.project(branch) == project]
