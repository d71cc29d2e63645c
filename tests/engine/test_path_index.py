"""The index of turns by path gives the records' answer, whatever became of the cache."""

import asyncio
import os
from functools import partial

import pytest

from tests.support.recorded import Slow, recorded
from turnback.engine.files import branch_files
from turnback.engine.files.index import summary
from turnback.engine.files.project_history import read_project
from turnback.engine.files.records.reading import read_record
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.snapshots.turn_log import log_path
from turnback.storage.workspace.directory import Workspace


def project_of(lab, folder=None):
    async def read():
        await (catalog := Catalog()).refresh()
        return await read_project(catalog, Workspace(lab.folders.data, str(folder or lab.project)))

    return asyncio.run(read())


def prompts_changing(lab, path, folder=None):
    return [owned.turn.prompt for owned in project_of(lab, folder).turns_changing(path)]


def test_the_turns_of_all_sessions_that_changed_a_path_come_oldest_first(lab):
    first = recorded(lab, "echo 1 > a", prompt="One")
    recorded(lab, lab.write("a", "2\n"), "mkdir sub; echo 2 > sub/a", prompt="Two")
    lab.put("a", "by a person\n")
    recorded(lab, "echo 3 > b", on=first, prompt="Three")
    recorded(lab, Slow("echo 4 > a"), on=first, prompt="Four")
    for _ in ("worked out", "from the cache"):
        assert prompts_changing(lab, "a") == ["One", "Two", "Four"]
        assert prompts_changing(lab, "sub/a") == ["Two"]
        assert prompts_changing(lab, "c") == []


def index_file(lab):
    (path,) = lab.folders.cache.glob("*.changes")
    return path


def log_of(lab, owned):
    return log_path(lab.folders.data, owned.turn.as_run.prompt_ids[0])


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-20]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"cart.py", b"dart.py")),
    ],
    ids=["deleted", "cut short", "other letters"],
)
def test_a_damaged_index_changes_no_answer(lab, damage):
    recorded(lab, "touch cart.py", prompt="One")
    assert prompts_changing(lab, "cart.py") == ["One"]
    damage(index_file(lab))
    assert prompts_changing(lab, "dart.py") == []
    assert prompts_changing(lab, "cart.py") == ["One"]


def test_a_log_that_has_grown_is_read_again(lab):
    recorded(lab, "touch a", "touch b", prompt="One")
    log = log_of(lab, project_of(lab).turns[0])
    whole = log.read_bytes()
    log.write_bytes(b"\n".join(whole.split(b"\n")[:4]))
    assert prompts_changing(lab, "b") == []
    log.write_bytes(whole)
    assert prompts_changing(lab, "b") == ["One"]


def test_a_turn_without_a_log_is_known_by_its_edit_tools(lab):
    recorded(lab, lab.write("a", "1\n"), "touch zanzibar", prompt="One")
    assert prompts_changing(lab, "zanzibar") == ["One"]
    log_of(lab, project_of(lab).turns[0]).unlink()
    recorded(lab, "mkdir sub; touch sub/a", prompt="Two")
    assert prompts_changing(lab, "a") == ["One"]
    assert prompts_changing(lab, "sub/a") == ["Two"]
    assert prompts_changing(lab, "zanzibar") == []
    assert b"zanzibar" not in index_file(lab).read_bytes()


def test_snapshots_that_could_not_be_read_once_are_read_again(lab):
    recorded(lab, "touch a", prompt="One")
    store = lab.folders.data / "snapshots.git"
    away = store.rename(store.with_name("away"))
    assert prompts_changing(lab, "a") == []
    away.rename(store)
    assert prompts_changing(lab, "a") == ["One"]


def test_a_project_that_moved_keeps_its_turns(lab):
    name = recorded(lab, "echo 1 > a; mkdir sub; touch sub/a", prompt="One")
    recorded(lab, "echo 2 > sub/a", on=name, prompt="Two")
    assert prompts_changing(lab, "a") == ["One"]
    moved = lab.project.rename(lab.project.with_name("moved"))
    lab.cli("move", name, moved)
    assert prompts_changing(lab, "a", moved) == ["One"]
    assert prompts_changing(lab, "sub/a", moved) == ["One", "Two"]
    assert [line["turn"] for line in lab.cli("blame", moved / "sub/a")] == [2]


def test_a_name_that_is_not_utf_8_is_indexed(lab):
    name = os.fsdecode(b"caf\xe9")
    recorded(lab, lambda folder: (folder / name).touch(), prompt="One")
    assert prompts_changing(lab, name) == ["One"]
    assert b"caf\xe9" in index_file(lab).read_bytes()
    assert prompts_changing(lab, name) == ["One"]


def test_a_patch_reads_one_record_and_blame_none_however_many_turns_follow(lab, monkeypatch):
    lab.put("busy", "")
    name = None
    for number in range(6):
        name = recorded(lab, f"echo {number} >> busy; touch file{number}", on=name)
    lab.cli("search", "file:busy")
    read = []
    monkeypatch.setattr(branch_files, "read_record", partial(noting, read))
    monkeypatch.delattr(summary, "stretches_of")
    assert "+1" in lab.plain("diff", name, "--turn", 2)
    assert [line["turn"] for line in lab.cli("blame", lab.project / "busy")] == [1, 2, 3, 4, 5, 6]
    assert read == [2]


def noting(read, mapper, turn, *rest):
    read.append(turn.number)
    return read_record(mapper, turn, *rest)
