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
