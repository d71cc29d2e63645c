"""A scripted stand-in for the Messages API, on loopback, so the real CLI runs with no key.

Only the model is scripted. The CLI, its tools, its transcripts and its checkpoints are real.

A script maps a prompt to steps, and a step is one reply: a text, a `tool(...)` call, a
`{"thinking": ...}` block, or a list of those. `{"error": 400}` answers with that status. A
function is called when its step is due, and returns the step.
"""

import json
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]
_USAGE = {"input_tokens": 1200, "output_tokens": 80}
_DONE = "Done."


def tool(name: str, **given: object) -> Json:
    return {"name": name, "input": given}


class ScriptedModel(ThreadingHTTPServer):
    """A server on loopback that answers Claude's CLI from `scripts`, in place of the API."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts: dict[str, list[Any]] = {}
        self.seconds_per_word = 0.0
        self.requests: list[Json] = []  # all that the model was sent
        self._closing = False
        self._listener = threading.Thread(target=self._listen, daemon=True)

    def environment(self, home: Path, path: str) -> dict[str, str]:
        """Returns a whole environment that points the CLI at this model and a scratch home.

        It must replace os.environ, which the SDK passes on.
        """
        return {
            "PATH": path,
            "HOME": str(home),
            "TMPDIR": str(home),
            "LANG": "C.UTF-8",
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "TURNBACK_HOME": str(home / ".turnback"),
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "ANTHROPIC_API_KEY": "not-a-real-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def next_step(self, request: Json) -> Any:
        return step_for(request, self.scripts, lambda _: [])

    def __enter__(self) -> Self:
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        socket.create_connection(self.socket.getsockname()).close()  # wakes the listener
        self._listener.join()
        self.server_close()

    def _listen(self) -> None:
        """Serves requests until the server closes.

        `serve_forever` would poll, and be slow to stop.
        """
        while not self._closing:
            self.handle_request()


def step_for(
    request: Json, scripts: dict[str, list[Any]], improvise: Callable[[str], list[Any]]
) -> Any:
    """Returns the script's next step for a request, going by the replies since its newest prompt.

    The script is the one whose key is the longest found in the prompt, or else what `improvise`
    makes.
    """
    replies = 0
    for message in reversed(request["messages"]):
        replies += message["role"] == "assistant"
        if message["role"] == "user" and (prompt := _prompt_in(message)):
            known = max((key for key in scripts if key in prompt), key=len, default=None)
            steps = improvise(prompt) if known is None else scripts[known]
            step = steps[replies] if replies < len(steps) else _DONE
            return step() if callable(step) else step
    return _DONE


def _prompt_in(message: Json) -> str:
    """Returns what the person typed in a message, or "" for tool results and reminders."""
    content = message["content"]
    texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
    typed = [text for text in texts if text and not text.startswith("<system-reminder>")]
    return typed[-1] if typed else ""


def _reply(step: Any, model: str) -> Json:
    """Turns one step of a script into a whole message, as the API would return it."""

    def block(part: Any) -> Json:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        if "thinking" in part:
            return {"type": "thinking", "signature": "scripted", **part}
        return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", **part}

    blocks = [block(part) for part in (step if isinstance(step, list) else [step])]
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn",
        "stop_sequence": None,
        "usage": _USAGE,
    }


def _events(reply: Json) -> Iterator[Json]:
    """Yields a reply as the API's streaming events, with its text a word at a time."""
    yield {"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        start, deltas = block, []
        if block["type"] == "text":
            start = {**block, "text": ""}
            deltas = [
                {"type": "text_delta", "text": w} for w in re.findall(r"\s*\S+|\s+", block["text"])
            ]
        elif block["type"] == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": _USAGE}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with suppress(ConnectionError):  # an interrupted CLI hangs up
            self._serve(request)

    def _serve(self, request: Json) -> None:
        """Answers one API request with the script's next step: an error, a message or a stream."""
        if "count_tokens" in self.path:
            return self._answer(200, {"input_tokens": _USAGE["input_tokens"]})
        if "/v1/messages" not in self.path:
            return self._answer(404, {})
        self.server.requests.append(request)
        step = self.server.next_step(request)
        if isinstance(step, dict) and "error" in step:
            error = {"type": "api_error", "message": "scripted failure"}
            return self._answer(step["error"], {"type": "error", "error": error})
        reply = _reply(step, request["model"])
        if not request.get("stream"):
            return self._answer(200, reply)
        self._begin(200, "text/event-stream")
        for event in _events(reply):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            if self.server.seconds_per_word:
                time.sleep(self.server.seconds_per_word)
        return None

    def _answer(self, status: int, body: Json) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Prints nothing, since the terminal belongs to the app."""
