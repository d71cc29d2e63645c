"""Plans on a disk that takes two spellings for one name."""

import os
import random
import shutil
import unicodedata

import pytest

from tests.support.planning import Bench, kinds
from turnback.engine.guard import Guard
from turnback.storage.copies.filling import fill
from turnback.storage.errors import Refusal
from turnback.storage.workspace.directory import workspace_root
from turnback.storage.workspace.spelling import ignores_case

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))
SPELLINGS = (("a", "A"), ("b", "B"), (COMPOSED, DECOMPOSED, "É"))


@pytest.fixture
def bench(lab, caseless):
    return Bench(lab)


def contents(bench):
    return {path: content for path, (_, content) in bench.tree().items() if content is not None}


def scramble(root, dice, times):
    for _ in range(times):
        spellings = dice.choices(SPELLINGS, k=dice.randint(1, 2))
        path = root.joinpath(*map(dice.choice, spellings))
        action = dice.choice(["write", "write", "append", "respell", "respell", "link", "delete"])
        if path.parent.is_symlink() or path.parent.is_file():
            continue
        if action == "respell":
            if os.path.lexists(path):  # by way of a third name, as git does it
                path.rename(root / "aside").rename(path)
        elif action == "append":
            if path.is_file() and not path.is_symlink():
                path.write_text(path.read_text() + f"{dice.random()}\n")
        else:
            is_folder = path.is_dir() and not path.is_symlink()
            shutil.rmtree(path) if is_folder else path.unlink(missing_ok=True)
            path.parent.mkdir(exist_ok=True)
            if action == "write":
                path.write_text(f"{dice.random()}\n")
            elif action == "link":
                path.symlink_to("gone")


def test_undo_then_redo_is_the_identity_and_nothing_is_unrecoverable(lab, caseless):
    for seed in range(20):
        (root := lab.project / str(seed)).mkdir()
        bench, dice = Bench(lab, root), random.Random(seed)
        scramble(root, dice, 10)
        start = bench.tree()
        by_agent = bench.changes_by(lambda: scramble(root, dice, 8))  # noqa: B023
        by_person = bench.changes_by(lambda: scramble(root, dice, seed % 2 * 3))  # noqa: B023
        end, held = bench.tree(), contents(bench)

        undo = bench.apply(bench.reversal(by_agent, dice.choice(["keep", "overwrite"])))
        assert bench.tree() == start or by_person, seed
        blobs = [step.before.blob for step in undo.steps if step.before and step.before.blob]
        left = {*map(bench.workspace.store.get, blobs), *contents(bench).values()}
        assert {content for content in held.values() if content != "gone"} <= left, seed
        bench.apply(bench.reversal(undo.steps))
        assert bench.tree() == end, seed


def test_renames_are_rolled_back_after_a_kill_at_any_step(bench):
    bench.shell(f"mkdir Src; echo 1 > Src/a; echo 2 > {COMPOSED}")
    start = bench.tree()
    changes = bench.changes_by(f"mv Src x; mv x src; mv {COMPOSED} x; mv x {DECOMPOSED}")
    assert bench.apply_through_kills(bench.reversal(changes)) > 10
    assert bench.tree() == start


def test_a_renamed_folder_that_has_to_stay_gets_its_files_back(bench):
    bench.shell("mkdir -p Src/in; echo one > Src/in/a")
    edit = bench.changes_by("echo two >> Src/in/a")
    rename = bench.changes_by("mv Src x; mv x src; echo three >> src/in/a; echo new > src/b")
    bench.shell("echo mine > src/mine")
    plan = bench.reversal(rename)
    assert ("spelling_stays", "Src") in kinds(plan)
    assert {offer.step for offer in plan.offers} == set(plan.steps)
    bench.apply(plan)
    assert contents(bench) == {"src/in/a": b"one\ntwo\n", "src/mine": b"mine\n"}
    bench.apply(bench.reversal(edit))
    assert contents(bench) == {"src/in/a": b"one\n", "src/mine": b"mine\n"}


def test_a_deleted_file_does_not_come_back_over_another_spelling(bench):
    bench.shell("echo old > notes")
    changes = bench.changes_by("rm notes")
    bench.shell("echo mine > NOTES")
    plan = bench.reversal(changes, "overwrite")
    assert (plan.steps, kinds(plan)) == ((), {("name_taken", "notes")})


def test_of_two_spellings_from_another_disk_one_arrives_and_the_other_is_named(lab, bench):
    (other := lab.root / "other").mkdir()
    work = "echo 1 > README; echo 2 > readme; mkdir D d l; echo 3 | tee D/x d/y l/z; ln -s .. L"
    bench.shell("touch mine")
    plan = bench.plan(Bench(lab, other).changes_by(work))
    bench.apply(plan)
    assert set(contents(bench)) == {"mine", "README", "D/x", "D/y", "L"}
    named = {("name_taken", "readme"), ("name_taken", "l", "l/z"), ("spelling_stays", "d")}
    assert kinds(plan) == named


def test_a_workspace_has_one_root_however_it_is_spelled(lab, bench):
    bench.shell("mkdir -p App/src; git init -q App")
    assert workspace_root(f"{lab.project}/aPP/SRC") == f"{lab.project}/App"
    assert ignores_case(f"{lab.project}/App/src/new")


def test_an_ordinary_disk_keeps_both_spellings_and_is_not_listed(lab, monkeypatch):
    bench = Bench(lab)
    bench.shell("mkdir d; echo 1 | tee README readme d/file")
    if len(start := bench.tree()) < 4:
        pytest.skip("the scratch folder is on a disk that ignores case")
    bench.apply(bench.reversal(bench.changes_by("rm README readme")))
    assert bench.tree() == start
    with monkeypatch.context() as patch:
        patch.delattr(os, "listdir")
        assert bench.workspace.observe("d/file").kind == "file"


def test_a_checkout_refuses_two_spellings_that_would_be_one(lab, bench):
    (other := lab.root / "other").mkdir()
    changes = Bench(lab, other).changes_by("echo 1 > README; echo 2 > readme")
    files = {change.path: change.after for change in changes}
    bench.shell("mkdir copy")
    with pytest.raises(Refusal, match="README and readme are one name"):
        fill(bench.workspace.store, files, str(lab.project / "copy"))
    assert contents(bench) == {}


def test_the_guard_knows_the_old_directory_in_another_case(lab, caseless):
    old = lab.put("Shop/a", "a").parent
    guard = Guard(str(lab.root / "copy"), (str(old),))
    assert guard.redirect(f"{lab.project}/SHOP/a") == f"{lab.root}/copy/a"
    assert guard.named_in(f"rm {lab.project}/shop/a") == str(old)
