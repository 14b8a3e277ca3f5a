"""Let a tree use the environment of another, if set-up could not tell the two apart."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from pipeline.hashing import digest
from pipeline.profile.detect import is_manifest

INSTALLS_KEPT = 5  # For one plan, as open pull requests fork from several commits.

# Package managers copy these into a project's metadata, on which no check rests.
_METADATA = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e|copying|notice|authors|change(s|log)|history)[\w-]*"
    r"(\.(md|rst|txt))?$"
)


@dataclass(frozen=True)
class Install:
    environment: str
    inputs: tuple[str, ...]  # The files that its installing steps read.
    globbed: tuple[str, ...]  # Such as `src/*.c`, where they read each file of that kind.
    fingerprint: str

    def fits(self, blobs: Mapping[str, str]) -> bool:
        return self.fingerprint == _fingerprint(blobs, self.inputs, self.globbed)


def describe(environment: str, read: Collection[str], blobs: Mapping[str, str]) -> Install:
    """What an environment rests on: every manifest, and the other files that were `read`."""
    inputs = {path for path in read if not is_manifest(path) and not _METADATA.search(path)}
    by_kind = defaultdict(set)
    for path in blobs:
        by_kind[_folder_glob(path)].add(path)
    globbed = tuple(kind for kind, paths in by_kind.items() if len(paths) > 1 and paths <= inputs)
    listed = tuple(sorted(inputs))
    return Install(environment, listed, globbed, _fingerprint(blobs, listed, globbed))


def _fingerprint(
    blobs: Mapping[str, str], inputs: Collection[str], globbed: Collection[str]
) -> str:
    files = set(inputs)
    kinds = set(globbed)
    relevant = []
    for path, blob in blobs.items():
        if path in files or is_manifest(path) or (kinds and _folder_glob(path) in kinds):
            relevant.append((path, blob))
    return digest(sorted(relevant))


def _folder_glob(path: str) -> str:
    file = PurePosixPath(path)
    return f"{file.parent}/*{file.suffix}"
