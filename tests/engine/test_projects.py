"""Which directories are one project, and what it is called."""

import asyncio
import shutil
import threading

import pytest

from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.engine.sessions import project_disk
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.project_paths import likely_project, short_names


def sessions_in(world, *directories):
    sessions = [world.session(directory).turn("Work") for directory in directories]
    for session in sessions:
        session.save()
    return [session.id for session in sessions]


def projects_of(names, *, ask_disk=True):
    async def group():
        catalog = Catalog()
        await catalog.refresh()
        if ask_disk:
            await catalog.projects.locate()
        return [catalog.project(catalog.branches[name]) for name in names]

    return asyncio.run(group())


@pytest.mark.parametrize(
    ("directory", "project"),
    [
        ("/code/shop/.claude/worktrees/agent-1", "/code/shop"),
        ("/code/cli/.worktrees/3", "/code/cli"),
        ("/code/cli/.worktrees/fix/cart/.claude/worktrees/w", "/code/cli"),
        ("/code/cli.worktrees/4", "/code/cli"),
        ("/code/cli-worktrees/4", "/code/cli"),
        ("/code/shop/worktrees/1", "/code/shop"),
        ("/Users/me/.tool/worktrees/shop/abc", "/code/shop"),
        ("/Users/me/.tool/worktrees/1f3a/shop", "/code/shop"),
        ("/home/me/.tool-worktrees/cli/calm-fox", "/home/me/.tool-worktrees/cli"),
        ("/home/me/.worktrees/one", "/home/me/.worktrees/one"),
        ("/code/worktrees/one", "/code/worktrees/one"),
        ("/code/worktrees", "/code/worktrees"),
    ],
)
def test_a_path_on_another_machine_tells_its_repository(directory, project):
    assert likely_project(directory, {"/code/shop", "/Users/me", directory}) == project


def test_a_name_is_long_enough_to_mean_something():
    paths = [
        "/a/shop/3",
        "/a/x/api",
        "/a/y/api",
        "/p/q/src",
        "/r/q/src",
        "/t/9f3e21",
        "/a/cli",
        "/",
    ]
    names = ["shop/3", "x/api", "y/api", "p/q/src", "r/q/src", "t/9f3e21", "cli", "/"]
    assert short_names(paths) == dict(zip(paths, names, strict=True))


def test_worktrees_stay_with_their_repository_after_they_are_gone(lab, world):
    lab.commit()
    seen, unseen = lab.root / "1", lab.root / "2"
    for worktree in (seen, unseen):
        git(lab.project, "worktree", "add", "-q", worktree)
    names, shop = sessions_in(world, lab.project, seen, unseen), str(lab.project)
    shutil.rmtree(unseen)  # git still lists it
    assert projects_of(names) == [shop] * 3
    shutil.rmtree(seen)
    git(lab.project, "worktree", "prune")
    assert projects_of(names, ask_disk=False) == projects_of(names) == [shop] * 3
    assert len(lab.cli("list", "--project", shop)) == 3
    assert [row["cwd"] for row in lab.cli("list", "--project", seen)] == [str(seen)]
    assert not lab.plain("list", "--project", "no-such-project").strip()
    assert "--project takes a directory" in lab.stderr


def test_a_session_begun_in_a_worktree_of_a_fork_is_in_the_original_project(lab, world):
    lab.put("a.py", "old")
    fork = lab.cli("fork", recorded(lab, "touch b.py"), "--worktree")
    assert fork["cwd"] != str(lab.project)
    assert projects_of(sessions_in(world, fork["cwd"])) == [str(lab.project)]


def test_the_disk_overrules_a_path_that_only_looks_like_a_worktree(lab, world):
    (other := lab.project / ".worktrees/other").mkdir(parents=True)
    git(other, "init", "-q")
    assert projects_of(sessions_in(world, lab.project, other)) == [str(lab.project), str(other)]


def test_a_link_and_its_target_are_one_project(lab, world):
    (link := lab.root / "link").symlink_to(lab.project)
    assert projects_of(sessions_in(world, link, lab.project)) == [str(lab.project)] * 2
    assert [len(lab.cli("list", "--project", name)) for name in (link, lab.project)] == [2, 2]


def test_two_cases_are_one_project_on_a_disk_that_ignores_case(lab, world, caseless):
    (lab.project / "App").mkdir()
    names = sessions_in(world, lab.project / "app", lab.project / "App")
    assert projects_of(names) == [f"{lab.project}/App"] * 2
    assert len(lab.cli("list", "--project", lab.project / "APP")) == 2


def test_a_mount_that_never_answers_holds_up_no_other_project(lab, world, monkeypatch):
    look_at, unmounted, asked = project_disk.look_at, threading.Event(), []

    def hanging(directory):
        if directory.startswith("/a-dead-mount"):
            asked.append(directory)
            unmounted.wait()
        return look_at(directory)

    monkeypatch.setattr(project_disk, "look_at", hanging)
    (link := lab.root / "link").symlink_to(lab.project)
    dead = [f"/a-dead-mount/{number}" for number in range(5)]
    try:
        assert projects_of(sessions_in(world, *dead, link)) == [*dead, str(lab.project)]
        assert asked == dead[:1]
    finally:
        unmounted.set()
