"""A comment as a thread: sent, answered and resolved, on lines and commits that change."""

import asyncio
import json
import os
import subprocess
import time

import pytest

from tests.support.interfering import open_in_claude
from tests.support.lab import git
from tests.support.recorded import INTERRUPTED, Stopped, _session, recorded
from turnback.engine.review.comment_places import Spot, pinned, spot_in
from turnback.engine.review.comment_prompts import reply_to
from turnback.engine.review.committing import carry_out_commits
from turnback.engine.review.handing_over import Parcel, expect, hand_over
from turnback.engine.review.review import read_review
from turnback.engine.review.rewriting import plan_reword
from turnback.engine.review.threads import commits_by_turn, read_threads
from turnback.engine.runs.model_and_mode import settings_as_last_seen
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.git.habits import SILENT
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Comment

BASE = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture
def project(lab):
    lab.set_git_identity()
    lab.put("a", BASE)
    lab.commit()
    os.chdir(lab.project)


@pytest.fixture
def session(lab, project):
    """It wrote lines 2 and 12, and the first has a comment."""
    name = recorded(lab, "sed -i '2s/.*/two/; 12s/.*/twelve/' a")
    lab.cli("comment", "a:2", "Spell it")
    return name


def sh(command):
    subprocess.run(command, shell=True, check=True)


def workspace(lab):
    return Workspace(lab.folders.data, str(lab.project))


def in_review(lab, act):
    async def run():
        catalog = Catalog()
        await catalog.refresh()
        return await act(await read_review(catalog, workspace(lab)))

    return asyncio.run(run())


def copied(lab, session, expected_for=None):
    """The prompt with all drafts, taken by a courier that delivers nothing."""

    class Courier:
        async def resume(self, parcel, settings):
            return parcel.prompt

    async def copy(review):
        drafts = [thread for thread in await read_threads(review) if thread.state == "draft"]
        parcel = Parcel(review.catalog.find(session), drafts)
        prompt = await hand_over(review, parcel, Courier())
        if expected_for:
            expect(review, parcel, expected_for)
        return prompt

    return in_review(lab, copy)


def threads(lab, *fields):
    return [tuple(c[field] for field in fields) for c in lab.cli("review")["comments"]]


@pytest.mark.parametrize(
    ("now", "spot"),
    [
        ("x,a,b,total = 1,d,e", (4, 4, False)),
        ("a,b,new,total = 1,new,d,e", (4, 4, False)),
        ("x,a,b,one,two,d,e", (4, 5, True)),
        ("p,q,r,s,total = 12,t,u", (5, 5, True)),
        ("a,b,d,e,total = 1", (5, 5, False)),
        ("a,b,other,d,e,f,total = 1,g", (3, 3, True)),
        ("a,b,d,e", (3, 3, True)),
        ("a,b", (2, 2, True)),
    ],
)
def test_a_comment_stays_on_its_line(now, spot):
    comment = Comment("f", 0, 0, "Why?", quoted=("total = 1",))
    comment = pinned(comment, ["a", "b", "total = 1", "d", "e"], 3, 3)
    assert spot_in(comment, now.split(",")) == Spot(*spot)


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        (["Looking.", "Both done."], "Both done."),
        (["Here:\n[ME] Done.\nTwice.\n\n[YOU] No."], "Done.\nTwice."),
        (["1. **[YOU]** No.\n2. **[ME]**: `x` is gone."], "`x` is gone."),
        (["### ME\nDone.\n### YOU\nNo."], "Done."),
        (["[YOU] No. [ME] As for [YOU], no."], "As for [YOU], no."),
        (["- [YOU] and [ME.2] — Done."], "Done."),
        (["[ME] Done.", "Tests pass."], "Done."),
        (["Renamed it (ME).\nLeft it (YOU)."], "Renamed it (ME)."),
        (["[YOU] Done."], ""),
    ],
)
def test_a_thread_gets_its_own_part_of_the_reply(said, reply):
    me, you = Comment("f", 1, 1, "", time=1), Comment("f", 2, 2, "", time=2)

    def named(text):
        return text.replace("ME", me.id).replace("YOU", you.id)

    assert reply_to(me, f"{me.tag} {you.tag}", [named(text) for text in said]) == named(reply)


