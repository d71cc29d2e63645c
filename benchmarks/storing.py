"""The snapshot store's size beside git's own pack of the same history, and reading it packed."""

import random
from pathlib import Path

from benchmarks.measuring import fresh_home, inside, show, table, timed, verdict
from benchmarks.projects import git, record_turn
from benchmarks.sizes import sized

EDITS = sized(200, tiny=3)


def report() -> None:
    home = fresh_home("storing")
    ours, theirs, peak, logs, upkeep, reading = inside(__name__, home)
    ratio = f"{ours / 1000:.0f} KB / {theirs / 1000:.0f} KB = {ours / theirs:.2f}"
    rows = [
        ("store on disk / git's pack and index (goal 2)", ratio + verdict(ours / theirs, 2)),
        ("store at its largest, just before an upkeep", f"{peak / 1000:.0f} KB"),
        ("turn logs on disk", f"{logs / 1000:.0f} KB"),
        ("last upkeep", show(upkeep)),
        ("reading every version from the pack", show(reading)),
    ]
    table([f"{EDITS} turns that each edit one line of a 479 KB file", ""], rows)


def _measure() -> None:
    from turnback.engine.recording.recorder import Recorder
    from turnback.engine.upkeep.pruning import prune_unasked
    from turnback.storage.folders import find_folders
    from turnback.storage.snapshots.limits import Limits
    from turnback.storage.snapshots.objects import ObjectStore
    from turnback.storage.snapshots.trees import Trees
    from turnback.storage.snapshots.turn_log import read_logs
    from turnback.storage.upkeep import schedule
    from turnback.storage.upkeep.packing import disk_use

    folders, project, chance = find_folders(), Path.home() / "project", random.Random(0)
    store, recorder = ObjectStore(folders.data), Recorder(folders, Limits())
    project.mkdir()

    def line() -> str:
        return f"value_{chance.getrandbits(32):08x} = '{chance.randbytes(14).hex()}'\n"

    def save() -> None:
        (project / "table.py").write_text("".join(lines))
        git(project, "add", ".")
        git(project, "commit", "-qm", "edit")

    def edit_a_line() -> None:
        lines[chance.randrange(len(lines))] = line()
        save()

    lines = [line() for _ in range(479_000 // len(line()))]
    git(project, "init", "-q")
    save()
    peak = 0
    for turn in range(EDITS):
        record_turn(recorder, project, f"p{turn}", edit_a_line)
        if schedule.is_due(folders.data):  # as the hook would, but waited for
            peak = max(peak, disk_use(store.git_dir))
            prune_unasked(folders)
    upkeep = timed(lambda: prune_unasked(folders))
    assert not (folders.data / "hooks.log").exists()
    git(project, "gc", "-q")
    theirs = sum(disk_use(file) for file in project.glob(".git/objects/pack/*"))

    def read_every_version() -> None:
        trees = Trees(store)
        ends = [read_logs(folders.data, [f"p{turn}"])[-1].tree for turn in range(EDITS)]
        blobs = {trees.listing(tree)["table.py"].blob for tree in ends}
        assert sum(len(store.get(blob)) for blob in blobs) > EDITS * 478_000

    logs = disk_use(folders.data / "turns")
    print(disk_use(store.git_dir), theirs, peak, logs, upkeep, timed(read_every_version))


if __name__ == "__main__":
    _measure()
