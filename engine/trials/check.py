"""Running a command on a copy of one moment's files, with their dependencies."""

import asyncio
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec import Struct, structs

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.moments import listing_of
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check_command import project_of, remember_command, remembered_command
from turnback.storage.checks import pool, results
from turnback.storage.checks.preparing import copy_in, prepare
from turnback.storage.copies.contents import contents_of
from turnback.storage.dependencies.copying import moment
from turnback.storage.dependencies.environment import variables_for
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import renaming_for
from turnback.storage.dependencies.shell import run_shell
from turnback.storage.notices import Kind, Notice, as_json, from_stored, to_stored
from turnback.storage.progress import Doing, Progress, unwatched
from turnback.storage.snapshots.rebuildable import BYTECODE
from turnback.storage.threads import stop_if_abandoned, stoppable
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.spelling import true_path

_CHOOSE_THE_TOOLS = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH")
NOT_FOUND = 127  # the shell's status, which installing the program changes
_NOT_EXECUTABLE = 126


class Checked(Struct, frozen=True):
    """The outcome of running a command on a copy of some files."""

    exit_code: int
    seconds: float
    output: str
    timed_out: bool = False  # no verdict: `exit_code` is only that of the kill
    remembered: bool = False  # an earlier run's result, for the same files and command
    notices: tuple[Notice, ...] = ()

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def is_verdict(self) -> bool:
        """Whether the command itself ran to its end."""
        return not self.timed_out and all(n.kind != Kind.SETUP_FAILED for n in self.notices)

    @property
    def has_started(self) -> bool:
        """Whether the shell found a program to run."""
        is_set_up = all(notice.kind != Kind.SETUP_FAILED for notice in self.notices)
        return is_set_up and self.exit_code not in (NOT_FOUND, _NOT_EXECUTABLE)

    def as_json(self) -> dict[str, object]:
        return structs.asdict(self) | {"notices": as_json(self.notices)}


class Bare(NamedTuple):
    """A project apart from any session, so that only a whole snapshot can be checked."""

    catalog: Catalog
    workspace: Workspace
    cwd: str = ""  # where in it the command runs, if not at its root


Place = BranchFiles | Bare  # where a check's files, dependencies and directory come from


async def check_tree(
    files: Place,
    tree: Tree,
    command: str,
    *,
    progress: Progress = unwatched,
    timeout: float | None = None,
    again: bool = False,
    as_original: bool = False,
) -> Checked:
    """Run a shell command on a copy of `tree`. Cancelling stops it. Several may run at once.

    `progress` is called on the event loop. `timeout` is in seconds, and by default the
    config's. With `again`, the command runs even if its result is remembered. With
    `as_original`, a worktree's own dependencies are passed over, as suits its fork point.
    The command becomes the project's remembered one if it passes.
    """
    catalog = files.catalog
    catalog.require_config()
    loop, last = asyncio.get_running_loop(), ""

    def report(doing: Doing) -> None:
        nonlocal last
        stop_if_abandoned()
        if doing.text != last:
            last = doing.text
            loop.call_soon_threadsafe(progress, doing)

    def work() -> Checked:
        report(Doing("preparing"))
        job = _Job(files, tree, command, report, as_original=as_original)
        limit = timeout or catalog.config.check.timeout
        remembered = None if again else job.recall()
        checked = remembered or job.run(limit)
        if checked.passed or (checked.has_started and not remembered_command(catalog, job.project)):
            remember_command(catalog, job.project, command)
        return checked

    with ThreadPoolExecutor(1) as thread:  # of its own, or long checks would use up the app's
        return await stoppable(work, thread)


async def check_project(
    catalog: Catalog,
    place: Branch | Workspace,
    tree: Tree,
    command: str,
    progress: Progress,
) -> Checked:
    """Runs a check for a review, which may be of a session or of a workspace that has none."""
    files = (
        Bare(catalog, place) if isinstance(place, Workspace) else await open_files(catalog, place)
    )
    return await check_tree(files, tree, command, progress=progress)


def remembered_check(files: BranchFiles, tree: Tree, command: str) -> Checked | None:
    """Returns the remembered result of a check on these files, if any. Call it in a thread."""
    return _Job(files, tree, command, unwatched, as_original=False).recall()


