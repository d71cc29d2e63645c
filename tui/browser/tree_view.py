"""Which sessions the Sessions list shows, and in what order."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import is_within
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.tui.keys import first_of
from turnback.tui.tree_order import TreeRow, by_project


class View(NamedTuple):
    """Going back takes these off one at a time, in this order. The project stays."""

    text: str = ""  # the filter, as typed
    only_stopped: bool = False
    project: str = ""  # the only one that is shown
    is_flat: bool = False  # one list, newest first

    @property
    def why_empty(self) -> str:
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
        name = next((n for n in self._fields if n != "project" and getattr(self, n)), "text")
        return self._replace(**{name: self._field_defaults[name]})


class Project(NamedTuple):
    path: str
    name: str
    tree_rows: list[TreeRow]


class Listing(NamedTuple):
    view: View = View()
    projects: Sequence[Project] = ()
    flat: Sequence[TreeRow] = ()  # only in that view
    total: int = 0  # before the filter's text was applied
    patterns: Sequence[re.Pattern[str]] = ()  # of the filter's words
    hint: str = ""  # about a part of the filter that was not understood


def listing_of(catalog: Catalog, branches: list[Branch], view: View) -> Listing:
    """Takes the branches newest first. It changes nothing, so it can run in a thread."""
    if view.only_stopped:
        branches = [branch for branch in branches if branch.status in STOPPED]
    if view.project:
        is_repository = os.path.exists(f"{view.project}/.git")  # then its subfolders count too
        is_in = is_within if is_repository else str.__eq__
        branches = [branch for branch in branches if is_in(catalog.project(branch), view.project)]
    listing = Listing(view, total=len(branches))
    if view.text:
        from turnback.engine.search.filtering import filtered  # late: the first frame has no filter
        from turnback.engine.search.query import parse_query

        query = parse_query(view.text, deep=True)
        branches = filtered(catalog, branches, query)
        listing = listing._replace(patterns=query.patterns, hint=" ".join(query.hints))
    grouped = by_project(branches, catalog.project).items()
    return listing._replace(
        projects=[Project(path, catalog.projects.name(path), rows) for path, rows in grouped],
        flat=[TreeRow(branch) for branch in branches] if view.is_flat else (),
    )
