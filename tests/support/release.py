"""An earlier release of turnback, taken from this repository's history and run beside this one.

Run as a script, this file is that release's side: it answers one command for each line of input.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_REPOSITORY = Path(__file__).parents[2]


@contextmanager
def running_release(commit, folder):
    """Yields a function that runs a command of that release, in the caller's directory and
    environment, and returns its exit status, stdout and stderr. One process serves them all,
    since starting it costs more than a command does.
    """
    import pytest

    bare = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
    git = ["git", "-c", f"safe.directory={_REPOSITORY}", "-C", _REPOSITORY]
    packed = subprocess.run(
        [*git, "archive", commit, ".dev", "engine", "storage", "tui"], env=bare, capture_output=True
    )
    if packed.returncode:
        pytest.skip(f"this checkout's history does not hold release {commit}")
    subprocess.run(["tar", "-x", "-C", folder], input=packed.stdout, env=bare, check=True)
    with subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        env=bare | {"PYTHONPATH": str(folder / ".dev")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run(arguments):
            asked = [list(map(str, arguments)), os.getcwd(), dict(os.environ)]
            print(json.dumps(asked), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run


def _serve(folder):
    from click.testing import CliRunner

    from turnback.tui.commands import group

    assert group.__file__.startswith(folder), "the checkout was imported, not the release"
    for line in sys.stdin:
        arguments, directory, environment = json.loads(line)
        os.chdir(directory)
        os.environ.clear()
        os.environ.update(environment)
        result = CliRunner().invoke(group.turnback, arguments, catch_exceptions=False)
        print(json.dumps([result.exit_code, result.stdout, result.stderr]), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
