"""Which of a session's files can go with it, and which other sessions still point at."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.outputs import outputs_named_in, outputs_of
from turnback.storage.files import is_plain_name
from turnback.storage.transcripts.model import Branch


class Split(NamedTuple):
    going: list[Path]
    kept: list[Path]


def outputs_wanted_by_others(catalog: Catalog, branch: Branch) -> set[Path]:
    """Returns the saved tool outputs that other sessions of the family or the project point at.

    A fork's transcript points at files in its parent's folder, so those must outlast the parent.
    """
    others = (*catalog.family(branch), *catalog.in_project(catalog.project(branch)))
    return _outputs(catalog, {b.file for b in others if b.file and b.session != branch.session})


def outputs_kept_only_for(catalog: Catalog, branch: Branch, wanted: set[Path]) -> list[Path]:
    """Returns the tool outputs of already deleted sessions that stayed only for this one's sake.

    They can go with it, except those that are `wanted` by other sessions.
    """
    known = {other.session for other in catalog.branches.values()}
    named = _outputs(catalog, [branch.file] if branch.file else []) - wanted
    folders = {output.parents[1] for output in named}
    gone = [f for f in folders if f.name not in known and not os.path.exists(f"{f}.jsonl")]
    paths = []
    for folder in sorted(gone):
        inside = {*folder.glob("*"), *folder.glob("*/*")} - {output.parent for output in named}
        paths += all_but([folder], inside - named).going
    return paths


def all_but(paths: list[Path], staying: Collection[Path]) -> Split:
    """Splits `paths` into what goes and what stays, opening only folders that hold both."""
    holders = {parent for path in staying for parent in path.parents}
    going: list[Path] = []
    kept: list[Path] = []
    waiting = paths[::-1]
    while waiting:
        path = waiting.pop()
        if path in staying:
            kept.append(path)
        elif path in holders:
            waiting += sorted(path.iterdir(), reverse=True)
        else:
            going.append(path)
    return Split(going, kept)


def _outputs(catalog: Catalog, transcripts: Iterable[str]) -> set[Path]:
    """Returns the files of the long tool outputs that the transcripts point at."""
    named = outputs_named_in(transcripts)
    return {
        output
        for session in filter(is_plain_name, {session for session, _ in named})
        for output in outputs_of(catalog.folders.projects, session)
        if (session, output.name) in named
    }
