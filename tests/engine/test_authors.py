"""Whose a change is, in diffs, plans, blame and bisect."""

import subprocess

import pytest

from tests.support.lab import bash, git
from tests.support.recorded import Slow, recorded

LINES = "".join(f"{n}\n" for n in range(12))


@pytest.fixture(autouse=True)
def project(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    for name, content in {"a": LINES, "src/b": LINES, ".gitignore": "*.db\n"}.items():
        lab.put(name, content)
    lab.commit()


def sh(lab, command):
    subprocess.run(command, shell=True, check=True, cwd=lab.project)


def authors(lab, session, turn=1):
    found = lab.cli("diff", session, "--turn", turn)
    return [(file["path"], file["by"]) for file in found["files"] + found["unattributed"]]


@pytest.mark.parametrize(
    ("step", "author"),
    [
        ("sh ../tool", "agent"),
        (Slow("sh ../tool"), "unsure"),
        (Slow("sh ../tool src"), "unsure"),
        (Slow("sh ../tool ./src/b"), "agent"),
        (Slow("sh ../tool 'src/*'"), "agent"),
        (Slow("cd src && echo new >> b"), "agent"),
    ],
)
def test_a_command_is_the_author_if_it_is_quick_or_names_the_path(lab, step, author):
    (lab.root / "tool").write_text("echo new >> src/b")
    session = recorded(lab, step)
    assert authors(lab, session) == [("src/b", author)]
    assert lab.cli("diff", session)["files"][0]["by"] == author
    assert lab.cli("blame", lab.project / "src/b:13")[0]["by"] == author
    assert lab.cli("bisect", session, "--check", "! grep new src/b")["by"] == author
    lab.cli("undo", session, status=3 if author == "unsure" else 0)


def test_a_save_during_a_real_slow_command_survives_until_it_is_asked_for(lab):
    (lab.root / "tests").write_text("sleep 1.1; echo mine > notes")
    session = lab.run("TEST", bash("echo x >> a"), bash("sh ../tests"))
    (doubt,) = lab.cli("undo", session, status=3)["doubts"]
    assert doubt.startswith("notes changed while `sh ../tests` ran for ")
    assert lab.cli("undo", session, "--path", "a")["changed"] == ["a"]
    assert lab.cli("undo", session, "--yes")["changed"] == ["notes"]


def test_a_deletion_and_what_git_threw_away_come_back_unasked(lab):
    lab.put("a", "mine\n")
    lab.put("new", "mine\n")
    lab.put("x.db", "rows")
    before = lab.tree()
    lab.cli("undo", recorded(lab, Slow("git reset -q --hard && git clean -fdxq")))
    assert lab.tree() == before


def test_an_ignored_file_that_a_slow_command_changed_is_left_and_offered(lab):
    lab.put("x.db", "old")
    session = recorded(lab, "touch c", Slow(lambda here: (here / "x.db").write_text("new")))
    undone = lab.cli("undo", session)
    assert (undone["changed"], undone["unattributed"], undone["uncovered"]) == (["c"], ["x.db"], [])
    assert lab.text("x.db") == "new"
    lab.cli("undo", session, "--include", "x.db")
    assert lab.text("x.db") == "old"


@pytest.mark.parametrize("line_ends", ["false", "true"])
def test_what_git_brings_and_what_the_same_command_edits_are_told_apart(lab, line_ends):
    sh(lab, "git switch -qc other; sed -i s/^1$/theirs/ a; mkdir d; touch d/e; git add .")
    sh(lab, f"git commit -qm other; git config core.autocrlf {line_ends}; git switch -q main")
    session = recorded(lab, "git merge -q other && sed -i s/^9/ours/ a")
    assert authors(lab, session) == [("a", "agent"), ("a", "git"), ("d/e", "git")]
    blamed = lab.cli("blame", lab.project / "a")
    assert [line["text"] for line in blamed if line["id"]] == ["ours"]
    assert lab.cli("bisect", session, "--check", "! grep theirs a")["by"] == "git"
    lab.cli("undo", session)
    assert git(lab.project, "diff", "--stat") == ""


def test_a_line_keeps_its_author_through_git(lab):
    sh(lab, "git switch -qc other; sed -i s/^1$/theirs/ a; git commit -qam o; git switch -q main")
    session = recorded(lab, "sed -i s/^9/ours/ a")
    for steps in (
        ["git stash -q"],
        ["git stash pop -q"],
        ["git stash -q", "sed -i s/^5/five/ a; git commit -qam five", "git stash pop -q"],
        ["git commit -qam ours; git switch -q other"],
        ["echo end >> a; git commit -qam end", "git switch -q main", "git rebase -q other"],
    ):
        recorded(lab, *steps, on=session)
    blamed = {line["text"]: line["turn"] for line in lab.cli("blame", lab.project / "a")}
    assert [blamed[text] for text in ("ours", "five", "end", "theirs")] == [1, 4, 6, None]


@pytest.mark.parametrize(
    "steps",
    [
        ["git stash -q", "git stash pop -q"],
        ["git stash -q", "echo more > c", "git stash pop -q"],
        ["git switch -qc fix; git commit -qam fix", "git switch -q main", "git merge -q fix"],
    ],
)
def test_bisect_does_not_blame_a_step_that_brought_work_back(lab, steps):
    session = recorded(lab, "echo 1 >> src/b")
    recorded(lab, "echo bad > a", on=session)
    recorded(lab, *steps, on=session)
    found = lab.cli("bisect", session, "--check", "! grep bad a")
    assert (found["turn"], found["by"]) == (2, "agent")


def test_what_a_turn_pulled_is_not_its_own(lab):
    sh(lab, "git clone -q . ../upstream; cd ../upstream; echo theirs > lib; git add lib")
    git(lab.root / "upstream", "commit", "-qm", "theirs")
    session = recorded(lab, "git pull -q --ff-only ../upstream", "echo ours >> a")
    assert authors(lab, session) == [("a", "agent"), ("lib", "git")]
    assert lab.cli("blame", "lib")[0]["id"] is None
    lab.cli("undo", session)
    assert (git(lab.project, "status", "--porcelain"), lab.text("lib")) == ("", "theirs\n")


def test_of_a_switch_and_an_edit_only_the_edit_is_undone(lab):
    sh(lab, "git switch -qc other; touch o; git add o; git commit -qm o; git switch -q main")
    session = recorded(lab, "git switch -q other && echo ours >> a")
    assert lab.cli("undo", session, "--yes")["changed"] == ["a"]
    assert git(lab.project, "status", "--porcelain") == ""


def test_my_edit_stays_when_the_turn_that_popped_it_from_the_stash_is_undone(lab):
    lab.put("a", mine := LINES + "mine\n")
    session = recorded(lab, "git stash -q", "echo 1 >> src/b")
    recorded(lab, "git stash pop -q", "echo 2 >> src/b", on=session)
    assert lab.cli("blame", "a:13")[0]["id"] is None
    assert lab.cli("undo", session)["changed"] == ["src/b"]
    assert lab.text("a") == mine


def test_a_line_keeps_its_author_when_i_visit_a_git_branch_where_another_session_edits(lab):
    sh(lab, "git switch -qc feature")
    session = recorded(lab, "sed -i s/^1$/one/ a")
    sh(lab, "git commit -qam one; git switch -q main")
    recorded(lab, "sed -i s/^9$/nine/ a")
    sh(lab, "git commit -qam nine; git switch -q feature")
    assert lab.cli("blame", "a:2")[0]["id"] == session
