"""Every line says who really wrote it, so blame can be checked after any run of events."""

import asyncio
import random
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from tests.support.recorded import recorded
from turnback.engine.files.blame import blame
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.files.versions.reading import versions_of
from turnback.engine.operations.adopt import plan_adopt
from turnback.engine.operations.flow import carry_out
from turnback.engine.operations.redo import plan_redo
from turnback.engine.operations.restore import plan_restore
from turnback.engine.operations.undo import plan_rewind, plan_undo
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Refusal
from turnback.storage.workspace.plan import Choice

OPERATIONS = ("undo", "redo", "rewind", "adopt", "restore")


def change(chance, numbers, author, folder):
    file = Path(folder, "f")
    lines = file.read_text().splitlines()
    at = chance.randrange(len(lines) + 1)
    lines[at : at + chance.randint(0, 2)] = [f"{author} {next(numbers)}" for _ in range(2)]
    file.write_text("".join(f"{line}\n" for line in lines))


async def operate(chance, kind, name):
    await (catalog := Catalog()).refresh()
    branch = catalog.find(name)
    choice = Choice(chance.choice(["merge", "overwrite", "keep"]))
    if kind == "restore":
        file = await versions_of(catalog, workspace_of(catalog, branch), "f")
        make = partial(plan_restore, catalog, branch, "f", chance.choice(file.versions))
    elif kind == "rewind":
        turn = chance.randint(1, branch.turns)
        make = partial(plan_rewind, catalog, branch, turn, until=chance.choice([turn, None]))
    else:
        plans = {"undo": plan_undo, "redo": plan_redo, "adopt": plan_adopt}
        make = partial(plans[kind], catalog, branch)
    try:
        await carry_out(catalog, await make(choice))
    except Refusal:
        return


async def misjudged(folder):
    await (catalog := Catalog()).refresh()
    lines, _ = await blame(catalog, f"{folder}/f")
    found = [(text, by.turn.prompt if by else "person") for _, text, by, _ in lines]
    return [(text, author) for text, author in found if text.split()[0] != author]


# These seeds reach lines that adopts bring back from turns that were written over.
@pytest.mark.parametrize("seed", [33, 34])
def test_each_line_is_blamed_on_its_writer_whatever_happened_since(lab, seed):
    chance, numbers = random.Random(seed), count()
    edit = partial(change, chance, numbers)
    lab.put("f", "".join(f"person {next(numbers)}\n" for _ in range(12)))
    folders = {recorded(lab, partial(edit, "first"), prompt="first"): lab.project}
    story = []
    for step in range(25):
        name = chance.choice(list(folders))
        kind = chance.choice(["turn"] * 4 + ["person", "fork", *OPERATIONS])
        story.append((kind, list(folders).index(name)))
        if kind == "turn":
            recorded(lab, partial(edit, f"turn{step}"), on=name, prompt=f"turn{step}")
        elif kind == "person":
            edit("person", folders[name])
        elif kind == "fork":
            fork = lab.cli("fork", name, *chance.choice([[], ["--worktree"]]))
            folders[fork["id"]] = fork["cwd"]
        else:
            asyncio.run(operate(chance, kind, name))
        for folder in {lab.project, folders[name]}:
            assert asyncio.run(misjudged(folder)) == [], story
