"""Files that git ignores: what is recorded of them, what is not, and what is said."""

import shutil
import subprocess
import zipfile

import pytest

from tests.support.lab import bash, git
from tests.support.recorded import Slow, recorded, recorded_fork
from turnback.storage.capture import ignored_files


@pytest.fixture(autouse=True)
def project(lab):
    lab.put(".gitignore", ".env\ndata/\n*.log\nnode_modules/\ndist/\n__pycache__/\n")
    lab.put("a", "a\n")
    lab.commit()


def told(result):
    return {notice["kind"]: notice["paths"] for notice in result["notices"]}


def stored(lab):
    store = lab.folders.data / "snapshots.git"
    asked = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(asked, cwd=store, capture_output=True, check=True).stdout


def test_what_git_clean_deleted_comes_back_and_dependencies_are_named(lab):
    for name in (".env", "data/raw/x.csv", "data/inner/file", "package.json", "yarn.lock"):
        lab.put(name, name)
    lab.commit()
    git(lab.project / "data/inner", "init", "-q")
    (lab.project / "data/empty").mkdir(0o700)
    before = lab.tree()
    for name in ("node_modules/p/index.js", "dist/app.js", "__pycache__/a.pyc"):
        lab.put(name, "made by a tool")
    session = recorded(lab, "git clean -ffdxq")
    lab.cli("gc")
    undone = lab.cli("undo", session)
    assert lab.tree() == before
    assert [sentence.split(". ")[-1] for sentence in undone["uncovered"][:2]] == [
        "To get that back, build or install again.",
        "To get that back, run `yarn`.",
    ]
    assert told(undone)["repository_gone"] == ["data/inner/.git"]
    assert b"made by a tool" not in stored(lab)


def test_caches_and_installs_do_not_make_an_undo_partial(lab):
    session = recorded(lab, "mkdir __pycache__ node_modules; touch __pycache__/a node_modules/b c")
    assert lab.cli("undo", session)["notices"] == []


def test_the_smallest_are_kept_within_the_budget_and_the_rest_are_called_lost(lab):
    lab.configure("[snapshots]\nignored_mb = 0.001")
    for name, size in {"data/large": 900, "data/small": 300, "data/other": 400}.items():
        lab.put(name, "x" * size)
    session = recorded(lab, "rm data/small")
    assert lab.cli("undo", session)["notices"] == []
    recorded(lab, "rm -r data", on=session)
    undone = lab.cli("undo", session)
    assert (undone["changed"], told(undone)) == (
        ["data/other", "data/small"],
        {"lost": ["data/large"]},
    )


def test_a_change_in_a_folder_with_too_many_entries_is_named(lab, monkeypatch):
    monkeypatch.setattr(ignored_files, "_MOST_ENTRIES", 2)
    for name in "xyz":
        lab.put(f"data/{name}/db", "rows")
    assert lab.cli("undo", recorded(lab, "cat data/x/db > copy"))["notices"] == []
    assert told(lab.cli("undo", recorded(lab, ": > data/x/db; touch b"))) == {"too_large": ["data"]}


def test_what_the_config_forbids_is_never_stored(lab):
    lab.configure('[snapshots]\nnever = ["*.pem", "data/keys/"]')
    for name in ("id.pem", "data/deep/id.pem", "data/keys/k"):
        lab.put(name, "forbidden")
    edit = lab.edit("data/keys/k", "forbidden", "forbidden too")
    undone = lab.cli("undo", recorded(lab, *edit, "echo forbidden >> id.pem; touch b"))
    assert told(undone) == {"never_stored": ["data/keys/k", "id.pem"]}
    assert b"forbidden" not in stored(lab)


def test_a_growing_log_is_stored_only_when_a_command_may_harm_it(lab):
    log = lab.put("dev.log", "start\n" * 20_000)
    session = None
    for turn in range(4):
        log.write_text(log.read_text() + f"turn {turn}\n")
        session = recorded(lab, f"touch {turn}", on=session)
    assert stored(lab).count(b"turn 0") == 1
    whole = log.read_text()
    recorded(lab, Slow("git clean -fXq"), on=session)
    lab.cli("undo", session)
    assert log.read_text() == whole


def test_ignored_files_stay_private_also_by_the_global_ignore_file(lab):
    (lab.home / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignore\n")
    (lab.home / "ignore").write_text("notes\n")
    lab.put("notes", "my own words")
    session = recorded(lab, "cp a notes")
    lab.cli("export", session, "--format", "bundle", "-o", lab.root / "b.zip")
    with zipfile.ZipFile(lab.root / "b.zip") as bundle:
        assert not any(b"my own words" in bundle.read(name) for name in bundle.namelist())
    fork = recorded_fork(lab, session, "echo fork > notes; touch b", flags=["--worktree"])
    assert lab.cli("adopt", fork["id"])["changed"] == ["b"]
    lab.cli("undo", session)
    assert lab.text("notes") == "my own words"
    lab.cli("delete", fork["id"], "--yes", "--lose-work")


def test_a_project_that_a_turn_removed_is_made_again(lab):
    lab.put(".env", "KEY")
    before = lab.tree()
    session = recorded(lab, shutil.rmtree)
    assert "will be created again" in lab.cli("undo", session, status=3)["doubts"][0]
    assert told(lab.cli("undo", session, "--yes"))["repository_gone"] == [".git"]
    assert lab.tree() == before


def test_a_project_that_was_only_moved_is_not_made_again(lab):
    session = lab.run("WORK", bash("touch b"))
    lab.project.rename(lab.root / "moved")
    assert "turnback move" in lab.cli("undo", session, "--yes", status=3)["error"]
    assert not lab.project.exists()


def test_an_edited_ignored_file_is_in_the_sessions_diff_as_in_its_turns(lab):
    lab.put(".env", "DEBUG=0\n")
    session = recorded(lab, *lab.edit(".env", "0", "1"))
    for span in (("--turn", 1), ()):
        assert [file["path"] for file in lab.cli("diff", session, *span)["files"]] == [".env"]


def test_a_file_that_was_emptied_in_an_ignored_folder_comes_back(lab):
    lab.put("data/app.db", "a year of rows\n")
    before = lab.tree()
    lab.cli("undo", recorded(lab, *lab.edit("a", "a", "b"), ": > data/app.db"))
    assert lab.tree() == before
