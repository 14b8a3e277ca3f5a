"""What the operator has asked for, checked before GitHub is troubled."""

import re
import secrets
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from app.settings import web_address
from pipeline.errors import UserError

NAME_LIMIT = 34  # GitHub's.


@dataclass(frozen=True)
class AppPlan:
    name: str
    org: str
    site: str
    api_url: str
    webhook_url: str  # Empty for an App that polls.

    @property
    def form_url(self) -> str:
        owner = f"/organizations/{self.org}" if self.org else ""
        return f"{self.site}{owner}/settings/apps/new"


def plan(org: str, site: str, api_url: str, public_url: str) -> AppPlan:
    org = org.strip().removeprefix("@")
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,39}", org):
        raise UserError("--org should be the organisation's name alone, as in its address.")
    # No two Apps share a name.
    name = f"Frankie for {org}" if org else f"Frankie {secrets.token_hex(2)}"
    webhook_url = _webhook_url(public_url) if public_url else ""
    return AppPlan(name[:NAME_LIMIT], org, site, api_url, webhook_url)


def site_and_api(given: str) -> tuple[str, str]:
    scheme, host, *_ = urlsplit(_address("--github", given))
    host = host.lower().removeprefix("www.")
    if host == "github.com" or host.endswith((".github.com", ".ghe.com")):
        host = host.removeprefix("api.")
        return f"https://{host}", f"https://api.{host}"
    return f"{scheme}://{host}", f"{scheme}://{host}/api/v3"


def _webhook_url(given: str) -> str:
    address = _address("--url", given)
    if _is_this_machine(urlsplit(address).hostname or ""):
        raise UserError(
            "GitHub cannot reach that --url. "
            "Give a public address, or leave it out and Frankie will poll."
        )
    if "?" in address or "#" in address:
        raise UserError("--url should have no query and no fragment.")
    return address.removesuffix("/webhook") + "/webhook"


def _address(option: str, given: str) -> str:
    try:
        return web_address(given.strip() if "://" in given else f"https://{given.strip()}")
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from None


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
