"""Git LFS: the pointers that a tree holds in place of large files."""

import hashlib
import re
from collections.abc import Collection
from typing import NamedTuple

from app.git.bare import BareRepository

_LONGEST_POINTER = 1024
_VERSION = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(re.escape(_VERSION) + rb"oid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")


class Pointer(NamedTuple):
    oid: str
    size: int

    @classmethod
    def to(cls, content: bytes) -> "Pointer":
        return cls(hashlib.sha256(content).hexdigest(), len(content))

    @classmethod
    def parse(cls, blob: bytes) -> "Pointer | None":
        found = _POINTER.fullmatch(blob)
        return cls(found[1].decode(), int(found[2])) if found else None

    def as_blob(self) -> bytes:
        return _VERSION + f"oid sha256:{self.oid}\nsize {self.size}\n".encode()

    @property
    def place(self) -> str:
        """Where git-lfs keeps the content, within a git directory."""
        return f"lfs/objects/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


async def read_pointers(repository: BareRepository, ids: Collection[str]) -> dict[str, Pointer]:
    """Those of the blobs that are pointers. The others can be large, and are not read."""
    asked = "".join(f"{id}\n" for id in ids).encode()
    sizes = await repository.text("cat-file", "--batch-check=%(objectsize)", stdin=asked)
    small = [
        id for id, size in zip(ids, sizes.split(), strict=True) if int(size) < _LONGEST_POINTER
    ]
    pointers = {}
    for id, blob in (await repository.read_blobs(small)).items():
        pointer = Pointer.parse(blob)
        if pointer:
            pointers[id] = pointer
    return pointers
