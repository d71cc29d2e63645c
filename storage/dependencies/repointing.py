"""Making copied dependencies name the copy."""

import glob
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from turnback.storage.dependencies.copying import clone, forget_bytecode, links_in, small_text
from turnback.storage.dependencies.finding import COMPILED, Piece
from turnback.storage.dependencies.python import hooks_in, install_records, made_at, site_folders
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.files import is_within, write_private
from turnback.storage.notices import Kind, Notice

_LONGEST_HEADER = 127  # older kernels cut a `#!` line there


def renaming_for(
    roots: Sequence[str], pieces: Iterable[Piece], copy: str, neighbours: Mapping[str, str]
) -> Renaming:
    """The renaming from each path of the original, its dependencies and neighbours, to the copy's.

    It also covers the path that the project had when a Python environment in it was made.
    """
    names = {**neighbours, **dict.fromkeys(roots, copy)}
    for piece in pieces:
        if piece.source and piece.kind in ("python", "node"):
            names[piece.source] = os.path.join(copy, piece.path)
        if piece.kind == "python":
            first_path = made_at(piece.source or os.path.join(roots[0], piece.path))
            if first_path.endswith(f"/{piece.path}") and first_path != piece.source:
                first_root = first_path.removesuffix(f"/{piece.path}")
                names[first_root or first_path] = copy
    return Renaming(names)


def repoint(piece: Piece, root: str, renaming: Renaming) -> list[Notice]:
    """Make the links and scripts of a piece in the copy at `root` name the copy, not the original.

    Returns notices of what may still be the original's, such as compiled code.
    """
    top = os.path.join(root, piece.path)
    for link in links_in(top):
        _repoint_link(link, piece, root, renaming)
    if os.path.islink(top) or piece.kind == "plain":
        return []
    if piece.kind == "python":
        return _repoint_environment(top, root, renaming)
    if piece.kind == "node":
        for script in (*_inside(top, ".bin/*"), *_inside(top, ".*.yaml"), *_inside(top, ".*.json")):
            _rewrite(script, top, renaming)
        return []
    return _repoint_every_file(piece, top, renaming)


def _repoint_every_file(piece: Piece, top: str, renaming: Renaming) -> list[Notice]:
    """Rename paths in each text file of a piece. Returns a notice if it has compiled code."""
    files = [top]
    for folder, _, names in os.walk(top):
        files += [os.path.join(folder, name) for name in names]
    for path in files:
        _rewrite(path, top, renaming)
    is_compiled = piece.kind == "built" and any(path.endswith(COMPILED) for path in files)
    return [Kind.BUILT_FROM_ORIGINAL.about(piece.path)] if is_compiled else []


def relink(link: str, target: str) -> None:
    """Make a symlink lead to `target`, unless it does already."""
    if target != os.readlink(link):
        os.unlink(link)
        os.symlink(target, link)


def _repoint_link(link: str, piece: Piece, root: str, renaming: Renaming) -> None:
    """Make a copied link lead into the copy, or to the same place outside as the original's does.

    In an included piece, a link to a file outside is replaced by a copy of that file.
    """
    target = os.readlink(link)
    reached = os.path.normpath(os.path.join(os.path.dirname(link), target))
    if piece.source and not os.path.isabs(target) and not is_within(reached, root):
        # It leads out of the project, as `file:../library` does, and the copy lies elsewhere.
        original = piece.source + link.removeprefix(os.path.join(root, piece.path))
        target = os.path.normpath(os.path.join(os.path.dirname(original), target))
    leads_out = os.path.isabs(target) and not renaming.finds(target)
    if leads_out and piece.kind == "included" and os.path.isfile(target):
        os.unlink(link)  # or a write there would change the file that the original uses
        clone(os.path.realpath(target), link, lambda: None)
    else:
        relink(link, renaming.text(target) if os.path.isabs(target) else target)


def _repoint_environment(top: str, root: str, renaming: Renaming) -> list[Notice]:
    """Make a copied Python environment's scripts and editable installs name the copy.

    Returns a notice if the project is installed there as a fixed copy of the original's code.
    """
    sites, frozen = site_folders(top), []
    hooks = [hook for site in sites for hook in hooks_in(site)]
    for path in (f"{top}/pyvenv.cfg", *_inside(top, "bin/*"), *hooks):
        _rewrite(path, top, renaming)
    for site in sites:
        for record in install_records(site):
            _rewrite(record, top, renaming)
            if _is_frozen_install(small_text(record), renaming):
                frozen.append(os.path.relpath(os.path.dirname(record), root))
    return [Kind.INSTALLED_FROM_ORIGINAL.about(*frozen)] if frozen else []


def _is_frozen_install(record: str, renaming: Renaming) -> bool:
    """Whether a renamed `direct_url.json` is of a non-editable install of the project."""
    names_the_copy = (
        Renaming(dict.fromkeys(renaming.new_names.values(), "/")).urls(record) != record
    )
    is_editable = '"editable":true' in record.replace(" ", "")
    return names_the_copy and '"dir_info"' in record and not is_editable


def _rewrite(path: str, top: str, renaming: Renaming) -> None:
    """Replace the original's paths in one small text file inside `top`, as its format needs."""
    old, name = small_text(path), os.path.basename(path)
    if name == "direct_url.json":
        new = renaming.urls(old)
    elif old.startswith("#!/bin/sh") or name in ("activate", "activate.csh", "activate.fish"):
        new = renaming.shell(old)
    else:
        new = _with_usable_header(old, renaming)
    # A linked folder on the way could lead back to the original.
    if new != old and is_within(os.path.realpath(path), os.path.realpath(top)):
        mode = os.stat(path).st_mode & 0o7777
        write_private(Path(path), os.fsencode(new), durable=False, mode=mode)
        forget_bytecode(path)


def _with_usable_header(old: str, renaming: Renaming) -> str:
    """A file's text with the original's paths replaced, and a `#!` line that still works.

    Such a line cannot be long or hold a space, so a Python at such a path is started through `sh`.
    """
    new = renaming.text(old)
    header, _, body = new.partition("\n")
    folder, python, rest = header[2:].rpartition("/bin/python")
    is_unusable = " " in folder or len(os.fsencode(header)) > _LONGEST_HEADER
    if not (new != old and header.startswith("#!") and python and is_unusable):
        return new
    version, _, options = rest.partition(" ")
    start = f"{shlex.quote(folder + python + version)} {options}"
    return f"#!/bin/sh\n'''exec' {start} \"$0\" \"$@\"\n' '''\n{body}"


def _inside(folder: str, pattern: str) -> list[str]:
    """The paths in a folder that match a glob pattern."""
    return glob.glob(f"{glob.escape(folder)}/{pattern}", recursive=True)
