"""A commit's message: the default, and the one that a session drafts when it is asked."""

import json

import pytest

from tests.support.interfering import open_in_claude
from tests.support.lab import bash, git, tree
from tests.support.recorded import recorded
from turnback.engine.review.subjects import subject_of_files, subject_of_request, subject_of_title
from turnback.storage.snapshots.state import Change, State
from turnback.storage.transcripts.tail import saved_cost

ASKED = "Write the git commit message"
KEY = f"ghp_{'Zq7xK3mW9' * 4}"
FILE = State("file")


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Cache version tests", "Cache version tests"),
        ("fix: round the total", "fix: round the total"),
        ("fix the discount. It is applied twice", "Fix the discount"),
        ("Use a store, e.g. Redis", "Use a store, e.g. Redis"),
        ("Can you pull the hints into their own module?", "Pull the hints into their own module"),
        ("Hey Claude, could you please add a cache? Thanks", "Add a cache"),
        ("Can you explain the cache?", ""),
        ("Remove the cache?", ""),
        ("why is the total wrong", ""),
        ("为什么总数不对？", ""),
        ("Add " + "very " * 14 + "much", ""),
        ("Add the following:", ""),
        ("Add a cache and…", ""),
        ("please fix these", ""),
        ("ok", ""),
        ("Yes, go ahead", ""),
        ("/init", ""),
        ("", ""),
    ],
)
def test_a_title_is_the_subject_only_if_it_reads_as_one(title, subject):
    assert subject_of_title(title) == subject


@pytest.mark.parametrize("prompt", ["ja bitte", "the second one", "fix it", "option 2"])
def test_a_later_prompt_must_ask_for_a_change(prompt):
    assert subject_of_request(prompt) == ""


@pytest.mark.parametrize(
    ("paths", "subject"),
    [
        (["src/a.py", "b.py"], "Update b.py and src/a.py"),
        ([f"{'deep/' * 9}a.py", f"{'deep/' * 9}b.py"], "Update a.py and b.py"),
        ([f"src/{name}" for name in "abcd"], "Update 4 files in src"),
        (list("abcd"), "Update a, b and 2 more files"),
        (["x" * 80], "Update 1 file"),
        (["two\nlines"], "Update 1 file"),
    ],
)
def test_files_are_named_as_far_as_they_fit(paths, subject):
    assert subject_of_files([Change(path, FILE, FILE) for path in paths]) == subject


@pytest.fixture
def project(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", "0\n")
    lab.commit()
    git(lab.project, "commit", "--allow-empty", "-m", "shop: open the doors")


def subjects(lab, *flags):
    return [one["subject"] for one in lab.cli("commit", "--dry-run", *flags)["commits"]]


def question_in(request):
    return json.dumps([one for one in request["messages"] if one["role"] == "user"][-1])


def test_the_default_is_the_title_and_else_the_files_and_calls_no_model(lab, project):
    session = recorded(lab, "true", prompt="Why is the total wrong?")
    recorded(lab, "echo 1 > b", on=session, prompt="ok")
    recorded(lab, "echo 1 > a", on=session, prompt="Now round the total")
    assert subjects(lab, "--split", "session") == ["Update a and b"]
    assert subjects(lab, "--split", "turn") == ["Add b", "Round the total"]
    lab.cli("rename", session, "Correct totals")
    assert subjects(lab, "--split", "turn") == ["Correct totals", "Round the total"]
    assert lab.cli("commit", "--session", session)["commits"][0]["subject"] == "Correct totals"
    assert lab.model.requests == []


def test_the_session_drafts_the_message_and_is_left_as_it_was(lab, project):
    session = lab.run("Count, with DB_PASSWORD=plum7orchard9", bash("echo counted >> a"))
    lab.run("Thanks", on=session)
    spent = saved_cost(str(lab.file(session)))
    lab.put("mine", "not for the model\n")
    lab.plain("hooks", "install")
    open_in_claude(lab, session, lab.project, status="idle")
    lab.model.scripts[ASKED] = [f"```\nshop: count\n\nWith plum7orchard9 and {KEY}.\n```"]
    before, requests = tree(lab.folders.projects), len(lab.model.requests)

    done = lab.cli("commit", "--session", session, "--ask")

    message = git(lab.project, "log", "-1", "--format=%B")
    assert message == "shop: count\n\nWith [masked] and [masked]."
    (request,) = lab.model.requests[requests:]
    question = question_in(request)
    assert not request.get("tools")
    assert "Count, with" in lab.sent and "not for the model" not in lab.sent
    assert "+counted" in question and "shop: open the doors" in question
    assert done["cost_usd"] == pytest.approx(spent / 3)  # the session had three such replies
    assert tree(lab.folders.projects) == before
    assert len(lab.history(session, "prompt")) == 2


def test_an_archived_session_is_asked_through_a_scratch_copy(lab, project):
    session = recorded(lab, f"echo '# {KEY}' >> a", prompt="Leave a note")
    lab.cli("archive", session)
    lab.file(session).unlink()
    lab.model.scripts[ASKED] = ["shop: note"]
    assert subjects(lab, "--session", session, "--ask") == ["shop: note"]
    assert "Leave a note" in lab.sent
    assert "+# [masked]" in question_in(lab.model.requests[-1])
    assert not list(lab.folders.projects.glob("*/*.jsonl"))


def test_with_no_session_to_ask_nothing_is_committed(lab, project):
    lab.put("a", "mine\n")
    hunk = lab.cli("review")["files"][0]["hunks"][0]["id"]
    assert "No session wrote" in lab.cli("commit", "--hunk", hunk, "--ask", status=3)["error"]
    assert git(lab.project, "status", "-s") == "M a"
