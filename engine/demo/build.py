"""A scratch world for the demo: its own home, a small project, and sessions really run in it."""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from turnback.engine.agent.contract import RunSpec, Unattended
from turnback.engine.demo import blog, receipt, recipes, shop, units
from turnback.engine.demo.model import ScriptedModel
from turnback.engine.forking.start import Unasked, fork_into_worktree, starts_for
from turnback.engine.runs.resume import execute, new_run, resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.needs import Needs
from turnback.engine.trials.attempts import Batch, Entrant, fork_attempts, run_attempts
from turnback.engine.trials.check_command import remember_command
from turnback.storage.config import RunSettings
from turnback.storage.errors import Failure
from turnback.storage.git.running import git
from turnback.storage.transcripts.model import Branch

_TERMINAL = ("TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR", "EDITOR", "VISUAL", "TZ")
_CLIPBOARD = ("TMUX", "DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")
_IDENTITY = {"user.name": "turnback demo", "user.email": "demo@example.invalid"}
_SETTINGS = RunSettings(permission_mode="acceptEdits", allow=("Bash",))


@contextmanager
def demo_world() -> Iterator[ScriptedModel]:
    """Makes a scratch home with the demo's projects, and yields the scripted model that serves it.

    Inside, this process's environment and directory are the demo's. It all goes afterwards.
    """
    environment, directory = dict(os.environ), os.getcwd()
    with ExitStack() as stack:
        home = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="turnback-demo-"))
        ).resolve()
        project = _make_project(home / "shop", shop.FILES | receipt.FILES, "Price a basket")
        _make_project(home / "blog", blog.FILES, "Make slugs")
        recipes.add_a_days_work(_make_project(home / "recipes", recipes.FILES, "Start a menu"))
        with_commits = _make_project(home / "units", units.FILES, "Convert to inches")
        git(["switch", "--create", units.BRANCH], with_commits)
        model = stack.enter_context(shop.ShopModel(project))
        path = os.pathsep.join(
            [os.path.dirname(sys.executable), environment.get("PATH", os.defpath)]
        )
        os.environ.clear()
        os.environ.update(
            {n: environment[n] for n in (*_TERMINAL, *_CLIPBOARD) if n in environment}
        )
        os.environ.update(model.environment(home, path), PYTHONDONTWRITEBYTECODE="1")
        os.chdir(project)
        try:
            yield model
        finally:
            os.chdir(directory)
            os.environ.clear()
            os.environ.update(environment)


async def record_sessions(report: Callable[[str], None]) -> None:
    """Runs the demo's sessions, forks and attempts through the real CLI, reporting each prompt."""
    catalog, project, started = Catalog(), os.getcwd(), time.time()

    async def run(spec: RunSpec) -> Branch:
        report(spec.prompt)
        result = await execute(catalog, spec, Unattended(), asyncio.Event())
        if result.status == "error":
            raise Failure(f"The demo could not run Claude Code. {result.problem}")
        return catalog.find(result.id)

    async def go_on(branch: Branch, *prompts: str) -> None:
        for prompt in prompts:
            await run(await resumed_run(catalog, catalog.find(branch.id), prompt, _SETTINGS))

    async def in_blog() -> None:
        branch = await run(new_run(str(Path.home() / "blog"), blog.PROMPTS[0], _SETTINGS))
        await go_on(branch, *blog.PROMPTS[1:])
        remember_command(catalog, branch, blog.CHECK)
        await run(new_run(str(Path.home() / "recipes"), recipes.PROMPT, _SETTINGS))

    async def in_units() -> None:
        for prompt in units.PROMPTS:
            branch = await run(new_run(str(Path.home() / "units"), prompt, _SETTINGS))
        remember_command(catalog, branch, units.CHECK)

    async def in_shop() -> Branch:
        await run(new_run(project, shop.MIGRATE, replace(_SETTINGS, max_turns=2)))
        main = await run(new_run(project, shop.FIND, _SETTINGS))
        files = (await starts_for(catalog, main, 1)).trees["turn"]
        await go_on(await fork_into_worktree(catalog, main, 1, files), shop.PATCH, shop.TEST)
        await go_on(await fork_into_worktree(catalog, main, 1, files), shop.REFACTOR)
        return main

    # Side by side, to start sooner. The shop has the last turn, so the app opens on it.
    main, _, _ = await asyncio.gather(in_shop(), in_blog(), in_units())
    await go_on(main, shop.DOCUMENT)
    await run(new_run(project, shop.LOG, _SETTINGS))
    await go_on(main, receipt.PROMPT)
    report("Three attempts at the fix")
    batch = Batch(shop.ATTEMPTS, _SETTINGS, times=1, at_once=3, check=shop.CHECK)
    main = catalog.find(main.id)
    forks = await fork_attempts(catalog, main, main.turns, batch, Unasked())
    await run_attempts(catalog, batch, [Entrant(f, Unattended(), asyncio.Event()) for f in forks])
    _leave_the_other_projects_unread(catalog, started)


def _leave_the_other_projects_unread(catalog: Catalog, started: float) -> None:
    """Marks all the demo's sessions as read except two projects', so that some need the person."""
    others = {str(Path.home() / name) for name in ("blog", "recipes")}
    read = [branch for branch in catalog.branches.values() if branch.cwd not in others]
    Needs(catalog).note_read(read, started)


def _make_project(folder: Path, files: dict[str, str], message: str) -> Path:
    """Makes a git repository with these files in one commit, for the demo."""
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(content)
    git(["init", "--initial-branch=main"], folder)
    for name, value in _IDENTITY.items():
        git(["config", "--local", name, value], folder)
    git(["add", "."], folder)
    git(["commit", f"--message={message}"], folder)
    return folder
