"""Which objects are needed, and how much space letting go of some would free."""

from collections import Counter
from collections.abc import Iterable, Mapping

from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.trees import stored_parts

_HINT = 32  # git groups objects for deltas by the last bytes of their paths


class ReferenceCounts:
    """Reference counts over the graph of trees.

    Invariant: an object's count is the holds on it plus its entries in trees that are held. A tree
    is opened only when its count leaves or reaches zero, so snapshots cost what they differ by.
    With T1 = {a, b} and T2 = {a, c} held, a counts 2, and releasing T1 frees T1 and b.
    """

    def __init__(self, store: ObjectStore, sizes: Mapping[str, int]) -> None:
        self.store, self.sizes = store, sizes
        self.roots: Counter[str] = Counter()
        self.counts: dict[str, int] = {}
        self.paths: dict[str, bytes] = {}  # the end of a path at which each object was met
        self.trees: set[str] = set()
        self.size = 0
        self._lost: set[str] = set()

    def __contains__(self, name: str) -> bool:
        """Whether an object is needed: it is held itself, or lies in a held tree."""
        return name in self.counts

    @property
    def lost(self) -> set[str]:
        """Held objects that are missing, and held trees that cannot be read."""
        return self._lost & self.counts.keys()

    def hold(self, roots: Iterable[str]) -> int:
        """Mark objects as needed, with all that is in them. Returns the bytes that this adds."""
        before, ahead = self.size, []
        for root in roots:
            self.roots[root] += 1
            ahead.append((root, b"", root not in self.counts and self._is_tree(root)))
        while ahead:
            name, path, is_tree = ahead.pop()
            self.counts[name] = self.counts.get(name, 0) + 1
            if self.counts[name] > 1:
                self.paths[name] = self.paths[name] or path
                continue
            self.paths[name] = path
            self.size += self.sizes.get(name, 0)
            if is_tree:
                self.trees.add(name)
                for part, file_name, is_subtree in self._parts(name):
                    ahead.append((part, (path + b"/" + file_name)[-_HINT:], is_subtree))
            elif name not in self.sizes and not self.store.has(name):
                self._lost.add(name)
        return self.size - before

    def release(self, roots: Iterable[str]) -> int:
        """Take back one `hold` of these objects. Returns the bytes that nothing holds any more."""
        before, ahead = self.size, list(roots)
        self.roots.subtract(ahead)
        while ahead:
            name = ahead.pop()
            self.counts[name] = self.counts.get(name, 0) - 1
            if self.counts[name] <= 0:
                del self.counts[name]
                self.size -= self.sizes.get(name, 0)
                if name in self.trees and name not in self._lost:
                    ahead += [part for part, _, _ in self._parts(name)]
        return before - self.size

    def _is_tree(self, name: str) -> bool:
        """Whether an object is a tree. One that cannot be opened is noted as lost."""
        try:
            return self.store.kind(name) == b"tree"
        except LostObject:
            self._lost.add(name)
            return False

    def _parts(self, tree: str) -> list[tuple[str, bytes, bool]]:
        """A tree's entries, as `stored_parts` gives them. A damaged tree is noted, and has none."""
        try:
            # One that is mended meanwhile stays closed, or its release would not mirror its hold.
            return [] if tree in self._lost else list(stored_parts(self.store, tree))
        except LostObject:
            self._lost.add(tree)
            return []
