"""Other commands to try when an old commit's own do not work, as when their tool is gone."""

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
    """Configs to try: the usual commands for the seed's manifests, then the newest commit's."""
    tried = {_config(profile(seed))}
    without_wrappers = {path: seed[path] for path in seed if not _WRAPPER.search(path)}
    for files in (without_wrappers, newest):
        found = profile(files)
        config = _config(found)
        if found.test and config not in tried:
            tried.add(config)
            yield config


def _config(found: Profile) -> bytes:
    """A .frankie/config.yml without linters, since mining proves only that the tests run."""
    found = replace(found, lint=(), typecheck=())
    stated = {}
    for kind in ("setup", "services", *CHECK_KINDS):
        stated[kind] = [{"command": step.command, "cwd": step.cwd} for step in getattr(found, kind)]
    return yaml.safe_dump(stated, sort_keys=False).encode()
