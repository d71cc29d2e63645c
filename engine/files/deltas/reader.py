"""What is known of the changes a turn made, from snapshots or else from checkpoints."""

from typing import Literal

from msgspec import Struct

from turnback.engine.files.contents import count_lines
from turnback.engine.files.deltas.by_checkpoint import (
    checkpoint_of,
    delta_by_checkpoint,
    recorded_path,
)
from turnback.engine.files.deltas.by_snapshots import Snapshots
from turnback.engine.files.deltas.delta import Coverage, Delta
from turnback.engine.files.deltas.placing import Placer
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Notice
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.transcripts.model import Branch, FileChange

Out = Literal["no", "partly", "yes"]


class Summary(Struct, frozen=True):
    """What a turn's row shows."""

    coverage: Coverage
    files: tuple[FileChange, ...]
    undone: Out


class DeltaReader(Placer):
    """Gives the deltas of turns, with their paths mapped into one branch's workspace."""

    def __init__(self, catalog: Catalog, branch: Branch) -> None:
        super().__init__(catalog, branch)
        self.trees = Trees(self.workspace.store)

    def observations(self, turn: NumberedTurn) -> list[Observation]:
        """The turn's snapshots, if they are whole."""
        return Snapshots(self, self.trees, turn).observations

    def delta(self, turn: NumberedTurn) -> Delta:
        snapshots = Snapshots(self, self.trees, turn)
        return snapshots.delta() or delta_by_checkpoint(self, turn, snapshots.why_none())

    def summary(self, turn: NumberedTurn) -> Summary:
        """Quicker than the delta: it neither reads the turn nor replays its edits."""
        coverage: Coverage = "workspace"
        if timeline := Snapshots(self, self.trees, turn).timeline:
            changes = [change for change, by_agent in timeline.changes if by_agent]
            paths = {change.path for change in changes}
            files = count_lines(self.workspace.store, changes)
        else:
            edits = turn.as_run.files or turn.as_filed.files
            files = tuple(
                FileChange(self.place(edit.path, turn.original), edit.added, edit.removed)
                for edit in edits
            )
            found = checkpoint_of(self, turn)
            checkpoint = None if isinstance(found, Notice) else found
            paths = set()
            for edit, file in zip(edits, files, strict=True):
                backup = checkpoint and checkpoint.backup(recorded_path(edit.path, turn))
                if backup and backup.usable:
                    paths.add(file.path)
            coverage = "edits" if checkpoint and (paths or not edits) else "none"
        return Summary(coverage, files, self._how_much_is_out(turn, paths))

    def _how_much_is_out(self, turn: NumberedTurn, paths: set[str]) -> Out:
        undone, store = self.journal.undone, self.workspace.store
        out, partly = set(undone.paths(turn.key)), False
        changes = self.delta(turn).net(store) if undone.in_parts(turn.key) else {}
        for path in undone.in_parts(turn.key) & changes.keys():
            rest = undone.rest(store, turn.key, changes[path])
            (out.add if rest == changes[path].before else out.discard)(path)
            partly |= rest != changes[path].after
        return "yes" if out and paths <= out else "partly" if out or partly else "no"
