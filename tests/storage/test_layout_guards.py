"""Laying out a worktree's files or a session's parts. A test fails if its guard is removed."""

import os

import pytest

from tests.support.interfering import PowerCut, open_in_claude
from tests.support.lab import tree
from turnback.storage.archive.package import TRANSCRIPT, Package, gather, lay_out, place_of
from turnback.storage.copies.filling import fill
from turnback.storage.errors import Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State


@pytest.fixture
def store(lab):
    return ObjectStore(lab.folders.data)


@pytest.mark.parametrize("path", ["../planted", ".git/hooks/pre-commit", "lib/.GIT/config"])
def test_a_checkout_writes_neither_above_its_folder_nor_into_a_repository(lab, store, path):
    (into := lab.project / "copy").mkdir()
    fill(store, {path: State("file", 0o755, store.put(b"planted"))}, str(into))
    assert set(tree(lab.project, skip=())) == {"copy"}


def test_a_checkout_writes_over_no_file(lab, store):
    lab.put("a", "mine")
    with pytest.raises(Refusal, match="a cannot be written"):
        fill(store, {"a": State("file", 0o644, store.put(b"other"))}, str(lab.project))
    assert lab.text("a") == "mine"


@pytest.mark.parametrize(
    "package",
    [
        Package("..", "one", {TRANSCRIPT: b"planted"}),
        Package("shop", "one", {TRANSCRIPT: b"", "session/a": b"", "session/a/b": b""}),
        Package("shop", "one", {"session/a": b"planted"}),
    ],
    ids=["a project that is a path", "a file that is a folder too", "no transcript"],
)
def test_nothing_of_an_unsafe_package_is_laid_out(lab, package):
    with pytest.raises(Refusal, match="Nothing was written"):
        lay_out(package, lab.folders.claude)
    assert not lab.folders.claude.exists()


@pytest.mark.parametrize(
    ("part", "there"),
    [
        (TRANSCRIPT, b"other\n"),
        (TRANSCRIPT, b"first\nsecond\nthird\n"),
        ("plans/plan.md", b"first\n"),
    ],
    ids=["shorter but different", "longer", "another session's plan"],
)
def test_laying_out_replaces_nothing_that_is_there(lab, part, there):
    package = Package("shop", "one", dict.fromkeys((TRANSCRIPT, part), b"first\nsecond\n"))
    path = place_of(part, lab.folders.projects / "shop/one.jsonl")
    path.parent.mkdir(parents=True)
    path.write_bytes(there)
    lay_out(package, lab.folders.claude)
    assert (path.read_bytes(), os.listdir(path.parent)) == (there, [path.name])


def test_a_session_that_was_laid_out_outlasts_a_power_cut(lab, monkeypatch):
    power_cut = PowerCut(monkeypatch)
    package = Package("shop", "one", {TRANSCRIPT: b"1\n", "checkpoints/a@v1": b"old"})
    file = lay_out(package, lab.folders.claude)
    assert all(power_cut.leaves(place_of(part, file)) for part in package.parts)


@pytest.mark.parametrize("target", ["private", "private/key"])
def test_what_a_link_in_a_sessions_folder_leads_to_is_not_gathered(lab, world, target):
    lab.put("private/key", "secret")
    session = world.session().turn("One").save()
    (link := session.path.with_suffix("") / "link").parent.mkdir()
    link.symlink_to(lab.project / target)
    package = gather(session.path)
    assert (list(package.parts), package.left_out) == ([TRANSCRIPT], (str(link),))


def test_an_archived_copy_does_not_replace_a_session_that_is_open(lab, world):
    session = world.session().turn("One")
    short = session.data()
    lab.cli("archive", session.turn("Two").save().id)
    (copy,) = lab.cli("archive", session.save(short).id, "--copies")
    open_in_claude(lab, session.id, lab.project)
    lab.cli("archive", session.id, "--copy", copy["number"], status=3)
    assert session.path.read_bytes() == short
