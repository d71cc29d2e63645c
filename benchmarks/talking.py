"""A follow-up's first token: on the app's screen, and from a bare connected SDK client.

With a model that answers at once, nothing hides the app's own share. Snapshots are left out:
the project is empty, and the time that the recorder takes is subtracted.
"""

import asyncio
import fcntl
import os
import socket
import statistics
import struct
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import measuring
from benchmarks.sizes import rounds
from turnback.engine.demo.model import ScriptedModel

ROUNDS = rounds(15)
_WORD = "zebra"
_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP


async def _measure(project: Path, model: ScriptedModel, delay: float) -> tuple[float, float]:
    from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, StreamEvent
    from textual import events

    from turnback.engine.recording.first_run import note_welcomed
    from turnback.engine.recording.recorder import Recorder
    from turnback.engine.sessions.catalog import Catalog
    from turnback.tui.app import Turnback

    recording, record = [], Recorder.record

    def timed_record(recorder: Recorder, event: dict) -> str | None:
        began = time.perf_counter()
        failure = record(recorder, event)
        if event["hook_event_name"] == "UserPromptSubmit":
            recording.append(time.perf_counter() - began)
        return failure

    Recorder.record = timed_record
    catalog = Catalog()
    note_welcomed(catalog.folders)
    app, painted = Turnback(catalog), asyncio.Queue()
    display, wanted = app._display, ""

    def watch_frames(screen: object, update: object) -> None:
        display(screen, update)
        if wanted and update is not None and wanted in update.render_segments(app.console):
            painted.put_nowait(time.perf_counter())

    app._display = watch_frames

    async def in_app(number: int) -> float:
        nonlocal wanted
        for letter in f"go {number}.":
            app.post_message(events.Key(letter, letter))
        await asyncio.sleep(0.5)
        wanted, began = f"{_WORD}{number}", time.perf_counter()
        app.post_message(events.Key("enter", None))
        took = await asyncio.wait_for(painted.get(), 60) - began - recording[-1]
        wanted = ""
        await asyncio.sleep(1)
        while not painted.empty():
            painted.get_nowait()
        return took

    async def bare(client: ClaudeSDKClient, number: int) -> float:
        began, times = time.perf_counter(), []
        await client.query(f"go {number}.")
        async for message in client.receive_response():
            if isinstance(message, StreamEvent) and message.event.get("delta", {}).get("text"):
                times.append(time.perf_counter() - began)
        await asyncio.sleep(0.5)
        return times[0]

    options = ClaudeAgentOptions(
        cwd=project,
        system_prompt={"type": "preset", "preset": "claude_code"},
        include_partial_messages=True,
        env={"CLAUDE_CONFIG_DIR": str(project.with_name("bare"))},  # out of the app's sight
    )

    def reply(number: int) -> str:
        time.sleep(delay)
        return f"{_WORD}{number} and more"

    model.scripts = {f"go {n}.": [partial(reply, n)] for n in range(ROUNDS + 2)}
    async with ClaudeSDKClient(options) as client, app.run_test(size=(160, 50)) as pilot:
        await pilot.pause(1)
        await pilot.press("n")
        await pilot.pause(1)
        taken = [(await in_app(n), await bare(client, n)) for n in range(ROUNDS + 2)][2:]
    ours, theirs = map(statistics.median, zip(*taken, strict=True))
    return ours, theirs


def report() -> None:
    rows = []
    for name, delay in (("answers at once", 0.0), ("takes 200 ms", 0.2)):
        with tempfile.TemporaryDirectory() as home:
            ours, theirs = measuring.inside("benchmarks.talking", Path(home), str(delay))
        goal = 1.5 * theirs + measuring.FRAME
        on_screen = measuring.show(ours) + measuring.verdict(ours, goal)
        rows.append([name, on_screen, measuring.show(theirs), measuring.show(goal)])
    head = ["a follow-up, if the model", "first token on screen", "bare SDK client"]
    measuring.table([*head, "goal: 1.5 times that, and a frame"], rows)


def _main() -> None:
    home = Path.cwd()
    with socket.socket() as any_socket:  # a new network namespace has its loopback down
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    (project := home / "project").mkdir()
    os.chdir(project)
    with ScriptedModel() as model:
        environment = model.environment(home, os.environ["PATH"])
        os.environ.clear()
        os.environ.update(environment)
        figures = asyncio.run(_measure(project, model, float(sys.argv[1])))
    print(*figures)


if __name__ == "__main__":
    _main()
