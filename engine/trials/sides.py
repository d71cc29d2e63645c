"""One command on each side of a comparison, and on the files that they all began from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.compare import Side
from turnback.engine.files.tree import Tree
from turnback.engine.trials.check import Checked, check_tree
from turnback.engine.trials.memory import project_of

FORK_POINT = "fork point"


class Subject(NamedTuple):
    name: str
    files: BranchFiles
    tree: Tree

    async def check(
        self,
        command: str,
        progress: Callable[[str], None],
        *,
        timeout: float | None = None,
        again: bool = False,
    ) -> Checked:
        return await check_tree(
            self.files,
            self.tree,
            command,
            progress=progress,
            timeout=timeout,
            again=again,
            as_original=self.name == FORK_POINT,
        )


def subjects_of(sides: Sequence[Side]) -> list[Subject]:
    """The sides, as A, B and so on, and last their fork point if they are of one project."""
    subjects = [Subject(chr(ord("A") + n), side.files, side.result) for n, side in enumerate(sides)]
    if len({project_of(side.files.catalog, side.files.branch).root for side in sides}) == 1:
        subjects.append(Subject(FORK_POINT, sides[0].files, sides[0].start))
    return subjects
