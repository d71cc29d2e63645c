"""A SQLite database is one thing with its side files."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.lab import git
from tests.support.recorded import Slow, recorded
from turnback.storage import databases
from turnback.storage.errors import ChangedWhileRead

SERVER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    print(database.execute(line).fetchall(), flush=True)
"""


class Server:
    """Another process, which holds a database open."""

    def __init__(self, path, mode):
        self.path, command = path, [sys.executable, "-S", "-c", SERVER, path]
        self.process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True)
        self.run(f"pragma journal_mode = {mode}", "create table t(x)")
        self.run(*(f"insert into t values({number})" for number in range(3)))

    def run(self, *statements):
        for statement in statements:
            print(statement, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline()

    def kill(self):
        """It leaves its log behind."""
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def start(lab):
    servers = []

    def start(ignored="dev.db*", mode="wal", name="dev.db"):
        lab.put("code", "old\n")
        lab.put(".gitignore", f"{ignored}\n")
        lab.commit()
        (lab.project / name).parent.mkdir(exist_ok=True)
        servers.append(Server(lab.project / name, mode))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.poll() is None:
            server.kill()


def sql(statement):
    """A step that runs it, as a program of the agent's would."""
    return lambda folder: query(folder / "dev.db", statement)


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return [row[0] for row in database.execute(statement)]


def rows(lab, name="dev.db"):
    assert query(lab.project / name, "pragma integrity_check") == ["ok"]
    return query(lab.project / name, "select x from t")


IGNORED = ["dev.db*", "dev.db", "dev.db-*", "nothing"]


@pytest.mark.parametrize("ignored", IGNORED)
def test_a_turn_that_only_read_it_has_not_changed_it(lab, start, ignored):
    start(ignored).kill()
    session = recorded(lab, sql("select * from t"), "echo new > code")
    assert not (lab.project / "dev.db-wal").exists(), "the read has moved the rows"
    result = lab.cli("undo", session)
    assert (result["changed"], result["notices"], rows(lab)) == (["code"], [], [0, 1, 2])


@pytest.mark.parametrize("ignored", IGNORED)
def test_rows_that_only_the_log_has_are_undone_and_redone(lab, start, ignored, monkeypatch):
    monkeypatch.setattr("turnback.storage.capture.walk.TICK_NS", 0)  # so the cache is trusted
    monkeypatch.setattr("turnback.storage.capture.stat_cache.TICK_NS", 0)
    server = start(ignored)
    session = recorded(lab, lambda _: server.run("insert into t values(3)"))
    server.kill()
    assert lab.cli("undo", session)["changed"] == ["dev.db"]
    assert databases.side_files(str(server.path)) == []
    assert rows(lab) == [0, 1, 2]
    lab.cli("redo", session)
    assert rows(lab) == [0, 1, 2, 3]


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_under_a_server_the_code_is_undone_and_the_database_once_it_stops(lab, start, mode):
    server = start(mode=mode)
    session = recorded(lab, "echo new > code", sql("delete from t"))
    result = lab.cli("undo", session)
    assert result["changed"] == ["code"]
    assert f"(process {server.process.pid}) has it open. Stop that" in result["uncovered"][0]
    assert rows(lab) == []
    server.kill()
    assert lab.cli("undo", session)["changed"] == ["dev.db"]
    assert rows(lab) == [0, 1, 2]


def test_a_servers_later_rows_are_never_lost(lab, start):
    server = start()
    session = recorded(lab, "echo new > code", sql("insert into t values(3)"))
    server.run("insert into t values(4)")
    assert lab.cli("undo", session)["changed"] == ["code"]
    server.run("insert into t values(5)")
    server.kill()
    assert lab.cli("undo", session, status=3)["conflicts"] == ["dev.db"]
    assert rows(lab) == [0, 1, 2, 3, 4, 5]


def test_a_server_whose_files_cannot_be_listed_is_known_by_its_lock(lab, start, monkeypatch):
    server = start()
    monkeypatch.setattr("psutil.process_iter", list)
    assert databases.user_of(str(server.path)) == "a program"
    server.kill()
    assert databases.user_of(str(server.path)) == ""


def test_a_server_that_starts_after_the_plan_was_made_stops_the_write(lab, start, monkeypatch):
    start().kill()
    session = recorded(lab, sql("delete from t"))
    answers = iter([""])
    monkeypatch.setattr(databases, "user_of", lambda _: next(answers, "a program"))
    assert "has it open" in lab.cli("undo", session, status=3)["uncovered"][0]
    assert rows(lab) == []


@pytest.mark.parametrize("command", ["rm dev.db*", "rm dev.db", "git clean -fdxq"])
def test_a_deleted_one_comes_back_with_all_its_rows(lab, start, command):
    server = start()
    session = recorded(lab, Slow(command))
    server.run("pragma wal_checkpoint(passive)", "pragma user_version = 7")  # into the void
    result = lab.cli("undo", session)
    assert "Restart any program" in " ".join(result["notes"])
    server.kill()
    assert rows(lab) == [0, 1, 2]


def test_a_folder_goes_with_the_database_that_a_turn_made_in_it(lab, start):
    start("data").kill()
    before = lab.tree()

    def make(folder):
        (folder / "data").mkdir()
        Server(folder / "data/new.db", "wal").kill()

    lab.cli("undo", recorded(lab, make))
    assert lab.tree() == before


def test_a_transaction_that_is_not_committed_is_not_stored(lab, start):
    server = start(mode="delete")
    spill = "insert into t select zeroblob(100000) from t"
    server.run("pragma cache_size = 1", "begin", "update t set x = 9", spill)
    session = recorded(lab, "rm dev.db*")
    server.kill()
    lab.cli("undo", session)
    assert rows(lab) == [0, 1, 2]


def test_a_checkpoint_during_the_copy_is_noticed(start, monkeypatch):
    server, copy = start(), shutil.copyfile

    def copy_then_checkpoint(source, target):
        copy(source, target)
        server.run("pragma wal_checkpoint(truncate)", "insert into t values(3)")

    monkeypatch.setattr(shutil, "copyfile", copy_then_checkpoint)
    with pytest.raises(ChangedWhileRead), databases.whole(str(server.path)):
        pass


def test_a_file_that_is_only_named_like_a_log_is_a_file(lab):
    lab.put("my", "text\n")
    lab.put("my-journal", "Dear diary\n")
    lab.cli("undo", recorded(lab, "rm my-journal"))
    assert lab.text("my-journal") == "Dear diary\n"


def test_one_that_an_earlier_release_stored_in_parts_is_left_alone(lab, start, monkeypatch):
    start().kill()
    with monkeypatch.context() as earlier:
        earlier.setattr(databases, "is_side_file", lambda _: False)
        earlier.setattr(databases, "is_database", lambda _: False)
        session = recorded(lab, sql("select * from t"), "echo new > code")
    assert lab.cli("undo", session)["changed"] == ["code"]
    assert (rows(lab), git(lab.project, "status", "-s")) == ([0, 1, 2], "")
