"""The operator's settings as a function sees them.

They never enter the environment, which child processes would inherit.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, PydanticBaseSettingsSource, SettingsError

from app.aws.parameters import PRIVATE_KEY
from app.settings import Settings, setting_names
from app.settings_errors import explain, refuse_senseless
from pipeline.errors import UserError

log = logging.getLogger(__name__)

LIBRARY = Path("/opt/library")  # The operator's recipes, manuals and skills, if the image has any.
_HOME = "frankie-home-"


class _Deployed(Settings):
    """Settings from SSM alone, as `frankie doctor` reads them on a machine that has its own."""

    sandbox_ca_bundle: Path | None = None

    @classmethod
    def settings_customise_sources(
        cls, *_: Any, **sources: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (sources["init_settings"],)

    @property
    def place(self) -> str:
        return _place(self.aws_stack)


@contextmanager
def deployed_settings(parameters: Mapping[str, str], stack: str) -> Iterator[Settings]:
    """The settings, with a new empty home, so that no clone can fill the disk for a later step."""
    with tempfile.TemporaryDirectory(prefix=f"{_HOME}{os.getpid()}-") as folder:
        home = Path(folder)
        (home / "library").symlink_to(LIBRARY)
        key = home / "app.pem"
        key.write_text(parameters.get(PRIVATE_KEY, ""))
        local = {
            "FRANKIE_HOME": folder,
            "FRANKIE_PRIVATE_KEY_FILE": str(key) if PRIVATE_KEY in parameters else "",
        }
        yield _read({**parameters, **local, "FRANKIE_AWS_STACK": stack}, _place(stack))


def remove_abandoned_homes() -> None:
    """Delete the homes of dead processes. After a crash Lambda keeps /tmp, and may reuse a pid."""
    for home in Path(tempfile.gettempdir()).glob(f"{_HOME}*"):
        owner = home.name.removeprefix(_HOME).partition("-")[0]
        if owner == str(os.getpid()) or not Path("/proc", owner).exists():
            shutil.rmtree(home, ignore_errors=True)


def _place(stack: str) -> str:
    return f"the SSM parameters under /{stack}/"


def _read(variables: Mapping[str, str], place: str) -> Settings:
    for name in variables.keys() - {*setting_names(), PRIVATE_KEY, "FRANKIE_LIMITS"}:
        # An error would stop every run after a rollback.
        log.warning("%s in %s is not a setting", name, place)
    source = EnvSettingsSource(Settings)
    source.env_vars = {name.lower(): value for name, value in variables.items() if value}
    try:
        settings = _Deployed(**source())
    except ValidationError as error:
        raise explain(error, place) from None
    except SettingsError as error:
        raise UserError(f"One of {place} should be JSON: {error}") from None
    refuse_senseless(settings.limits, place)
    return settings
