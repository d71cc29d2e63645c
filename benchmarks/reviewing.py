"""Opening a review of 50 files from 5 sessions, beside `git diff` and `git blame`.

The project is that of the long session: 20,000 files, and 500 turns that are all committed.
A second project has one file with thousands of hunks, which is read before and after all are kept.
"""

import asyncio
import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path

from benchmarks.long_session import Transcript, long_session_home
from benchmarks.measuring import inside, medians, table, timed, versus
from benchmarks.projects import commit_everything, git, record_turn, source_file
from benchmarks.sizes import sized

_PATHS = [source_file(600 + n) for n in range(sized(50, tiny=5))]
_KEPT = sized((1000, 8000), tiny=(10,))


def report() -> None:
    diff, first, blame, labels = inside(__name__, long_session_home())
    rows = [
        ("all 50 diffs / `git diff HEAD` (goal 5)", versus(first, diff, 5)),
        ("who wrote each hunk / `git blame` on those files (1)", versus(labels, blame, 1)),
    ]
    for hunks in _KEPT:
        unread, kept = inside(__name__, long_session_home(), str(hunks))
        rows.append(
            (f"{hunks:,} hunks in one file, kept / unread (1.5)", versus(kept, unread, 1.5))
        )
    table(["Review", ""], rows)


def _measure() -> None:
    from turnback.engine.recording.recorder import Recorder
    from turnback.engine.review.review import read_review
    from turnback.engine.sessions.catalog import Catalog
    from turnback.storage.snapshots.limits import Limits
    from turnback.storage.workspace.directory import Workspace

    project, folders = Path.home() / "project", Catalog().folders
    recorder, prompts = Recorder(folders, Limits()), []

    async def timing(with_writers: bool) -> float:
        await (catalog := Catalog()).refresh()
        began = time.perf_counter()
        review = await read_review(catalog, Workspace(folders.data, str(project)))
        if with_writers:
            began = time.perf_counter()
            await review.find_writers()
        seconds = time.perf_counter() - began
        assert sorted(review.files) == sorted(_PATHS)
        assert all(writers.last.id for writers in review.writers.values())
        return seconds

    def add_a_line(paths: list[str]) -> None:
        for path in paths:
            (project / path).write_text((project / path).read_text() + "added = 1\n")

    try:
        for number in range(5):
            prompts.append(prompt := str(uuid.uuid4()))
            began = time.time()
            record_turn(recorder, project, prompt, partial(add_a_line, _PATHS[number::5]))
            transcript = Transcript(folders.projects, project, session=prompt)
            transcript.add_turn(prompt, f"Change {number}", began, time.time())
        print(
            *medians(
                5,
                lambda: timed(lambda: git(project, "diff", "HEAD")),
                lambda: asyncio.run(timing(False)),
                lambda: timed(lambda: [git(project, "blame", path) for path in _PATHS]),
                lambda: asyncio.run(timing(True)),
            )
        )
    finally:  # other benchmarks share this home
        git(project, "checkout", "--", *_PATHS)
        for prompt in prompts:
            (folders.data / f"turns/{prompt}.jsonl").unlink(missing_ok=True)
            (folders.projects / f"project/{prompt}.jsonl").unlink(missing_ok=True)


def _measure_kept(hunks: int, project: Path) -> None:
    from turnback.engine.review.review import Review, read_review
    from turnback.engine.sessions.catalog import Catalog
    from turnback.storage.workspace.directory import Workspace
    from turnback.tui.drawing.review import labels_of

    text = "".join(f"def f{n}():\n    a = {n}\n    return old\n\n" for n in range(hunks))
    (project / "f.py").write_text(text)
    commit_everything(project)
    (project / "f.py").write_text(text.replace("old", "new"))

    def opened(data: str, *, unread: int) -> Review:
        """Each name of a data folder has its own marks."""
        workspace = Workspace(project.parent / data, str(project))
        review = asyncio.run(read_review(Catalog(), workspace))
        file = review.files["f.py"]
        labels_of(review, file, file.shown, [])
        assert len(file.unread) == unread
        return review

    first = opened("kept", unread=hunks)
    first.mark({"f.py": first.files["f.py"].unread}, True)
    print(
        *medians(
            9,
            lambda: timed(lambda: opened("unread", unread=hunks)),
            lambda: timed(lambda: opened("kept", unread=0)),
        )
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            (place := Path(folder, "project")).mkdir()
            _measure_kept(int(sys.argv[1]), place)
    else:
        _measure()
