"""Seeded transcripts that aim at the proportions of real ones: 1.2% prose, 54% tool output."""

import json
import os
import random
import sys
import uuid
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

from benchmarks.sizes import sized

# name: sessions, and megabytes in all
CORPORA = sized(
    {"usual": (450, 430), "tenfold": (4500, 4300), "many": (10_000, 400), "huge": (1, 1000)},
    tiny={"usual": (12, 2), "huge": (1, 2)},
)
QUERIES = sized(("pricing", "refund tax", "cart"), tiny=("function",))
_COMMON = "the to a and of in is it for that this with test file fix add run error function now"


class Writer:
    def __init__(self, seed: int) -> None:
        self.dice = dice = random.Random(seed)
        rare = [
            "".join(dice.choices("etaoinshrdlucmfw", k=dice.randint(4, 10))) for _ in range(30_000)
        ]
        self.words = [
            *_COMMON.split(),
            *rare[:200],
            "pricing",
            "refund",
            "tax",
            "cart",
            *rare[200:],
        ]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        lines = (
            f'    {self.prose(3)}("{self.prose(2)}")  # {self.prose(3)}' for _ in range(20_000)
        )
        self.output = "\n".join(lines)
        self.clock = datetime(2025, 1, 1, tzinfo=UTC).timestamp()

    def prose(self, words: int) -> str:
        return " ".join(self.dice.choices(self.words, cum_weights=self.weights, k=words))

    def blob(self, mean: int) -> str:
        length = min(int(self.dice.lognormvariate(-0.72, 1.2) * mean), 300_000)
        start = self.dice.randrange(len(self.output) - length)
        return self.output[start : start + length]

    def name(self) -> str:
        return str(uuid.UUID(int=self.dice.getrandbits(128), version=4))

    def turn(self, session: str, cwd: str, tip: str | None, calls: int) -> tuple[str, str]:
        """A turn's lines, and its last record."""
        lines = []

        def add(kind: str, **fields: object) -> str:
            nonlocal tip
            self.clock += 2
            moment = datetime.fromtimestamp(self.clock, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
            head = {"parentUuid": tip, "isSidechain": False, "userType": "external", "cwd": cwd}
            head |= {"sessionId": session, "version": "2.1.100", "gitBranch": "main", "type": kind}
            tip = self.name()
            lines.append(
                json.dumps(
                    head | fields | {"uuid": tip, "timestamp": moment}, separators=(",", ":")
                )
            )
            return tip

        def reply(block: dict[str, object]) -> None:
            usage = {"input_tokens": 4, "cache_read_input_tokens": 30_000, "output_tokens": 200}
            message = {"id": f"msg_{self.name()}", "role": "assistant", "model": "claude"}
            add(
                "assistant",
                message=message | {"content": [block], "stop_reason": None, "usage": usage},
            )

        add("user", message={"role": "user", "content": self.prose(2 * calls + 6)})
        for _ in range(calls):
            call, path = f"toolu_{self.name()}", f"{cwd}/src/{self.prose(1)}.py"
            name, given = self.dice.choices(
                [
                    ("Bash", {"command": self.prose(6)}),
                    ("Read", {"file_path": path}),
                    (
                        "Edit",
                        {
                            "file_path": path,
                            "old_string": self.blob(300),
                            "new_string": self.blob(500),
                        },
                    ),
                ],
                [2, 2, 1],
            )[0]
            if self.dice.random() < 0.4:
                reply({"type": "thinking", "thinking": self.blob(500), "signature": "E" * 1200})
            reply({"type": "tool_use", "id": call, "name": name, "input": given})
            if self.dice.random() < 0.5:
                add("progress", data={"type": "hook_progress", "output": self.blob(1200)})
            output = self.blob(2200)
            patch = [{"oldStart": 1, "newStart": 1, "lines": ["-old", "+new", " same"]}]
            outcome = (
                {"originalFile": output, "structuredPatch": patch}
                if name == "Edit"
                else {"stdout": output}
            )
            result = {"type": "tool_result", "tool_use_id": call, "content": output}
            add("user", message={"role": "user", "content": [result]}, toolUseResult=outcome)
        reply({"type": "text", "text": self.prose(13 * calls + 10)})
        return "\n".join(lines) + "\n", tip or ""


def build(name: str, claude: Path) -> None:
    sessions, megabytes = CORPORA[name]
    writer = Writer(seed=1)
    shares = [
        writer.dice.lognormvariate(0, 0.3 if name == "many" else 1.3) for _ in range(sessions)
    ]
    per_share, owed = megabytes * 10**6 / sum(shares), 0.0
    last: tuple[str, str, str, str] | None = None
    for number, share in enumerate(shares):
        session, cwd, tip, text = (
            writer.name(),
            f"/work/project-{number % (sessions // 15 + 1)}",
            None,
            "",
        )
        if last and number % 10 == 0:  # a live fork of the session before, after its first turn
            cwd, tip, text = last[1], last[2], last[3].replace(last[0], session)
        path = claude / "projects" / cwd.replace("/", "-") / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        owed += share * per_share
        with path.open("w") as file:
            owed -= file.write(text)
            first = True
            while first or owed > 0:
                text, tip = writer.turn(
                    session, cwd, tip, writer.dice.randint(1, 7 if name == "many" else 21)
                )
                last = (session, cwd, tip, text) if first else last
                owed, first = owed - file.write(text), False
        os.utime(path, (writer.clock, writer.clock))


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]))
