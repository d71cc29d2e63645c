"""Content by its hash, as objects of a private git repository.

`ObjectStore` is the one reader of the store, and checks each object's bytes against its id.
Objects are written and read here rather than by git: no filter or attribute can touch the bytes, a
hook starts no process, and undo from checkpoints works where git is not installed. New objects are
loose, a file each, until upkeep packs them. An object's "name" is its id.
"""

import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from turnback.storage.errors import ChangedWhileRead, Failure
from turnback.storage.files import private_folder, sync_all
from turnback.storage.snapshots import git_dir
from turnback.storage.snapshots.packs import CHUNK, DAMAGE, Content, Packs, inflate, packs_in

_Copy = Callable[[], Content]  # opens one stored copy of an object


class LostObject(Failure):
    """An object is missing or damaged."""


class ObjectStore:
    """The saved file contents and trees of all workspaces. An object can have several copies."""

    def __init__(self, data: Path) -> None:
        self.git_dir = data / "snapshots.git"
        self._objects = f"{self.git_dir}/objects"
        self._ready = False
        self._pinning = True
        self._blocks_written = 0  # and not yet noted

    @property
    def packs(self) -> Packs:
        """The store's packs, shared by every `ObjectStore` of this process."""
        return packs_in(f"{self._objects}/pack")

    def prepare(self) -> None:
        """Make the store's git repository, or take over an older one, before the first write."""
        if not self._ready:
            git_dir.prepare(self.git_dir)
            self._ready = True

    def put(self, data: bytes, kind: bytes = b"blob") -> str:
        """Store bytes as an object, and return the object's id."""
        whole = b"%s %d\0%s" % (kind, len(data), data)
        name = _name_of([whole])
        self._keep(name, [whole])
        return name

    def put_file(self, path: str, *, keep: bool = True) -> tuple[str, os.stat_result]:
        """Store a regular file, and return its id and the status that it had.

        With `keep` off, the id is only worked out. An error in reading the file has its path as
        `filename`, and an error in storing it does not.
        """
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            status = os.fstat(file.fileno())

            def chunks() -> Iterator[bytes]:
                """The file as a git blob, in pieces. Raises if the file changes meanwhile."""
                yield b"blob %d\0" % status.st_size
                left = status.st_size
                try:
                    file.seek(0)
                    while left and (chunk := file.read(min(left, CHUNK))):
                        left -= len(chunk)
                        yield chunk
                    now = os.fstat(file.fileno())
                except OSError as error:
                    raise OSError(error.errno, error.strerror, path) from error
                if left or (now.st_size, now.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
                    raise ChangedWhileRead(0, "The file kept changing while it was read", path)

            small = list(chunks()) if status.st_size <= CHUNK else None
            name = _name_of(small or chunks())
            if keep:
                self._keep(name, small or chunks())
            return name, status

    def pin(self, name: str) -> None:
        """Give an object a ref, so that `git gc` keeps it, and note how the store has grown."""
        self.prepare()
        blocks = self._blocks_written + git_dir.pin(self.git_dir, name)
        self._blocks_written = 0
        if blocks:
            git_dir.note_growth(self.git_dir, blocks)

    @contextmanager
    def without_pins(self) -> Iterator[None]:
        """Store objects with no ref for each, as when one pin on their tree will keep them all."""
        pinning, self._pinning = self._pinning, False
        try:
            yield
        finally:
            self._pinning = pinning

    def has(self, name: str) -> bool:
        """Whether the store has a copy of an object. The copy is not checked for damage."""
        return bool(self._copies(name))

    def get(self, name: str) -> bytes:
        """An object's bytes. Raises `LostObject` if it is missing or damaged."""
        small = _small_and_loose(self.path_of(name), name) if is_name(name) else None
        return b"".join(self.stream(name)) if small is None else small

    def size(self, name: str) -> int:
        """An object's length in bytes, as its header says."""
        return self._open(name).size

    def kind(self, name: str) -> bytes:
        """An object's kind, such as b"blob" or b"tree"."""
        return self._open(name).kind

    def stream(self, name: str) -> Iterator[bytes]:
        """An object's bytes in pieces. Raises at the end if they do not match its id."""
        return self._checked(name, self._open(name))

    def is_sound(self, name: str) -> bool:
        """Whether some copy of an object can be read whole and matches its id."""
        return any(self._is_sound(name, copy) for copy in self._copies(name))

    def make_durable(self, names: Iterable[str]) -> None:
        """Sync loose objects, so that they outlast a power cut. Packs are synced when made."""
        paths = {path for path in map(self.path_of, names) if os.path.exists(path)}
        folders = {os.path.dirname(path) for path in paths}
        sync_all([*paths, *folders, *set(map(os.path.dirname, folders))])

    def loosen(self, name: str) -> None:
        """Give a packed object a durable file of its own, so that its pack can go."""
        content = self._open(name)
        self._write(name, chain([_header(content)], self._checked(name, content)))
        self.make_durable([name])

    def discard(self, name: str) -> None:
        """Delete an object's loose copy."""
        with suppress(FileNotFoundError):
            os.unlink(self.path_of(name))

    def path_of(self, name: str) -> str:
        """The path that an object has while it is loose."""
        return f"{self._objects}/{name[:2]}/{name[2:]}"

    def _keep(self, name: str, chunks: Iterable[bytes]) -> None:
        """Store an object unless a sound copy is there, which also mends a damaged one."""
        self.prepare()
        if not any(self._is_sound(name, copy) for copy in self._listed_copies(name)):
            self._write(name, chunks)
        if self._pinning:
            self.pin(name)

    def _copies(self, name: str) -> list[_Copy]:
        """An opener for each copy of an object. If there is none, look for new packs first."""
        if not is_name(name):
            return []
        if copies := self._listed_copies(name):
            return copies
        self.packs.refresh()
        return self._listed_copies(name)

    def _listed_copies(self, name: str) -> list[_Copy]:
        """An opener for each copy of an object: in the packs known so far, and then loose."""
        copies: list[_Copy] = [
            partial(pack.read, offset)
            for pack, offset in self.packs.places_of(name)
            if os.path.exists(pack.path)  # a deleted pack can still be read, but keeps nothing
        ]
        if os.path.exists(path := self.path_of(name)):
            copies.append(partial(_read_loose, path))
        return copies

    def _open(self, name: str) -> Content:
        """Open an object's first sound copy, or else its last, which is checked as it is read."""
        for _ in range(2):  # a loose copy can be packed just as it is opened
            copies = self._copies(name)
            for copy in copies:
                if copy is copies[-1] or self._is_sound(name, copy):
                    with suppress(FileNotFoundError, *DAMAGE):
                        return copy()
            self.packs.refresh()
        raise self._lost(name)

    def _checked(self, name: str, content: Content) -> Iterator[bytes]:
        """Pass on an object's bytes, and raise `LostObject` if they break off or fail its id."""
        digest = hashlib.sha1(_header(content), usedforsecurity=False)
        try:
            for chunk in content.chunks:
                digest.update(chunk)
                yield chunk
        except DAMAGE as error:
            raise self._lost(name) from error
        if digest.hexdigest() != name:
            raise self._lost(name)

    def _is_sound(self, name: str, copy: _Copy) -> bool:
        """Whether one copy of an object can be read whole and matches its id."""
        try:
            for _ in self._checked(name, copy()):
                pass
        except (LostObject, OSError, *DAMAGE):
            return False
        return True

    def _write(self, name: str, chunks: Iterable[bytes]) -> None:
        """Write a loose object by a rename, and only if `chunks` really have this id."""
        path = self.path_of(name)
        if not os.path.isdir(folder := os.path.dirname(path)):
            private_folder(Path(folder))
        temporary = f"{folder}/tmp_obj_{os.urandom(6).hex()}"  # a name that `git fsck` passes over
        digest, deflater = hashlib.sha1(usedforsecurity=False), zlib.compressobj(1)
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(deflater.compress(chunk))
                file.write(deflater.flush())
                self._blocks_written += file.tell() // git_dir.BLOCK + 1
            if digest.hexdigest() != name:
                raise ChangedWhileRead(0, "A file kept changing while it was read")
            os.replace(temporary, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise

    def _lost(self, name: str) -> LostObject:
        """The error for an object that is missing or damaged."""
        return LostObject(f"A saved file ({name[:12]}) is missing or damaged in {self.git_dir}.")


def is_name(text: str) -> bool:
    """Whether a text has the form of an object's id: 40 hex digits."""
    return len(text) == 40 and not text.strip("0123456789abcdef")


def _small_and_loose(path: str, name: str) -> bytes | None:
    """The bytes of a small loose object, in one read. This is the quick way for most objects.

    None if the object is large, packed, missing or damaged, which leaves it to `stream`.
    """
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            whole = zlib.decompressobj().decompress(os.read(file, 2**16), CHUNK)
        finally:
            os.close(file)
    except (OSError, zlib.error):
        return None
    return whole.partition(b"\0")[2] if _name_of([whole]) == name else None


def _read_loose(path: str) -> Content:
    """Open a loose object's file: parse its header, and leave the rest to be read in pieces."""

    def whole() -> Iterator[bytes]:
        """The file's decompressed bytes in pieces, header included."""
        with open(path, "rb", 0) as file:
            yield from inflate(lambda: file.read(2**16))

    chunks = whole()
    header, _, first = next(chunks, b"").partition(b"\0")
    kind, size = header.split(b" ")
    return Content(kind, int(size), chain([first], chunks))


def _header(content: Content) -> bytes:
    """The bytes that git puts before an object's content when it hashes or stores it."""
    return b"%s %d\0" % (content.kind, content.size)


def _name_of(chunks: Iterable[bytes]) -> str:
    """The id of the object that these pieces make up, header included."""
    digest = hashlib.sha1(usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
