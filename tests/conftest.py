import gc
import os
import shutil
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.support.caseless import mounted
from tests.support.lab import Lab
from tests.support.transcripts import World
from turnback.engine.demo.model import ScriptedModel

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
_PATH = os.pathsep.join([os.path.dirname(shutil.which("git")), "/usr/bin", "/bin"])
_MEMORY_DISK, _ROOM = "/dev/shm", 2**31


def pytest_configure():
    """Scratch files go in memory, where a sync is free. TMPDIR or --basetemp says otherwise."""
    if "TMPDIR" not in os.environ and os.access(_MEMORY_DISK, os.W_OK):
        disk = os.statvfs(_MEMORY_DISK)
        if disk.f_bavail * disk.f_frsize > _ROOM and not disk.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _MEMORY_DISK)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Look for garbage as seldom as the command does, or that takes a quarter of an app test."""
    gc.set_threshold(100_000)
    collected = yield
    gc.freeze()
    return collected


def pytest_sessionfinish():
    gc.freeze()  # or pytest searches everything for garbage five times on its way out


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A test waits for a third of its time, on the CLI or for the screen to be still."""
    return (yield) * 3 // 2


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    """A scratch home, and an environment that holds nothing of the machine's."""
    environment, directory = dict(os.environ), os.getcwd()
    monkeypatch.setattr("turnback.storage.claude.settings.MANAGED", tmp_path / "managed.json")
    with ScriptedModel() as model:
        lab = Lab(tmp_path.resolve(), model, _PATH)
        lab.move_to("home")
        os.chdir(lab.project)
        time.tzset()
        yield lab
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def world(lab):
    return World(lab.folders.claude, lab.project)


@pytest.fixture
def caseless(lab):
    """Puts the project on a disk that ignores case and Unicode form."""
    with mounted(lab.project, lab.root / "backing"):
        os.chdir(lab.project)
        yield
        os.chdir(lab.root)
