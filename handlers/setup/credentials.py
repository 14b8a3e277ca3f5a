"""Keep the new App's keys. GitHub shows them once, so the place is tried before that."""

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
class KeyStore:
    settings: Settings
    stack: str  # Empty for one machine.
    more: Mapping[str, str]  # Other settings to keep with the keys.

    @property
    def place(self) -> str:
        if self.stack:
            return f"the SSM parameters under /{self.stack}/"
        return str(default_home() / ".env")

    def check(self, replace: bool) -> None:
        """Raise `UserError` if keys could not be kept, or would not take effect."""
        try:
            default_home().mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=default_home()).close()
        except OSError as error:
            raise UserError(
                f"{default_home()} cannot be written: {error.strerror}. Check FRANKIE_HOME."
            ) from error
        exported = [name for name in _OF_THE_APP if os.environ.get(name)]
        if exported and not self.stack:
            problem = f"{exported[0]} is set in the environment, where it would hide the new App's."
            raise UserError(f"{problem} Unset it.")
        app_id = self._present_app()
        if app_id and not replace:
            raise UserError(
                f"App {app_id} is set up already. Try it with `frankie doctor`, or pass --replace."
            )

    def keep(self, app: Registered) -> str:
        """Make `app` the one that Frankie uses. Returns where its keys are."""
        if not self.stack:
            _keep_here(app, self._values(app), default_home() / ".env")
            return self.place
        parameters = self._values(app) | {PRIVATE_KEY: app.private_key}
        parameters["FRANKIE_APP_SLUG"] = app.slug
        try:
            store_parameters(Account(), self.stack, parameters)
        except (UserError, Unavailable) as error:
            rescue = f"The App exists, and its keys are safe in {self.keep_aside(app)}."
            raise UserError(f"{error} {rescue}") from error
        _write(default_home() / ".env", {"FRANKIE_AWS_STACK": self.stack})
        return self.place

    def keep_aside(self, app: Registered) -> str:
        """Keep the keys in a file of their own, which Frankie does not read. Returns its path."""
        file = default_home() / f"app-{app.id}.env"
        _keep_here(app, self._values(app), file)
        return str(file)

    def _values(self, app: Registered) -> dict[str, str]:
        return {**self.more, "FRANKIE_APP_ID": app.id, "FRANKIE_WEBHOOK_SECRET": app.webhook_secret}

    def _present_app(self) -> str:
        if not self.stack:
            return self.settings.app_id
        account = Account()
        outputs(account, self.stack)  # Raises for a wrong name or region, where keys would be lost.
        return some_parameters(account, self.stack, "FRANKIE_APP_ID").get("FRANKIE_APP_ID", "")


def _keep_here(app: Registered, values: Mapping[str, str], file: Path) -> None:
    key = file.with_name(f"app-{app.id}.pem")  # By its id, so that a replaced App's key stays.
    try:
        _owner_only(key).write_text(app.private_key)
        _write(file, {**values, "FRANKIE_PRIVATE_KEY_FILE": str(key)})
    except OSError as error:
        raise UserError(
            f"{error.filename or file} cannot be written: {error.strerror}. "
            f"Fix that, delete {app.name} on GitHub, and run `frankie setup` again."
        ) from error


def _write(file: Path, values: Mapping[str, str]) -> None:
    """The file's other lines stay as they are."""
    _owner_only(file)
    for name, value in values.items():
        set_key(file, name, value)


def _owner_only(file: Path) -> Path:
    file.touch(0o600)
    file.chmod(0o600)
    return file
