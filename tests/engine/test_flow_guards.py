"""When an undo asks first, or plans again. A test fails if its guard is removed."""

import asyncio
import shutil
from contextlib import nullcontext
from functools import partial

import pytest

from tests.support.interfering import open_in_claude
from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.engine.operations.flow import Decision, Option, perform, rewind_conversation
from turnback.engine.operations.undo import plan_undo
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.workspace.apply import StalePlan
from turnback.storage.workspace.plan import NO_CHOICE


class Person:
    """Says no to every question, or yes after doing the next of `meanwhile`."""

    def __init__(self, *meanwhile):
        self.meanwhile, self.asked = list(meanwhile), []

    async def review(self, options, earlier, *, stale):
        self.asked.append("again" if stale else "first")
        if not self.meanwhile:
            return None
        plan = await options[0].make(NO_CHOICE)
        self.meanwhile.pop(0)()
        return Decision(0, plan, NO_CHOICE)

    def busy(self, activity, *, cancellable=True):
        return nullcontext()


def find(name):
    catalog = Catalog()
    asyncio.run(catalog.refresh())
    return catalog, catalog.find(name)


def undo(name, prompter, **how):
    catalog, branch = find(name)
    option = Option("Undo", partial(plan_undo, catalog, branch))
    asyncio.run(perform(catalog, branch, [option], prompter, **how))
    return prompter.asked


def test_one_key_asks_first_when_there_is_a_conflict(lab):
    session = recorded(lab, "echo agent > a")
    lab.put("a", "mine")
    assert undo(session, Person(), at_once=NO_CHOICE) == ["first"]
    assert lab.text("a") == "mine"


def test_one_key_asks_first_when_there_is_a_doubt(lab):
    session = recorded(lab, "echo agent > a")
    open_in_claude(lab, "another", lab.project)
    assert undo(session, Person(), at_once=NO_CHOICE) == ["first"]
    assert lab.text("a") == "agent\n"


def test_an_edit_while_the_plan_is_shown_is_kept_by_a_new_plan(lab):
    lab.put("a", "1\n2\n3\n4\n5\n")
    session = recorded(lab, lambda _: lab.put("a", "agent\n2\n3\n4\n5\n"))
    prompter = Person(lambda: lab.put("a", lab.text("a") + "mine\n"), lambda: None)
    assert undo(session, prompter) == ["first", "again"]
    assert lab.text("a") == "1\n2\n3\n4\n5\nmine\n"


def test_a_rewind_whose_files_cannot_be_written_leaves_no_fork(lab):
    session = recorded(lab, "echo agent > a")
    catalog, branch = find(session)
    plan = asyncio.run(plan_undo(catalog, branch))
    lab.put("a", "mine")
    with pytest.raises(StalePlan):
        asyncio.run(rewind_conversation(catalog, branch, 1, plan))
    assert (set(lab.rows()), lab.text("a")) == ({session}, "mine")


def test_an_agent_in_a_nested_repository_is_a_doubt(lab):
    git(lab.project, "init", "-q", "inner")
    session = recorded(lab, "echo agent > inner/a")
    open_in_claude(lab, "another", lab.project / "inner")
    assert "agent is running" in lab.cli("undo", session, status=3)["doubts"][0]
    assert lab.text("inner/a") == "agent\n"


def test_a_reset_is_undone_even_with_no_reflog(lab):
    lab.commit()
    lab.put("a", "committed")
    lab.commit()
    git(lab.project, "config", "core.logAllRefUpdates", "false")
    shutil.rmtree(lab.project / ".git/logs")
    session = recorded(lab, "git reset -q --hard HEAD~")
    assert lab.cli("undo", session)["git"][0]["text"].startswith("move main back")
    assert lab.text("a") == "committed"
