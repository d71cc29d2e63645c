"""A check runs on its own side's code, with the dependencies, and leaves the original alone."""

import asyncio
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import bash, git, tree
from tests.support.recorded import recorded
from turnback.engine.files.branch_files import open_files
from turnback.engine.files.moments import After, resolve
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check import check_tree
from turnback.storage.errors import Failure
from turnback.storage.folders import find_folders

RATE = "-c 'import shop; print(shop.RATE)'"
FINDER = """import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, "{}/src/shop/__init__.py")
sys.meta_path.append(Finder)
"""
BACKENDS = {
    "pth": {"shop.pth": "{}/src\n"},
    "finder": {"shop.pth": "import _shop_finder\n", "_shop_finder.py": FINDER},
}


def install(lab, where, backend="pth"):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", where], check=True)
    site = next(where.glob("lib/*/site-packages"))
    for name, text in BACKENDS[backend].items():
        (site / name).write_text(text.format(lab.project))
    (where / "bin/rate").write_text(f"#!{where}/bin/python\nimport shop\nprint(shop.RATE)\n")
    (where / "bin/rate").chmod(0o755)
    return site


@pytest.fixture
def shop(lab):
    """A session whose one turn changes RATE from 1 to 2. On disk it is 9 by now."""
    lab.put("src/shop/__init__.py", "RATE = 1\n")
    lab.put(".gitignore", "env/\nnode_modules/\n__pycache__/\n*.so\nsecrets/\n.env\n")
    lab.put("node_modules/dep/index.js", "dep\n")
    lab.commit()
    session = recorded(lab, "echo 'RATE = 2' > src/shop/__init__.py")
    lab.put("src/shop/__init__.py", "RATE = 9\n")
    return session


async def checking(session, command, turn=1, **options):
    catalog = Catalog()
    await catalog.refresh()
    files = await open_files(catalog, catalog.find(session))
    return await check_tree(files, resolve(files, After(turn)), command, **options)


def check(*arguments, **options):
    return asyncio.run(checking(*arguments, **options))


def said(*arguments, **options):
    return check(*arguments, **options).output.split()


def kinds(checked):
    return [notice.kind.name for notice in checked.notices]


