"""The index of turns by path gives the records' answer, whatever became of the cache."""

import asyncio

from tests.support.recorded import Slow, recorded
from turnback.engine.files.project_history import read_project
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.snapshots.trees import Trees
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


def test_looks_tell_where_a_person_edited_between_turns(lab):
    name = recorded(lab, "echo 1 > a")
    recorded(lab, "echo 2 > a", on=name)
    lab.put("b", "by a person\n")
    recorded(lab, "echo 3 > a", on=name)
    project = project_of(lab)
    one, two, three = map(project.looks, project.turns)
    assert one.first.time < one.last.time < two.first.time and one.has_ended
    assert one.first.tree != one.last.tree == two.first.tree
    between = Trees(project.workspace.store).diff(two.last.tree, three.first.tree)
    assert [change.path for change in between] == ["b"]
