"""Kills an action just before each of its writes, with no chance to clean up.

    for step in each_kill(lab.root, lambda: lab.cli("delete", name, "--yes")):
        ...  # the disk is as a kill before write number `step` left it

The action runs in a forked process, so it must open its own catalog and event loop. A write is a
call that changes the file system, opens a database or starts a program.
"""

import itertools
import os
import random
import subprocess
import sys
import traceback

_WRITES = {
    *("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink"),
    *("os.chmod", "os.truncate", "sqlite3.connect", "subprocess.Popen"),
}


def _is_write(event, arguments):
    if event == "open":
        path, _, flags = arguments
        return bool(flags & (os.O_WRONLY | os.O_RDWR)) and not str(path).endswith(".lock")
    return event in _WRITES


def run_until(step, action, *, ignoring=()):
    """Run `action` in a child that dies before its write number `step`, counted from 0.

    Returns None if it was killed, else how many writes it made. Writes to a path that contains
    any text in `ignoring` do not count.
    """
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        with open(reading) as pipe:
            told = pipe.read()
        os.waitpid(child, 0)
        assert told == "killed" or told.isdigit(), f"The action failed:\n{told}"
        return None if told == "killed" else int(told)

    def leave(told):
        os.write(writing, told.encode())
        os._exit(0)

    counter = itertools.count()

    def watch(event, arguments):
        if _is_write(event, arguments):
            counts = not any(text in str(arguments[0]) for text in ("__pycache__", *ignoring))
            if counts and next(counter) == step:
                leave("killed")

    try:
        sys.addaudithook(watch)
        action()
        leave(str(next(counter)))
    except BaseException:
        step = None
        leave(traceback.format_exc())


def each_kill(root, action, *, most=None, seed=0, ignoring=()):
    """Yields after each kill. Before each run, `root` is put back as it was at the start.

    With `most`, only that many steps are tried, chosen by `seed`.
    """
    saved = f"{root}.before-kills"
    subprocess.run(["cp", "-a", root, saved], check=True)
    directory = os.getcwd()

    def reset():
        script = 'chmod -R u+rwx "$1" && rm -rf "$1" && cp -a "$2" "$1"'
        subprocess.run(["sh", "-c", script, "-", root, saved], check=True, cwd="/")
        os.chdir(directory)

    reset()  # so that the run that counts meets the same new inodes as the others
    steps = range(run_until(None, action, ignoring=ignoring))
    assert steps, "The action wrote nothing."
    if most and most < len(steps):
        steps = sorted(random.Random(seed).sample(steps, most))
    for step in steps:
        reset()
        run_until(step, action, ignoring=ignoring)
        yield step
    reset()
    subprocess.run(["sh", "-c", 'chmod -R u+rwx "$1" && rm -rf "$1"', "-", saved], check=True)