class _Job:
    """One check: what goes into its copy of the files, and the key of its remembered result."""

    def __init__(
        self, files: Place, tree: Tree, command: str, progress: Progress, *, as_original: bool
    ) -> None:
        self.command, self.progress = command, progress
        self.config, self.cache = files.catalog.config, files.catalog.folders.cache
        self.workspace = project = files.workspace
        if isinstance(files, Bare):
            cwd, self.session, whole = files.cwd or project.root, "", tree.listing()
        else:
            cwd, self.session = files.branch.cwd, files.branch.session
            project, whole = project_of(files.catalog, files.branch), listing_of(files, tree)
        self.project = project
        sources = {source.root: source for source in (self.workspace, project)}
        self.inside = os.path.relpath(true_path(cwd), self.workspace.root)
        self.roots = list(sources)
        spelled = cwd.removesuffix(f"/{self.inside}")  # as the person reached it, through a link
        if true_path(spelled) == self.workspace.root:
            self.roots.append(spelled)
        listing = {path: state for path, state in whole.items() if BYTECODE not in path}
        self.sources = [project] if as_original else list(sources.values())
        self.contents = contents_of(self.sources, listing, tree.commit, self.config.worktree.copy)
        self.key = self._key()

    def _key(self) -> str:
        """Hashes all that the check's result depends on, so that an equal check can recall it."""
        copy, setup = self.contents, self.config.worktree.setup
        facts = (self.project.root, copy.commit, self.inside, self.command, setup, copy.pieces)
        tools = [os.environ.get(name) for name in _CHOOSE_THE_TOOLS]
        described = ascii((facts, copy.neighbours, tools, sorted(copy.files.items())))
        return hashlib.sha256(described.encode()).hexdigest()

    def recall(self) -> Checked | None:
        """Returns the remembered result of this check, unless a dependency has changed since."""
        watched = {piece.source for piece in self.contents.pieces}
        origin = self.contents.origin
        watched.update(os.path.realpath(f"{origin}/{name}") for name in self.contents.neighbours)
        watched.add(os.environ.get("VIRTUAL_ENV", ""))
        result = results.recall(self.cache, self.key, list(filter(os.path.lexists, watched)))
        if result is None:
            return None
        notices = tuple(from_stored(result.notices))
        return Checked(
            result.exit_code, result.seconds, result.output, remembered=True, notices=notices
        )

    def run(self, timeout: float) -> Checked:
        """Runs the check in a directory from the pool, and remembers the result if it will hold.

        A timeout, a failed setup, a kill or a missing program may go otherwise next time.
        """
        try:
            with pool.claimed(self.cache, self.sources[0].folder.name, self.session) as slot:
                began = moment(str(slot.folder))
                checked = self._run_in(slot, timeout)
        finally:
            pool.trim(self.cache, self.config.check.keep_mb * 10**6)
        if checked.is_verdict and checked.exit_code >= 0 and checked.exit_code != NOT_FOUND:
            notices = to_stored(checked.notices)
            result = results.Remembered(
                began, checked.exit_code, checked.seconds, checked.output, notices, self.session
            )
            results.keep(self.cache, self.key, result)
        else:
            results.forget(self.cache, self.key)
        return checked

    def _run_in(self, slot: pool.Slot, timeout: float) -> Checked:
        """Fills a slot with the copy, and runs the config's setup command and the check in it."""
        copy = copy_in(slot, self.contents)
        neighbours = self.contents.neighbours_of(copy)
        renaming = renaming_for(self.roots, self.contents.pieces, copy, neighbours)
        notices = prepare(slot, self.contents, renaming, self.progress)
        cwd, command = os.path.normpath(f"{copy}/{self.inside}"), renaming.command(self.command)
        os.makedirs(cwd, exist_ok=True)
        variables, reaching = self._variables(slot, copy, renaming, command)
        notices += reaching

        def run(command: str, cwd: str, activity: str, **more: str) -> Checked:
            self.progress(Doing(activity))
            ran = run_shell(command, cwd, variables | more, timeout, stop_if_abandoned, [slot.lock])
            return Checked(*ran, notices=tuple(notices))

        if setup := self.config.worktree.setup:
            done = run(setup, copy, "running setup", TURNBACK_ORIGINAL=self.contents.origin)
            if not done.passed:
                failed = Kind.SETUP_FAILED.about(why=f"exit {done.exit_code}")
                return structs.replace(done, notices=(*done.notices, failed))
        return run(command, cwd, "running")

    def _variables(
        self, slot: pool.Slot, copy: str, renaming: Renaming, command: str
    ) -> tuple[dict[str, str], list[Notice]]:
        """Returns the variables that make a command use the copy, and notices of where it cannot.

        The programs of the copy's own Python and Node environments go at the end of the PATH.
        """
        variables, notices = variables_for(copy, renaming, slot.folder / "finders", command)
        folders = {"python": "bin", "node": ".bin"}
        outermost = sorted(self.contents.pieces, key=lambda piece: piece.path.count("/"))
        tools = [f"{copy}/{p.path}/{folders[p.kind]}" for p in outermost if p.kind in folders]
        path = variables.get("PATH", os.environ.get("PATH", os.defpath))
        variables["PATH"] = os.pathsep.join([path, *tools])
        if "PYTHONPYCACHEPREFIX" in os.environ:  # bytecode kept there would outlast its source
            variables["PYTHONPYCACHEPREFIX"] = ""
        return variables, notices
