"""Other commands to try when an old commit's own do not work here, as when they need a tool that is long gone."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import yaml

from pipeline.profile.detect import profile
from pipeline.profile.model import CHECK_KINDS, Profile

_WRAPPER = re.compile(
    r"(?i)^\.github/|(^|/)((gnu)?makefile|\.?justfile|taskfile\.ya?ml|tox\.ini|noxfile\.py)$"
)


def other_configs(seed: Mapping[str, bytes], newest: Mapping[str, bytes]) -> Iterator[bytes]:
    """Each is a .frankie/config.yml: the usual commands for the seed's manifests, then those of the newest commit."""
    tried = {_config(profile(seed))}
    for files in ({path: seed[path] for path in seed if not _WRAPPER.search(path)}, newest):
        if (found := profile(files)).test and (config := _config(found)) not in tried:
            tried.add(config)
            yield config


def _config(found: Profile) -> bytes:
    """Mining proves only that the tests run, so a case is not held to a linter that was merely guessed."""
    found = replace(found, lint=(), typecheck=())
    stated = {
        kind: [{"command": step.command, "cwd": step.cwd} for step in getattr(found, kind)]
        for kind in ("setup", "services", *CHECK_KINDS)
    }
    return yaml.safe_dump(stated, sort_keys=False).encode()
