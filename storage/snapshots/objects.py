"""Content by its hash, as loose objects of a private git directory that plain git can read.

Written here rather than by git: no filter or attribute can touch the bytes, a hook starts no
process, and undo from checkpoints works where git is not installed.
"""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import private_folder, sync, write_private

FORMAT = 1
_CHUNK = 2**20


class ChangedWhileRead(OSError):
    pass


class ObjectStore:
    def __init__(self, data: Path) -> None:
        self.git_dir = data / "snapshots.git"
        self._objects = f"{self.git_dir}/objects"
        self._ready = False

    def prepare(self) -> None:
        if self._ready:
            return
        marker = self.git_dir / "turnback-format"
        if marker.exists():
            require_version(int(marker.read_text()), FORMAT, self.git_dir)
        else:
            private_folder(self.git_dir / "objects")
            private_folder(self.git_dir / "refs")
            write_private(self.git_dir / "HEAD", b"ref: refs/heads/none\n")
            write_private(marker, b"%d\n" % FORMAT)
        self._ready = True

    def put(self, data: bytes, kind: bytes = b"blob") -> str:
        whole = b"%s %d\0%s" % (kind, len(data), data)
        name = hashlib.sha1(whole, usedforsecurity=False).hexdigest()
        if not self.has(name):
            self._write(name, [whole])
        return name

    def put_file(self, path: str, *, keep: bool = True) -> tuple[str, os.stat_result]:
        """Store a regular file, or with `keep` off only name it. Returns the status it had."""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            status = os.fstat(file.fileno())
            small = file.readall() if status.st_size <= _CHUNK else None

            def chunks() -> Iterator[bytes]:
                yield b"blob %d\0" % status.st_size
                file.seek(0)
                yield from iter(lambda: file.read(_CHUNK), b"") if small is None else [small]
                now = os.fstat(file.fileno())
                if (now.st_size, now.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
                    raise ChangedWhileRead(0, "The file kept changing while it was read", path)

            name = _name_of(chunks())
            if keep and not self.has(name):
                self._write(name, chunks())
            return name, status

    def has(self, name: str) -> bool:
        try:
            return os.stat(self.path_of(name)).st_size > 0
        except OSError:
            return False

    def get(self, name: str) -> bytes:
        return b"".join(self.stream(name))

    def size(self, name: str) -> int:
        return int(next(self._inflate(name)).partition(b"\0")[0].split()[1])

    def stream(self, name: str) -> Iterator[bytes]:
        """The content in pieces. Fails at the end if it is not what its name promises."""
        digest = hashlib.sha1(usedforsecurity=False)
        for number, chunk in enumerate(self._inflate(name)):
            digest.update(chunk)
            yield chunk if number else chunk.partition(b"\0")[2]
        if digest.hexdigest() != name:
            raise self._lost(name)

    def is_sound(self, name: str) -> bool:
        try:
            for _ in self.stream(name):
                pass
        except Failure:
            return False
        return True

    def make_durable(self, names: Iterable[str]) -> None:
        paths = {self.path_of(name) for name in names}
        for path in (*paths, *{os.path.dirname(path) for path in paths}):
            sync(path)

    def discard(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path_of(name))

    def all_names(self) -> Iterator[str]:
        for path in Path(self._objects).glob("??/*"):
            yield path.parent.name + path.name

    def path_of(self, name: str) -> str:
        return f"{self._objects}/{name[:2]}/{name[2:]}"

    def _inflate(self, name: str) -> Iterator[bytes]:
        inflater = zlib.decompressobj()
        try:
            with open(self.path_of(name), "rb") as file:
                while not inflater.eof:
                    compressed = inflater.unconsumed_tail or file.read(2**16)
                    chunk = inflater.decompress(compressed, _CHUNK)
                    if not compressed and not chunk:
                        raise self._lost(name)
                    yield chunk
        except (FileNotFoundError, zlib.error) as error:
            raise self._lost(name) from error

    def _write(self, name: str, chunks: Iterable[bytes]) -> None:
        self.prepare()
        path = self.path_of(name)
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path), 0o700)
        temporary = f"{path}.{os.urandom(4).hex()}"
        deflater, digest = zlib.compressobj(1), hashlib.sha1(usedforsecurity=False)
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(deflater.compress(chunk))
                file.write(deflater.flush())
            if digest.hexdigest() != name:
                raise ChangedWhileRead(0, "A file kept changing while it was read")
            os.replace(temporary, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise

    def _lost(self, name: str) -> Failure:
        return Failure(f"A saved file ({name[:12]}) is missing or damaged in {self.git_dir}.")


def _name_of(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
