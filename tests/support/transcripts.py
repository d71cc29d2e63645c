"""Builds transcripts in the shapes that Claude Code writes."""

import copy
import json
import random
import re
import uuid
from datetime import UTC, datetime

START = datetime(2025, 3, 1, 9, tzinfo=UTC).timestamp()


class World:
    """Hands out ids and times in a fixed order."""

    def __init__(self, claude, cwd, seed=0):
        self.claude, self.cwd = claude, str(cwd)
        self.random = random.Random(seed)
        self.clock = START

    def uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def now(self):
        self.clock += 1
        return datetime.fromtimestamp(self.clock, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")

    def session(self, cwd=None):
        return Session(self, str(cwd or self.cwd))


class Session:
    def __init__(self, world, cwd):
        self.world, self.cwd, self.id = world, cwd, world.uuid()
        self.records, self.tip = [], None
        self.path = (
            world.claude / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", cwd) / f"{self.id}.jsonl"
        )

    def add(self, kind, **fields):
        """A record that hangs off the tip, and becomes it."""
        record = {
            "parentUuid": self.tip,
            "isSidechain": False,
            "type": kind,
            "uuid": self.world.uuid(),
            "timestamp": self.world.now(),
            "cwd": self.cwd,
            "sessionId": self.id,
        } | fields
        self.records.append(record)
        self.tip = record["uuid"]
        return record

    def note(self, kind, **fields):
        self.records.append({"type": kind, **fields})
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks, usage=(10, 5), message_id=None, **fields):
        content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        message = {
            "id": message_id or f"msg_{self.world.uuid()}",
            "role": "assistant",
            "model": "claude",
            "content": content,
            "usage": {"input_tokens": usage[0], "output_tokens": usage[1]},
        }
        return self.add("assistant", message=message, **fields)

    def call(self, name, **given):
        block = {
            "type": "tool_use",
            "id": f"toolu_{self.world.uuid()}",
            "name": name,
            "input": given,
        }
        return self.reply(block)

    def result(self, call, text="ok", error=False, **fields):
        block = {
            "type": "tool_result",
            "tool_use_id": call["message"]["content"][0]["id"],
            "content": text,
            "is_error": error,
        }
        return self.user([block], parentUuid=call["uuid"], **fields)

    def tool(self, name, output="ok", **given):
        return self.result(self.call(name, **given), output)

    def turn(self, prompt, reply="Done."):
        self.user(prompt)
        self.reply(reply)
        return self

    def compact(self, summary="Earlier work.", **fields):
        self.add(
            "system",
            **{"subtype": "compact_boundary", "parentUuid": None, "logicalParentUuid": self.tip}
            | fields,
        )
        self.user(summary, isCompactSummary=True)
        return self

    def checkpoint(self, prompt, backups):
        """`backups` maps a path to its content before the turn, or None if it did not exist."""
        names = {}
        for path, content in backups.items():
            name = None if content is None else f"{self.world.uuid()[:8]}@v1"
            names[path] = {"backupFileName": name}
            if name:
                file = self.world.claude / "file-history" / self.id / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(content)
        return self.note(
            "file-history-snapshot",
            snapshot={"messageId": prompt["uuid"], "trackedFileBackups": names},
        )

    def chain(self, tip=None):
        by_uuid = {record.get("uuid"): record for record in self.records}
        chain, link = [], tip or self.tip
        while link:
            chain.append(by_uuid[link])
            link = chain[-1]["parentUuid"]
        return chain[::-1]

    def live_fork(self, tip=None, *, marked=True):
        """Same uuids, from the last compaction on. Older CLIs leave no mark of the copy."""
        fork = self.world.session(self.cwd)
        if marked:
            fork.note("queue-operation", operation="dequeue", timestamp=self.world.now())
        fork.records += [copy.deepcopy(r) | {"sessionId": fork.id} for r in self.chain(tip)]
        fork.tip = fork.records[-1]["uuid"]
        return fork

    def offline_fork(self, tip=None):
        """New uuids for a prefix of the file, abandoned paths included."""
        fork, tip = self.world.session(self.cwd), tip or self.tip
        chained = [record for record in self.records if "parentUuid" in record]
        chained = chained[: [record["uuid"] for record in chained].index(tip) + 1]
        new = {record["uuid"]: self.world.uuid() for record in chained}
        for record in chained:
            links = {
                name: new.get(record[name])
                for name in ("uuid", "parentUuid", "logicalParentUuid")
                if name in record
            }
            origin = {"sessionId": self.id, "messageUuid": record["uuid"]}
            fork.records.append(
                copy.deepcopy(record) | links | {"sessionId": fork.id, "forkedFrom": origin}
            )
        fork.tip = new[tip]
        return fork.note(
            "custom-title",
            customTitle="Old (fork)",
            uuid=self.world.uuid(),
            timestamp=self.world.now(),
        )

    def data(self):
        return "".join(json.dumps(r, separators=(",", ":")) + "\n" for r in self.records).encode()

    def save(self, data=None):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.data() if data is None else data)
        return self
