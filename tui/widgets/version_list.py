"""A file's versions, newest first."""

from collections.abc import Mapping

from rich.text import Text

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.versions.reading import FileVersions
from turnback.engine.files.versions.version import Version
from turnback.storage.text.line_diff import counts, diff_lines
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.drawing.lines import change_counts, plain, spread
from turnback.tui.drawing.versions import cause_of, remark_on, turn_ink
from turnback.tui.widgets.rows import Rows, run_later


class VersionList(Rows):
    def __init__(
        self, file: FileVersions, branches: Mapping[str, Branch], home: str, now: float
    ) -> None:
        super().__init__(classes="pane")
        self._file, self._branches, self._home, self._now = file, branches, home, now
        self._versions = file.versions[::-1]
        self._counts: dict[int, tuple[int, int]] = {}

    @property
    def version(self) -> Version:
        return self._versions[self.cursor]

    def on_mount(self) -> None:
        self.border_title = "Versions"
        self.reset(len(self._versions))
        run_later(self, self._count_lines, "count")

    def draw(self, index: int, width: int) -> Text:
        version, palette = self._versions[index], self.palette
        cause, words = version.cause, cause_of(version, self._branches)
        if isinstance(cause, OwnedTurn):
            mark = Text(f"{cause.turn.number:>4} ", turn_ink(cause, self._home, palette))
        else:
            mark = Text("   ↺ ", palette.warning) if cause else Text("   · ", palette.faint)
        remark = remark_on(version)
        age = wording.age(self._now - version.time) if cause else ""
        right = Text.assemble(
            (f" {remark}" if remark else "", palette.warning),
            change_counts(*self._counts.get(index, (0, 0)), palette),
            (f" {age:>3} ", palette.faint),
        )
        left = Text.assemble(mark, plain(words, "" if cause else palette.muted))
        return spread(left, right, width)

    async def _count_lines(self) -> None:
        """Counts, in a thread, the lines that each version added and removed."""

        def counted(version: Version) -> tuple[int, int]:
            stop_if_abandoned()
            lines = self._file.store.lines
            new = lines(version.state) or []
            old = (lines(version.previous.state) or []) if version.previous else new
            return counts(diff_lines(old, new))

        self._counts = await reading(lambda: dict(enumerate(map(counted, self._versions))))
        self.redraw()
