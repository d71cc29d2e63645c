"""The first run's offer, where the app opens, and the line that says recording is off."""

import asyncio
import os
import sys
import tomllib

from tests.support.driver import running
from tests.support.recorded import recorded
from turnback.engine.plugin.installing import plugin_status
from turnback.engine.recording.install_hooks import hook_status, install_hooks, recording_problem
from turnback.engine.sessions.archive import kept_versions
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.upkeep.pruning import prune_unasked


async def test_enter_takes_all_offers_and_nobody_is_asked_again(lab, shop):
    lab.configure("# mine\n[run]\nmodel = 'x'\n")
    async with running((80, 24), first_run=True) as app:
        await app.see("[x] Record every turn", "[x] Keep sessions", "settings.json", "config.toml")
        await app.see("[x] Add /turnback undo", "skills/turnback", "enter does what is ticked")
        await app.press("enter", see="Recording is on")
        await app.settle()
        assert "Recording is off" not in app.screen
    saved = (lab.folders.config / "config.toml").read_text()
    assert saved.startswith("# mine\n[run]\nmodel = 'x'\n")
    assert tomllib.loads(saved)["archive"] == {"auto": True}
    assert hook_status(lab.folders).current
    assert plugin_status(lab.folders).current
    assert shop.id in kept_versions(Catalog())
    async with running(first_run=True) as app:
        await app.settle()
        assert app.app.screen is app.browser


async def test_an_offer_that_is_unticked_writes_nothing(lab, shop):
    async with running(first_run=True) as app:
        await app.see("Welcome")
        await app.press("space", "down", "space", see="[ ] Keep sessions")
        await app.press("down", "space", see="[ ] Add /turnback")
        await app.press("enter", see="Recording is off")
        await app.settle()
    assert not (lab.folders.claude / "settings.json").exists()
    assert not (lab.folders.config / "config.toml").exists()
    assert not lab.folders.archive.exists()
    assert not plugin_status(lab.folders).installed


def test_sessions_are_kept_though_the_app_is_never_opened_again(lab, shop):
    prune_unasked(lab.folders)
    assert not lab.folders.archive.exists()
    lab.configure("[archive]\nauto = true")
    prune_unasked(lab.folders)
    assert shop.id in kept_versions(Catalog())


def hooked_to(lab, python):
    install_hooks(lab.folders)
    settings = lab.folders.claude / "settings.json"
    settings.write_text(settings.read_text().replace(sys.executable, str(python)))


async def test_one_key_mends_a_recording_that_has_stopped(lab, shop):
    hooked_to(lab, "/gone/python")
    async with running() as app:
        await app.see("Recording has stopped")
        await app.press("exclamation_mark", see="Recording is on")
        assert "has stopped" not in app.screen
    assert hook_status(lab.folders).current


def test_hooks_of_another_installation_count_only_if_they_work(lab):
    assert (lab.cli("doctor")["problems"], recording_problem(lab.folders)[:16]) == (
        [],
        "Recording is off",
    )
    for name, body in (("works", f'exec {sys.executable} "$@"'), ("bare", "exit 1")):
        (python := lab.root / name).write_text(f"#!/bin/sh\n{body}\n")
        python.chmod(0o755)
        hooked_to(lab, python)
        problems = lab.cli("doctor")["problems"]
        assert ["is not installed in the hooks" in problem for problem in problems] == [True] * (
            name == "bare"
        )


def test_doctor_names_hooks_whose_python_is_gone(lab):
    hooked_to(lab, lab.root / "gone/bin/python")
    (problem,) = lab.cli("doctor")["problems"]
    assert "hooks install" in problem


async def test_inside_a_project_it_opens_on_that_project_and_its_latest_session(lab, world):
    lab.commit()
    (lab.project / "api").mkdir()
    world.session().turn("At the top").save()
    world.session(lab.project / "api").turn("In a subfolder").save()
    world.session("/elsewhere/site").turn("Newest elsewhere").save()
    os.chdir(lab.project / "api")
    async with running() as app:
        await app.see("Sessions: in shop", "❯ In a subfolder", "At the top")
        await app.press("escape", see=". all projects")
        assert "Newest elsewhere" not in app.screen
        await app.press("full_stop", see="Newest elsewhere")


async def test_in_a_project_with_no_session_undo_reaches_no_other_project(lab):
    await asyncio.to_thread(recorded, lab, "touch theirs")
    shop, lab.project = lab.project, lab.root / "site"
    lab.put("a", "one\n")
    lab.commit()
    os.chdir(lab.project)
    async with running() as app:
        await app.see("Sessions: in site", "No session has been found")
        await app.press("u")
        await app.settle()
        assert (shop / "theirs").exists()
        await asyncio.to_thread(recorded, lab, "touch mine", prompt="The first here")
        await app.see("❯ The first here")
        await app.press("u", see="deleted mine")