def worktree(lab, session):
    fork = lab.cli("fork", session, "--worktree")
    return fork["id"], Path(fork["cwd"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_way_into_an_environment_reaches_the_copy(lab, shop, backend):
    os.environ["TURNBACK_HOME"] = str(lab.root / "Application Support")
    lab.folders = find_folders()
    shop = recorded(lab, "echo 'RATE = 2' > src/shop/__init__.py")
    lab.put("src/shop/__init__.py", "RATE = 7\n")
    install(lab, lab.project / "env", backend)
    os.environ["PATH"] = f"{lab.project}/env/bin:{os.environ['PATH']}"
    ways = f"rate; '{lab.project}/env/bin/rate'; {lab.project}/env/bin/python {RATE}"
    ways += f"; PATH=/bin; . env/bin/activate; python {RATE}"
    before = tree(lab.project, skip=())
    assert said(shop, ways) == ["2"] * 4
    assert said(shop, ways, turn=0) == ["9"] * 4  # the same copy, size and second
    assert tree(lab.project, skip=()) == before


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_environment_outside_the_project_imports_the_copy_first(lab, shop, backend):
    install(lab, lab.root / "outside", backend)
    checked = check(shop, f"{lab.root}/outside/bin/rate")
    assert (checked.output, kinds(checked)) == ("2\n", ["SHARED_ENVIRONMENT"])


@pytest.mark.parametrize("rules", ["*\n", ""], ids=["ignoring itself", "not ignored"])
def test_an_environment_is_found_whatever_ignores_it(lab, shop, rules):
    install(lab, lab.project / "tools")
    lab.put("tools/.gitignore", rules)
    session = recorded(lab, "echo 'RATE = 3' > src/shop/__init__.py")
    lab.put("src/shop/__init__.py", "RATE = 9\n")
    assert said(session, "rate") == said(session, "rate", again=True) == ["3"]


def test_what_was_built_from_the_original_comes_along_and_is_named(lab, shop):
    site = install(lab, lab.project / "env")
    lab.put("src/shop/fast.so", "compiled")
    lab.put("src/shop/later.py", "another moment's")
    (site / "shop-1.dist-info").mkdir()
    record = f'{{"dir_info": {{}}, "url": "{lab.project.as_uri()}"}}'
    (site / "shop-1.dist-info/direct_url.json").write_text(record)
    for again in (False, True):
        checked = check(shop, "ls src/shop", again=again)
        assert checked.output.split() == ["__init__.py", "fast.so"]
        assert kinds(checked) == [
            "INSTALLED_FROM_ORIGINAL",
            "BUILT_FROM_ORIGINAL",
        ]


def test_node_links_lead_to_the_copy_and_build_caches_stay_behind(lab, shop):
    modules = lab.project / "node_modules"
    (lab.root / "library").write_text("library\n")
    (modules / "near").symlink_to("../src/shop")
    (modules / "absolute").symlink_to(lab.project / "src/shop")
    (modules / "far").symlink_to("../../library")
    lab.put("node_modules/.cache/built", "stale")
    lab.put("src/node_modules/deep", "deep\n")
    command = "cd node_modules; cat near/*.py absolute/*.py far ../src/node_modules/deep; ls -A"
    seen = "RATE = 2 RATE = 2 library deep absolute dep far near"
    assert said(shop, command) == seen.split()


@pytest.mark.parametrize(
    "litter",
    [
        "echo DEP > node_modules/dep/index.js; echo 'RATE = 3' > src/shop/__init__.py",
        "mkdir -p node_modules/.cache/x new; touch node_modules/dep/new src/new; chmod 500 src",
        "mv node_modules/dep node_modules/old; cp -a src node_modules/dep; mv src/shop src/old",
        "rm -r node_modules src; ln -s $ORIGINAL/node_modules $ORIGINAL/src .",
        "rm -r node_modules/dep; ln -s $ORIGINAL/src node_modules/dep",
        "git -c user.name=a -c user.email=a@b commit -qam litter; git tag litter",
    ],
)
def test_litter_reaches_neither_the_next_check_nor_the_original(lab, shop, litter):
    (lab.root / "original").write_text(str(lab.project))
    look = "find . -path ./.git -prune -o -print | sort; cat */*/*.*; git log --all --format=%s"
    before, clean = tree(lab.project, skip=()), said(shop, look)
    assert check(shop, f"ORIGINAL=$(cat {lab.root}/original); {litter}").passed
    assert said(shop, look, again=True) == clean
    assert tree(lab.project, skip=()) == before


def test_a_copy_is_reused_and_follows_the_originals_dependencies(lab, shop):
    inodes = (
        "ls -i node_modules/dep/index.js src/shop/__init__.py; stat node_modules/dep/*|grep Change"
    )
    first = said(shop, inodes)
    assert said(shop, inodes, again=True) == first
    assert str((lab.project / "node_modules/dep/index.js").stat().st_ino) not in first
    command = "cat node_modules/*/index.js"
    assert [check(shop, command).remembered for _ in range(2)] == [False, True]
    assert not check(shop, command, turn=0).remembered
    lab.put("node_modules/dep/index.js", "new\n")
    lab.put("node_modules/more/index.js", "more\n")
    assert said(shop, command) == ["new", "more"]


def test_a_half_prepared_copy_is_built_again(lab, shop, monkeypatch):
    def cut_short(source, target, pulse):
        os.makedirs(target)
        raise OSError("No space left")

    with monkeypatch.context() as patch, pytest.raises(Failure, match="No space"):
        patch.setattr("turnback.storage.copies.writing.clone", cut_short)
        check(shop, "true")
    assert said(shop, "cat node_modules/dep/index.js") == ["dep"]


def test_checks_at_once_have_a_copy_each_and_gc_removes_them(lab, shop):
    os.mkfifo(meeting := lab.root / "meeting")

    async def both():
        first = checking(shop, f"echo > {meeting}; cat src/shop/*.py", turn=0)
        return await asyncio.gather(first, checking(shop, f"cat {meeting} src/shop/*.py"))

    assert [checked.output.split()[-1] for checked in asyncio.run(both())] == ["1", "2"]
    assert len(os.listdir(lab.folders.cache / "checks")) == 2
    assert lab.cli("gc")["check_copies_bytes"] > 0
    assert os.listdir(lab.folders.cache / "checks") == []
    lab.configure("[check]\nkeep_mb = 0\n")
    assert check(shop, "true").passed and os.listdir(lab.folders.cache / "checks") == []


def test_a_run_that_was_cut_short_is_no_verdict(lab, shop):
    os.mkfifo(gate := lab.root / "gate")
    command = f"cat {gate}"

    async def cancelled():
        task = asyncio.create_task(
            checking(shop, command, progress=lambda now: now.text == "running" and task.cancel())
        )
        await asyncio.wait([task])
        return task.cancelled()

    assert check(shop, command, timeout=0.05).timed_out
    assert asyncio.run(cancelled())
    gate.unlink()
    gate.write_text("open")
    assert said(shop, command) == ["open"]


def test_git_knows_the_history(lab, shop):
    git(lab.project, "tag", "v1")
    os.environ["GIT_DIR"] = str(lab.project / ".git")
    seen = said(shop, "git status -s; git describe --tags; git diff main | tail -1")
    assert seen == ["M", "src/shop/__init__.py", "v1", "+RATE", "=", "2"]


def test_the_include_file_brings_only_what_is_ignored(lab, shop):
    lab.put(".worktreeinclude", "*.key\n")
    for name in ("secrets/a.key", "secrets/b.txt", "later.key"):
        lab.put(name, "")
    assert said(shop, "find . -name '*.key' -o -name '*.txt'") == ["./secrets/a.key"]


def test_setup_runs_first_and_its_failure_is_no_verdict(lab, shop):
    lab.configure("[worktree]\nsetup = 'basename \"$TURNBACK_ORIGINAL\" > made'\n")
    assert said(shop, "cat made") == ["shop"]
    fork, directory = worktree(lab, shop)
    assert (directory / "made").read_text() == "shop\n"
    assert lab.cli("diff", fork)["files"] == []
    lab.configure("[worktree]\nsetup = 'echo offline; exit 4'\n")
    checked = check(shop, "true")
    assert (checked.is_verdict, checked.output) == (False, "offline\n")
    [notice] = lab.cli("fork", shop, "--worktree", "--files", "now")["notices"]
    assert notice["kind"] == "setup_failed" and "exit 4: offline" in notice["text"]


def test_a_worktree_runs_its_own_code_and_its_dependencies_are_no_changes(lab, shop):
    install(lab, lab.project / "env")
    fork, directory = worktree(lab, shop)
    rate = f"{shlex.quote(str(directory))}/env/bin/rate"
    assert subprocess.getoutput(rate) == "2"
    (directory / "node_modules/dep/index.js").write_text("the fork's\n")
    assert lab.cli("diff", fork)["files"] == []
    compared = lab.cli("compare", fork, shop, "--check", "rate; cat node_modules/dep/index.js")
    outputs = [compared[name]["check"]["output"] for name in ("a", "b", "fork_point")]
    assert outputs == ["2\nthe fork's\n", "2\ndep\n", "2\ndep\n"]
    assert lab.cli("worktree", "remove", fork)["lost"] == []
    lab.cli("worktree", "restore", fork)
    assert subprocess.getoutput(rate) == "2"
    (directory / "work").write_text("")
    adopted = lab.cli("adopt", fork, "--yes")
    assert (adopted["changed"], adopted["uncovered"]) == (["work"], [])
    assert [notice["kind"] for notice in adopted["notices"]] == ["dependencies_stay"]


def test_compare_remembers_the_command_and_blames_no_fork_for_an_old_failure(lab, shop):
    fork, directory = worktree(lab, shop)
    lab.cli("compare", fork, shop, "--check", status=2)
    (directory / "mended").write_text("")
    lab.cli("compare", fork, shop, "--check", "test -e mended")
    *_, a, b, start = lab.plain("compare", fork, shop, "--check").splitlines()
    assert a.startswith("A           ✓ exit 0") and a.endswith("remembered")
    assert b.endswith("It failed before the fork too.")
    assert start.startswith("fork point  ✗ exit 1")
    assert not lab.cli("compare", fork, shop, "--check", "--again")["a"]["check"]["remembered"]


def test_an_agent_in_a_worktree_has_the_worktrees_environment(lab):
    lab.put("src/shop/__init__.py", "RATE = 1\n")
    lab.put(".gitignore", "env/\n")
    lab.commit()
    install(lab, lab.project / "env")
    fork, directory = worktree(lab, recorded(lab, "true"))
    os.environ["PATH"] = f"{lab.project}/env/bin:{os.environ['PATH']}"
    lab.run("Try", bash("echo 'RATE = 5' > src/shop/__init__.py; rate > seen"), on=fork)
    assert (directory / "seen").read_text() == "5\n"


def test_removing_a_worktree_asks_about_a_copied_folder_only_once_it_differs(lab, shop):
    lab.put(".worktreeinclude", "secrets/\n")
    lab.put("secrets/a.key", "old")
    fork, directory = worktree(lab, shop)
    (directory / "secrets/a.key").write_text("new")
    lab.cli("worktree", "remove", fork, status=3)
    (directory / "secrets/a.key").write_text("old")
    assert lab.cli("worktree", "remove", fork)["lost"] == []