def test_a_thread_is_answered_and_resolved_by_keeping_or_by_name(lab, session):
    lab.cli("comment", "a:12", "Why?")
    prompt = copied(lab, session)
    (first, _), (second, state) = threads(lab, "id", "state")
    assert state == "draft"
    pasted = f'<pasted_content id="1">\n{prompt}\n</pasted_content id="1">\nBe brief.'
    change, reply = r"sed -i '2s/.*/TWO\nTOO/' a", f"[{first}] Done.\n[{second}] It must."
    recorded(lab, change, on=session, prompt=pasted, reply=reply)
    assert threads(lab, "line", "end", "state", "reply", "changed") == [
        (2, 3, "answered", "Done.", True),
        (13, 13, "answered", "It must.", False),
    ]
    keeping = [f"--keep={hunk['id']}" for hunk in lab.cli("review")["files"][0]["hunks"]]
    assert [c["id"] for c in lab.cli("review", *keeping)["comments"]] == [second]
    assert lab.cli("comment", "--resolve", second)["state"] == "resolved"
    assert threads(lab, "id") == []

    sh("git mv a b; git commit -qam moved")
    for transcript in lab.folders.projects.glob("*/*.jsonl"):
        transcript.unlink()
    reopened = lab.cli("comment", "--reopen", second)
    assert (reopened["state"], reopened["reply"]) == ("answered", "It must.")
    assert (reopened["path"], reopened["line"]) == ("b", 13)
    assert "no comment nope" in lab.cli("comment", "--resolve", "nope", status=2)["error"]


def test_an_answer_goes_out_again_and_waits_for_its_own_reply(lab, session):
    recorded(lab, on=session, prompt=copied(lab, session), reply="No.")
    assert lab.cli("comment", "a:2", "Oops")["state"] == "draft"
    assert lab.cli("comment", "a:2", "")["reply"] == "No."
    lab.cli("comment", "--answer", threads(lab, "id")[0][0], "I insist")
    prompt = copied(lab, session)
    assert prompt.endswith("I wrote earlier: Spell it\nThe reply was: No.\nNow: I insist")
    assert threads(lab, "state", "reply") == [("draft", None)]
    recorded(lab, "sed -i 2d a", on=session, prompt=prompt, reply="Gone.")
    assert threads(lab, "state", "reply", "changed") == [("answered", "Gone.", True)]


def test_a_prompt_counts_in_mid_turn_in_any_session_and_without_its_tags(lab, session):
    copied(lab, session)
    other = _session(lab, None)
    other.user("Something else")
    other.reply("On it.")
    other.result(other.call("Bash", command="true"))
    other.add("attachment", attachment={"type": "queued_command", "prompt": "a:2 Spell it, now"})
    other.path.write_bytes(other.data())
    assert threads(lab, "state", "reply") == [("sent", None)]
    open_in_claude(lab, other.id, lab.project, "busy")
    assert "still working" in lab.cli("comment", "a:2", "And?", status=3)["error"]
    open_in_claude(lab, other.id, lab.project, "idle")
    other.reply("Spelled.")
    other.path.write_bytes(other.data())
    assert threads(lab, "state", "reply") == [("answered", "Spelled.")]


def test_a_stopped_turn_is_answered_by_the_one_that_goes_on(lab, session):
    recorded(lab, Stopped("true", INTERRUPTED), on=session, prompt=copied(lab, session))
    ((name,),) = threads(lab, "id")
    recorded(lab, on=session, prompt="Continue", reply=f"[{name}] Done now.")
    assert threads(lab, "state", "reply") == [("answered", "Done now.")]


def test_a_thread_that_reaches_no_transcript_is_a_draft_again(lab, session, monkeypatch):
    copied(lab, session, expected_for=30)
    assert threads(lab, "state") == [("sent",)]
    later = time.time() + 31
    monkeypatch.setattr(time, "time", lambda: later)
    assert threads(lab, "state") == [("draft",)]


