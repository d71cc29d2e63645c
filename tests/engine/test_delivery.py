"""The outbox: who may take a prompt, in which order, and when it comes back as a draft."""

import os
import time

import pytest

from tests.support.interfering import has_to_wait, just_before, open_in_claude
from tests.support.listening import Plugin, listening
from tests.support.recorded import recorded
from turnback.engine.delivery import taking
from turnback.engine.delivery.posting import take_back
from turnback.engine.delivery.progress import current_letters
from turnback.storage.claude.letters import bells_folder
from turnback.storage.errors import Refusal


@pytest.fixture
def session(lab):
    lab.put("a", "one\n")
    lab.commit()
    return recorded(lab, "echo two >> a")


@pytest.fixture
def plugin(lab, session):
    return listening(lab, session)


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the clock on, while these plugins go on beating."""

    def by(seconds, *alive):
        then = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: then)
        for plugin in alive:
            plugin.beat()

    return by


def states(lab):
    return [(letter.text, letter.state) for letter in current_letters(lab.folders)]


def threads(lab):
    return [(c["state"], c["waiting"]) for c in lab.cli("review")["comments"]]


def test_prompts_are_taken_when_idle_in_order_and_each_after_the_last_arrived(lab, plugin):
    plugin.becomes("busy")
    plugin.post("first", "second")
    assert plugin.take() is None
    plugin.becomes("waiting")
    assert plugin.take() is None
    plugin.becomes("idle")
    assert [plugin.take(), plugin.take()] == ["first", None]
    plugin.submit("first")
    assert [plugin.take(), plugin.take()] == ["second", None]
    assert states(lab) == [("first", "arrived"), ("second", "taken")]
    assert not list(bells_folder(lab.folders.data).iterdir())


def test_of_two_processes_on_one_session_one_gets_all(lab, session, plugin):
    plugin.post("first")
    other = Plugin(lab, session, os.getppid())
    plugin.post("second")
    assert [other.take(), plugin.take(), other.take()] == [None, "first", None]
    plugin.submit("first")
    assert [other.take(), plugin.take()] == [None, "second"]


def test_a_prompt_cannot_be_taken_back_while_it_is_being_taken(lab, session, plugin):
    plugin.post("first")

    def withdraw():
        assert has_to_wait(lambda: take_back(lab.folders, session, "waiting"))

    with just_before(taking, "_next_to_take", withdraw):
        assert plugin.take() == "first"
    assert take_back(lab.folders, session, "waiting", "returned") == []


@pytest.mark.parametrize(("closed_for", "taken"), [(100, "first"), (130, None), (86400, None)])
def test_a_prompt_outlasts_a_restart_but_no_long_absence(
    lab, session, plugin, pass_time, closed_for, taken
):
    plugin.post("first")
    plugin.ends()
    pass_time(closed_for)
    assert Plugin(lab, session, os.getppid()).take() == taken
    assert take_back(lab.folders, session, "returned") == ([] if taken else ["first"])


def test_a_prompt_waits_an_hour_for_a_busy_session_and_then_stays_a_draft(lab, plugin, pass_time):
    plugin.becomes("busy")
    plugin.post("first")
    pass_time(3500, plugin)
    plugin.post("second")
    assert states(lab) == [("first", "waiting"), ("second", "waiting")]
    pass_time(200, plugin)
    plugin.becomes("idle")
    assert plugin.take() is None
    pass_time(30 * 86400)
    assert states(lab) == [("first", "returned"), ("second", "returned")]


def test_a_taken_prompt_comes_back_only_when_it_can_no_longer_be_submitted(lab, plugin, pass_time):
    plugin.post("first")
    plugin.take()
    plugin.becomes("busy")
    pass_time(4000, plugin)
    assert states(lab) == [("first", "taken")]
    plugin.becomes("idle")
    pass_time(40, plugin)
    assert states(lab) == [("first", "returned")]


@pytest.mark.parametrize("was_written", [True, False])
def test_after_a_kill_the_transcript_decides(lab, plugin, pass_time, was_written):
    plugin.post("again", "again")
    plugin.submit(plugin.take())
    pass_time(1)
    text = plugin.take()
    if was_written:
        plugin.submit(text)
    plugin.ends()
    pass_time(40)
    assert states(lab) == [("again", "arrived" if was_written else "returned")]


def test_a_prompt_follows_a_clear(lab, plugin):
    plugin.post("first")
    plugin.becomes("idle", session=recorded(lab, prompt="<command-name>/clear</command-name>"))
    assert plugin.take() == "first"


def test_a_prompt_does_not_follow_a_resume_of_another_session(lab, plugin):
    other = recorded(lab)
    plugin.post("first")
    plugin.becomes("idle", session=other)
    assert (plugin.take(), states(lab)) == (None, [("first", "returned")])


@pytest.mark.parametrize("text", ["/clear", "  /etc/hosts is wrong"])
def test_a_prompt_that_claude_would_take_for_a_command_is_refused(lab, plugin, text):
    with pytest.raises(Refusal, match="begins with /"):
        plugin.post(text)
    assert states(lab) == []


def test_a_comment_waits_until_the_transcript_has_it_and_is_sent_once(lab, session, plugin):
    lab.cli("comment", "a:2", "Why?")
    sent = lab.cli("comment", "--send")["sent"]
    assert sent == [{"id": session, "comments": 1, "status": "delivered"}]
    prompt = plugin.take()
    assert threads(lab) == [("sent", True)]
    assert "no comment to send" in lab.cli("comment", "--send", status=3)["error"]
    plugin.submit(prompt)
    assert threads(lab) == [("answered", False)]
    assert lab.model.requests == []


def test_a_comment_that_lapses_is_a_draft_again(lab, plugin, pass_time):
    lab.cli("comment", "a:2", "Why?")
    lab.cli("comment", "--send")
    pass_time(130)
    assert threads(lab) == [("draft", False)]
    plugin.beat()
    assert plugin.take() is None
    lab.cli("comment", "--send")
    assert plugin.take().endswith("Why?")


def test_only_a_pulse_of_that_very_process_counts(lab, session, pass_time):
    lab.cli("comment", "a:2", "Why?")
    Plugin(lab, recorded(lab), os.getppid())
    open_in_claude(lab, session, lab.project, "idle")
    assert lab.cli("comment", "--send", status=1)["sent"][0]["status"] == "open_elsewhere"
    plugin = listening(lab, session)
    pass_time(20)
    assert lab.cli("comment", "--send", status=1)["sent"][0]["status"] == "open_elsewhere"
    plugin.beat()
    plugin.becomes("busy")  # as while /turnback has its terminal
    pass_time(600)
    assert lab.cli("comment", "--send")["sent"][0]["status"] == "delivered"


def test_an_agents_shell_delivers_nothing_and_says_so(lab, plugin, monkeypatch):
    lab.cli("comment", "a:2", "Why?")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", recorded(lab))
    assert lab.cli("comment", "--send", status=1)["sent"][0]["status"] == "open_elsewhere"
    assert "from an agent's shell, so it delivers nothing" in lab.stderr
    with pytest.raises(Refusal, match="agent's shell"):
        plugin.post("first")
    assert (plugin.take(), threads(lab)) == (None, [("draft", False)])


def test_deleting_a_session_deletes_what_waited_for_it(lab, session, plugin):
    plugin.post("a secret")
    plugin.ends()
    lab.cli("delete", session, "--yes")
    assert states(lab) == []


@pytest.mark.parametrize("text", ["Rename the zebra", "<bash-input>zebra</bash-input>"])
def test_a_delivered_prompt_is_the_persons_own_text(lab, session, plugin, text):
    plugin.submit(text)
    turn = lab.cli("show", session)["history"][-1]
    assert (turn["number"], turn["prompt"], turn["sender"]) == (2, text, "person")
