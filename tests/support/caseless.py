"""A disk like a Mac's: it keeps each name's spelling, and finds it in any case or Unicode form.

`mounted` runs this file under the system's Python, which has the FUSE binding (python3-fusepy).
"""

import os
import subprocess
import sys
import unicodedata
from contextlib import contextmanager


@contextmanager
def mounted(folder, backing):
    """Make `folder` such a disk, or skip the test."""
    import pytest

    backing.mkdir()
    command = ["/usr/bin/python3", "-I", __file__, str(backing), str(folder)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as server:
        if (said := server.stdout.readline()) != "ready\n":
            why = " ".join((said + server.stdout.read()).split())[-200:]
            pytest.skip(f"a disk that ignores case needs FUSE and python3-fusepy: {why}")
        try:
            yield
        finally:
            subprocess.run(["fusermount", "-uz", folder], check=False)
            server.kill()


def _key(name):
    return unicodedata.normalize("NFC", name.lower())


class _Disk:
    def __init__(self, backing):
        self.backing = backing

    def stored(self, path):
        if os.path.lexists(self.backing + path):
            return self.backing + path
        folder, name = os.path.split(path)
        folder = self.stored(folder)
        matches = [other for other in os.listdir(folder) if _key(other) == _key(name)]
        return os.path.join(folder, matches[0] if matches else name)

    def init(self, _):
        print("ready", flush=True)

    def getattr(self, path, handle=None):
        status = os.lstat(self.stored(path)) if path else os.fstat(handle)
        fields = {f"st_{n}": getattr(status, f"st_{n}") for n in ("mode", "nlink", "size", "ino")}
        times = {f"st_{n}time": getattr(status, f"st_{n}time_ns") for n in "amc"}
        return {**fields, **times, "st_uid": status.st_uid, "st_gid": status.st_gid}

    def rename(self, old, new):
        """The result has the spelling that was asked for, also where it replaces a file."""
        source, replaced = self.stored(old), self.stored(new)
        os.rename(source, replaced)
        os.rename(replaced, os.path.join(os.path.dirname(replaced), os.path.basename(new)))

    def operations(self):
        def on_path(call):
            return lambda path, *rest: call(self.stored(path), *rest)

        plain = ("chmod", "chown", "mkdir", "rmdir", "unlink", "readlink", "open")
        return {name: on_path(getattr(os, name)) for name in plain} | {
            "init": self.init,
            "getattr": self.getattr,
            "rename": self.rename,
            "readdir": on_path(lambda path, _: [".", "..", *os.listdir(path)]),
            "create": on_path(lambda path, mode: os.open(path, os.O_CREAT | os.O_RDWR, mode)),
            "symlink": on_path(lambda path, target: os.symlink(target, path)),
            "link": on_path(lambda path, source: os.link(self.stored(source), path)),
            "truncate": on_path(lambda path, size, _=None: os.truncate(path, size)),
            "utimens": on_path(lambda path, ns: os.utime(path, ns=ns) if ns else os.utime(path)),
            "read": lambda _, size, at, handle: os.pread(handle, size, at),
            "write": lambda _, data, at, handle: os.pwrite(handle, data, at),
            "release": lambda _, handle: os.close(handle),
        }


def _serve(backing, folder):
    import fusepy

    os.umask(0)
    members = {name: staticmethod(call) for name, call in _Disk(backing).operations().items()}
    disk = type("Caseless", (fusepy.Operations,), {**members, "use_ns": True})()
    uncached = dict.fromkeys(("entry_timeout", "attr_timeout", "negative_timeout"), 0)
    fusepy.FUSE(
        disk, folder, foreground=True, nothreads=True, use_ino=True, hard_remove=True, **uncached
    )


if __name__ == "__main__":
    _serve(*sys.argv[1:])
