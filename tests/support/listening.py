"""A stand-in for a `claude` with the plugin, for tests of the outbox that need no real one."""

import asyncio
import json
import os
import time

from tests.support.recorded import _session
from turnback.engine.delivery.posting import post
from turnback.engine.delivery.taking import take
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.listeners import start_pulse


class Plugin:
    def __init__(self, lab, session, pid):
        """`pid` is that of any process that lives."""
        self.lab, self.session, self.pid = lab, session, pid
        self._file = lab.folders.claude / "sessions" / f"{pid}.json"
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self.becomes("idle")
        self.beat()

    def becomes(self, status, session=None):
        self.session = session or self.session
        told = {"pid": self.pid, "sessionId": self.session, "cwd": str(self.lab.project)}
        told |= {"status": status, "statusUpdatedAt": time.time() * 1000}
        self._file.write_text(json.dumps(told))

    def beat(self):
        os.utime(start_pulse(self.lab.folders, self.pid), (time.time(), time.time()))

    def ends(self):
        self._file.unlink()

    def post(self, *texts):
        """What the person does, for this session."""
        catalog = Catalog()
        asyncio.run(catalog.refresh())
        for text in texts:
            post(self.lab.folders, catalog.find(self.session), text)

    def take(self):
        return take(self.lab.folders, self.pid)

    def submit(self, text):
        session = _session(self.lab, self.session)
        session.user(text, origin={"kind": "plugin", "name": "turnback", "asUser": True})
        session.reply("Done.")
        with session.path.open("ab") as file:
            file.write(session.data())


def listening(lab, session):
    return Plugin(lab, session, os.getpid())
