"""Under default settings nothing is lost, nothing runs on, and what is deleted is gone."""

import asyncio
import json
import os
import select
import signal
import subprocess
import sys

import pytest

from tests.support.lab import ALLOW, bash, git
from tests.support.recorded import recorded
from tests.support.worktree_forks import fork_with_work, small_project
from turnback.engine.agent.contract import Unattended
from turnback.engine.runs.resume import execute, resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.config import RunSettings
from turnback.storage.errors import Refusal


def all_that_is_stored(lab):
    reading = ["git", "cat-file", "--batch-all-objects", "--batch"]
    objects = subprocess.check_output(reading, cwd=lab.folders.data / "snapshots.git")
    files = [*lab.folders.data.rglob("*"), *lab.folders.cache.rglob("*")]
    return objects + b"".join(file.read_bytes() for file in files if file.is_file())


def test_delete_erases_what_only_that_session_held(lab):
    parent = recorded(lab, "echo shared-$((1+1)) > key", "rm key")
    fork = lab.cli("fork", parent)["id"]
    recorded(lab, "echo zebra-$((1+1)) > key", on=fork)
    lab.cli("gc")  # so that it lies in a pack
    lab.cli("compare", fork, parent, "--check", "cat key")
    lab.cli("bisect", fork, "--check", "! grep zebra key")
    lab.cli("undo", fork)
    assert b"zebra-2" in all_that_is_stored(lab)

    lab.cli("delete", fork, "--yes")
    assert b"zebra-2" not in all_that_is_stored(lab)
    assert b"shared-2" in all_that_is_stored(lab)
    assert lab.cli("doctor")["problems"] == []


def test_a_fork_still_undoes_the_turns_of_its_deleted_parent(lab):
    parent = recorded(lab, "touch shared")
    fork = lab.cli("fork", parent)["id"]
    lab.cli("delete", parent, "--yes")
    assert lab.cli("undo", fork)["changed"] == ["shared"]


@pytest.mark.parametrize("archived", [True, False])
def test_a_worktree_outlives_claudes_cleanup(lab, world, archived):
    session = small_project(lab, world)
    fork, _ = fork_with_work(lab, session)
    lab.file(fork).unlink(), lab.file(session.id).unlink()
    if not archived:  # as for one that an earlier release made
        lab.folders.archive.unlink()
    assert lab.history(fork, "prompt") == ["One"] * archived
    assert lab.cli("adopt", fork)["changed"] == ["work.txt"]


def test_archived_snapshots_do_not_age_and_go_last(lab):
    def writing(name):
        return lambda folder: (folder / name).write_bytes(os.urandom(600_000))

    archived = recorded(lab, writing("a"), "rm a")
    lab.cli("archive", archived)
    for limit in (("--keep-days", 0), ("--keep-mb", 1)):
        other = recorded(lab, writing("b"), "rm b")
        lab.cli("gc", *limit)
        assert lab.history(archived, "coverage") == ["workspace"] != lab.history(other, "coverage")


@pytest.mark.parametrize("then", ["back", "on"])
def test_a_wrong_move_is_corrected_without_the_other_projects_sessions(lab, then):
    mine, old, right = recorded(lab, "touch mine"), lab.project, lab.root / "right"
    lab.cli("undo", mine)
    os.chdir(lab.root)
    old.rename(right)
    (other := lab.root / "other").mkdir()
    lab.project = other
    theirs = recorded(lab, "touch theirs")
    lab.cli("undo", theirs)

    lab.cli("move", mine, other)
    if then == "back":
        assert lab.cli("move", mine, old)["cwd"] == str(old)
    lab.cli("move", mine, right)
    lab.cli("redo", mine), lab.cli("redo", theirs)
    assert (os.listdir(right), os.listdir(other)) == (["mine"], ["theirs"])


def test_changing_claudes_settings_keeps_a_backup(lab):
    lab.folders.claude.mkdir(exist_ok=True)
    (lab.folders.claude / "settings.json").write_bytes(old := b'{ "model":"opus" }')
    assert "settings-backups" in lab.plain("hooks", "install")
    assert [file.read_bytes() for file in lab.folders.data.glob("settings-backups/*")] == [old]


@pytest.mark.parametrize("line", ["model = sonnet", 'max_turns = "1"', "max_turn = 1"])
def test_a_mistake_in_the_config_stops_runs_and_not_browsing(lab, line):
    session = recorded(lab, "touch a")
    lab.configure(f"# limits\n[run]\n{line}\n")
    for command in (("run", "Go"), ("fork", session, "Go"), ("try", session, "Go"), ("gc",)):
        assert "line 3" in lab.cli(*command, status=3)["error"], command
    assert (lab.model.requests, list(lab.rows())) == ([], [session])


@pytest.mark.parametrize("with_snapshots", [True, False])
def test_an_emptied_checkout_is_not_resumed_onto_the_repository_around_it(
    lab, world, with_snapshots
):
    small_project(lab, world)
    outer, inner = lab.project, lab.project / "trees/feature"
    git(outer, "worktree", "add", "-qb", "feature", inner)
    lab.project = inner
    session = recorded(lab, "touch b")
    git(outer, "worktree", "remove", "--force", inner)
    inner.mkdir()
    if not with_snapshots:
        lab.cli("gc", "--keep-days", 0)
    assert "now an empty folder" in lab.cli("resume", session, "Go", status=3)["error"]
    assert lab.run("Go", on=recorded(lab, "true"))  # this one began in the empty folder


async def test_of_two_resumes_that_start_together_one_is_refused(lab, world):
    session, catalog = world.session().turn("One").save(), Catalog()
    await catalog.refresh()
    spec = await resumed_run(catalog, catalog.find(session.id), "Two", RunSettings())
    runs = [execute(catalog, spec, Unattended(), asyncio.Event()) for _ in range(2)]
    first, second = await asyncio.gather(*runs, return_exceptions=True)
    assert (first.status, type(second)) == ("done", Refusal)


@pytest.mark.parametrize(
    ("work", "number"),
    [
        ("check", signal.SIGKILL),
        ("check", signal.SIGHUP),
        ("check", signal.SIGTERM),
        ("run", signal.SIGKILL),
        ("run", signal.SIGHUP),
    ],
)
def test_what_turnback_started_ends_with_it(lab, work, number):
    session = recorded(lab, "touch a")
    os.mkfifo(pipe := lab.root / "pipe")
    command = f"(echo; tail -f /dev/null) > {pipe}"
    lab.model.scripts["Go"] = [bash(command)]
    words = {
        "check": ["bisect", session, "--check", command],
        "run": ["resume", session, "Go", *ALLOW],
    }
    main = "from turnback.tui.commands.main import main; main()"
    with (
        subprocess.Popen([sys.executable, "-c", main, *words[work]]) as turnback,
        open(pipe) as held,
    ):
        held.readline()
        turnback.send_signal(number)
        assert select.select([held], [], [], 60)[0] and held.read() == ""
    if work == "run":
        assert json.loads(lab.plain("show", session, "--json"))["status"] != "done"
