"""A team's store on PostgreSQL's jsonb. `.ci/with-postgres COMMAND` provides a server."""

import asyncio
import os
import uuid

import pytest
from claude_agent_sdk import get_session_info

DSN = os.environ.get("TURNBACK_TEST_POSTGRES")
pytestmark = pytest.mark.skipif(
    not DSN, reason="TURNBACK_TEST_POSTGRES names no server; try `.ci/with-postgres make test`"
)


@pytest.fixture
def team(monkeypatch):
    """The flags that name the store, and a function that counts its entries."""
    from tests.support import postgres_store

    monkeypatch.setattr(postgres_store, "DSN", DSN)
    key = uuid.uuid4().hex

    def entries():
        sql = "SELECT count(*) FROM entries WHERE project = $1"
        return asyncio.run(postgres_store.query(sql, key))[0]

    return ("--store", f"{postgres_store.__name__}:store", "--key", key), entries


def test_a_real_session_is_pushed_once_and_comes_back_with_its_names(lab, team):
    flags, entries = team
    lab.put("a", "old\n")
    session = lab.sdk("ONE", *lab.edit("a", "old", "new"), "the reply")
    lab.cli("rename", session, "Better"), lab.cli("tag", session, "keep")
    lab.cli("archive", session, *flags)
    records, pushed = lab.records(session), entries()
    lab.cli("archive", session, *flags)
    assert entries() == pushed

    lab.move_to("other home")
    row = lab.cli("import", session, *flags)
    info = get_session_info(session)
    assert (row["title"], row["tag"]) == (info.custom_title, info.tag) == ("Better", "keep")
    assert (info.first_prompt, lab.records(session)) == ("ONE", records)
    lab.run("TWO", on=session)
    assert "the reply" in lab.sent
    assert lab.cli("rewind", session, "--before", 1)["changed"] == ["a"]


def test_what_jsonb_refuses_or_respells_goes_through_once(lab, world, team):
    flags, entries = team
    s = world.session().turn("One")
    s.tool("Bash", "nul \0, half \udcb2, spelled out \\u0000", command="cat binary")
    s.note("odd", nested={"long key": 1e22, "k\0": [0.5]}).note("odd", n={"long key": 1e22, "k": 1})
    for _ in range(2):
        lab.cli("archive", s.save().id, *flags)
        assert entries() == len(s.records)
    lab.move_to("other home")
    lab.cli("import", s.id, *flags)
    assert lab.records(s.id) == s.records


def test_a_file_that_changes_back_is_sent_again(lab, world, team):
    flags, _ = team
    s = world.session().turn("One").save()
    task = lab.folders.claude / "tasks" / s.id / "1.json"
    task.parent.mkdir(parents=True)
    for status in ("pending", "completed", "pending"):
        task.write_text(status)
        lab.cli("archive", s.id, *flags)
    lab.move_to("other home")
    lab.cli("import", s.id, *flags)
    assert (lab.folders.claude / "tasks" / s.id / "1.json").read_text() == "pending"