def test_a_comment_is_a_draft_still_if_the_model_could_not_be_reached(lab, project):
    name = lab.run("Look")
    lab.cli("comment", "a:2", "Spell it")
    lab.model.scripts["Spell it"] = [{"error": 400}]
    assert lab.cli("comment", "--send", "--to", name, status=1)["sent"][0]["status"] == "error"
    assert threads(lab, "state") == [("draft",)]


def test_a_comment_for_two_sessions_is_still_to_send_to_the_one_that_lacks_it(lab, session):
    second = recorded(lab, "sed -i 13s/.*/thirteen/ a")
    lab.cli("comment", "a:2", "")
    lab.cli("comment", "a:12-13", "Agree on these")
    recorded(lab, on=session, prompt=copied(lab, session))
    assert [thread.unsent_to for thread in in_review(lab, read_threads)] == [(second,)]


def test_a_thread_knows_its_commit_after_a_rebase_a_rewording_and_its_reversal(lab, project):
    name = recorded(lab, "git switch -qc work; sed -i 2s/.*/two/ a; git commit -qam two")
    sh("sed -i 12s/.*/twelve/ a; git commit -qam twelve; sed -i 18s/.*/mine/ a")
    lab.cli("comment", "a:2", "Spell it")
    lab.cli("comment", "a:18", "Uncommitted")
    recorded(lab, "echo > test_a", on=name, prompt=copied(lab, name))
    before = git(lab.project, "rev-parse", "HEAD~")
    assert in_review(lab, commits_by_turn) == {(name, 2): [before]}
    sh("git switch -qc below $(git rev-parse HEAD~2) -m; git commit -q --allow-empty -m below -o")
    sh("git rebase -q --autostash below work")
    assert git(lab.project, "rev-parse", "HEAD~") != before

    def is_found():
        now = git(lab.project, "rev-parse", "HEAD~")
        return in_review(lab, commits_by_turn) == {(name, 2): [now]}

    async def reword(review):
        plan = plan_reword(review, "HEAD~", "Another subject").plan
        await carry_out_commits(review.workspace, plan, SILENT)

    assert is_found()
    in_review(lab, reword)
    assert is_found()
    lab.cli("redo")
    assert git(lab.project, "log", "-1", "--format=%s", "HEAD~") == "two"
    assert is_found()


def test_a_comment_of_the_last_release_opens_as_a_draft(lab, project):
    name = recorded(lab, "sed -i '2s/.*/two/; 1i top' a")
    old = {"path": "a", "line": 2, "end": 2, "text": "Why?", "quoted": ["two"], "removed": []}
    old |= {"around": ["line 1", "line 3"], "to": [name], "time": 1.5, "outdated": False}
    file = workspace(lab).folder / "review.json"
    file.write_text(json.dumps({"seen": [], "comments": [old], "kept_until": 0, "version": 1}))
    assert threads(lab, "line", "text", "state") == [(3, "Why?", "draft")]
    recorded(lab, "sed -i s/two/2/ a", on=name, prompt=copied(lab, name))
    assert threads(lab, "line", "state", "changed") == [(3, "answered", True)]
    assert json.loads(file.read_text())["version"] == 2


def test_a_session_gets_its_comments_in_the_mode_that_the_hooks_saw(lab, project):
    lab.cli("hooks", "install")
    name = lab.sdk("Look", permission_mode="acceptEdits", setting_sources=["user"])
    lab.cli("comment", "a:2", "Spell it")
    lab.model.scripts["Spell it"] = [lab.write("spelled", "yes")]
    lab.cli("comment", "--send", "--to", name)
    assert lab.text("spelled") == "yes"


@pytest.mark.parametrize(("seen", "sent"), [("bypassPermissions", "acceptEdits"), ("plan", "plan")])
def test_comments_are_sent_in_no_wider_mode_than_accept_edits(lab, project, seen, sent):
    name = recorded(lab, mode=seen)

    async def settings(review):
        return await settings_as_last_seen(review.catalog, review.catalog.find(name))

    assert in_review(lab, settings).permission_mode == sent
