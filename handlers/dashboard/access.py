"""Who may read the dashboard, and what a browser may do with its pages."""

import base64
import hmac
import ipaddress
import re

from pipeline.errors import UserError

SHORTEST_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none';"
        " frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def check_exposure(address: str, token: str) -> None:
    advice = f"Set FRANKIE_DASHBOARD_TOKEN to a secret of at least {SHORTEST_TOKEN} characters"
    if not token and not is_loopback(address):
        raise UserError(
            f"On {address!r} others could read your code and transcripts. {advice}, or leave out --host."
        )
    if token and len(token) < SHORTEST_TOKEN:
        raise UserError(f"The dashboard's token could be guessed. {advice}.")


def is_loopback(address: str) -> bool:
    try:
        return address.lower() == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def names_loopback(host_header: str) -> bool:
    """A web site can point its own name at 127.0.0.1, and so have a visitor's browser read what listens there."""
    found = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::\d+)?", host_header)
    return found is not None and is_loopback(found[1] or found[2])


def holds_token(authorization: str, token: str) -> bool:
    """As a bearer token, or as the password that a browser asks for, with any user name."""
    scheme, _, value = authorization.partition(" ")
    try:
        offered = (
            base64.b64decode(value).partition(b":")[2]
            if scheme.lower() == "basic"
            else value.encode()
        )
    except ValueError:
        return False
    return scheme.lower() in ("basic", "bearer") and hmac.compare_digest(offered, token.encode())
