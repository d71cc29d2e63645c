"""`/turnback`, typed in the real CLI. PYTEST_CLAUDE names another one, such as the oldest."""

import asyncio
import os

from tests.support.lab import bash
from tests.support.recorded import recorded
from tests.support.with_plugin import open_claude
from turnback.engine.plugin.installing import install_plugin
from turnback.engine.recording.install_hooks import install_hooks

CLI = os.environ.get("PYTEST_CLAUDE")
TOLD = "the user rewound or replaced these files"


async def test_undo_its_question_and_the_status_line(lab):
    lab.put("a", "1\n")
    lab.commit()
    install_hooks(lab.folders)
    install_plugin(lab.folders)
    async with open_claude(lab, cli_path=CLI) as claude:
        await claude.type("Change it", bash("echo 2 > a"), "Done.")
        assert await claude.next_status() == "1 hunk unread · /turnback review"
        requests = len(lab.model.requests)

        lab.put("a", "mine\n")
        claude.answers = [None, "Overwrite"]
        assert "Nothing was changed." in await claude.type("/turnback undo")
        assert (lab.text("a"), "conflict in a" in claude.questions[0]) == ("mine\n", True)
        assert "Undid turn 1: restored a." in await claude.type("/turnback undo")
        assert lab.text("a") == "1\n"

        said = await claude.type("/turnback review")
        assert f"run `turnback {claude.session[:8]} --review`" in said
        assert len(lab.model.requests) == requests

        await claude.type("Go on", "Yes.")
        assert lab.sent.count(TOLD) == 1
        assert "restored a" not in lab.sent
    shown = await asyncio.to_thread(lab.history, claude.session, "prompt")
    assert shown == ["Change it", "Go on"]


def test_it_is_idle_in_turnbacks_own_runs(lab):
    session = recorded(lab, "echo 1 > a")
    install_plugin(lab.folders)
    lab.run("/turnback undo", "That is no command here.", on=session)
    assert lab.text("a") == "1\n"
    assert "/turnback undo" in lab.sent
