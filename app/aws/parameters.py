"""A deployment's keys and settings. Each is an SSM parameter, so a role can be given just some."""

from collections.abc import Mapping

from app.aws.account import Account
from pipeline.errors import UserError

PRIVATE_KEY = "FRANKIE_PRIVATE_KEY"  # The PEM text itself, in place of FRANKIE_PRIVATE_KEY_FILE.
APP = ("FRANKIE_APP_ID", PRIVATE_KEY, "FRANKIE_GITHUB_API_URL")


def store_parameters(account: Account, stack: str, values: Mapping[str, str]) -> None:
    """Store settings by the names of their environment variables. An empty one is removed."""
    for name, value in values.items():
        if len(value.encode()) > 8192:
            raise UserError(f"{name} is past the limit of 8 KB for an SSM parameter.")
    for name, value in values.items():
        if value:
            options = {"Type": "SecureString", "Tier": "Intelligent-Tiering", "Overwrite": True}
            account.call("ssm", "put_parameter", Name=f"/{stack}/{name}", Value=value, **options)
        else:
            account.call("ssm", "delete_parameters", Names=[f"/{stack}/{name}"])


def some_parameters(account: Account, stack: str, *names: str) -> dict[str, str]:
    found = account.call(
        "ssm", "get_parameters", Names=[f"/{stack}/{name}" for name in names], WithDecryption=True
    )
    return _by_name(found["Parameters"])


def all_parameters(account: Account, stack: str) -> dict[str, str]:
    pages = account.pages("ssm", "get_parameters_by_path", Path=f"/{stack}", WithDecryption=True)
    found: dict[str, str] = {}
    for page in pages:
        found |= _by_name(page["Parameters"])
    return found


def _by_name(parameters: list[dict[str, str]]) -> dict[str, str]:
    return {parameter["Name"].rpartition("/")[2]: parameter["Value"] for parameter in parameters}
