"""Keep the new App's keys. GitHub shows them once, so each place is tried before the App exists."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dotenv import set_key

from app.aws.account import Account
from app.aws.parameters import PRIVATE_KEY, some_parameters, store_parameters
from app.aws.stack import outputs
from app.github.registration import Registered
from app.settings import Settings, default_home
from pipeline.errors import Unavailable, UserError

_OF_THE_APP = ("FRANKIE_APP_ID", "FRANKIE_PRIVATE_KEY_FILE", "FRANKIE_WEBHOOK_SECRET")


@dataclass(frozen=True)
class Keeper:
    settings: Settings
    stack: str  # Empty for one machine.
    more: Mapping[str, str]  # Other settings to keep with the keys.

    def check(self, replace: bool) -> None:
        try:
            default_home().mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=default_home()).close()
        except OSError as error:
            raise UserError(
                f"{default_home()} cannot be written: {error.strerror}. Check FRANKIE_HOME."
            ) from error
        if not self.stack and (set_here := [name for name in _OF_THE_APP if os.environ.get(name)]):
            raise UserError(
                f"{set_here[0]} is set in the environment, where it would hide the new App's. Unset it."
            )
        if (app_id := self._present_app()) and not replace:
            raise UserError(
                f"App {app_id} is set up already. Try it with `frankie doctor`, or pass --replace."
            )

    def keep(self, app: Registered) -> str:
        """Return where the keys are."""
        values = {
            **self.more,
            "FRANKIE_APP_ID": app.id,
            "FRANKIE_WEBHOOK_SECRET": app.webhook_secret,
        }
        if not self.stack:
            return str(_keep_here(app, values, default_home() / ".env"))
        try:
            store_parameters(Account(), self.stack, values | {PRIVATE_KEY: app.private_key})
        except (UserError, Unavailable) as error:
            rescued = _keep_here(app, values, default_home() / f"app-{app.id}.env")
            raise UserError(
                f"{error} The App exists, and its keys are safe in {rescued}."
            ) from error
        _write(default_home() / ".env", {"FRANKIE_AWS_STACK": self.stack})
        return f"the SSM parameters under /{self.stack}/"

    def _present_app(self) -> str:
        if not self.stack:
            return self.settings.app_id
        outputs(
            account := Account(), self.stack
        )  # Or a slip in the name or the region would put the keys astray.
        return some_parameters(account, self.stack, "FRANKIE_APP_ID").get("FRANKIE_APP_ID", "")


def _keep_here(app: Registered, values: Mapping[str, str], file: Path) -> Path:
    key = file.with_name(
        f"app-{app.id}.pem"
    )  # By its id, so that a replaced App's key is not lost.
    try:
        _owner_only(key).write_text(app.private_key)
        _write(file, {**values, "FRANKIE_PRIVATE_KEY_FILE": str(key)})
    except OSError as error:
        raise UserError(
            f"{error.filename or file} cannot be written: {error.strerror}. Mend that, delete {app.name} on GitHub, "
            "and run `frankie setup` again."
        ) from error
    return file


def _write(file: Path, values: Mapping[str, str]) -> None:
    """The file's other lines stay as they are."""
    _owner_only(file)
    for name, value in values.items():
        set_key(file, name, value)


def _owner_only(file: Path) -> Path:
    file.touch(0o600)
    file.chmod(0o600)
    return file
