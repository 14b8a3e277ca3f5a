"""Who may command Frankie, and which addresses a sandbox's set-up may reach."""

import ipaddress
from collections.abc import Collection
from dataclasses import dataclass

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
# Python calls site-local and reserved addresses global too.
_PUBLIC_IPV6 = ipaddress.IPv6Network("2000::/3")


@dataclass(frozen=True)
class Actor:
    login: str
    is_bot: bool = False
    can_write: bool = False
    is_frankie: bool = False


def may_command(actor: Actor) -> bool:
    return actor.can_write and not actor.is_bot


def may_review(actor: Actor, listed_bots: Collection[str]) -> bool:
    if actor.is_bot:
        return not actor.is_frankie and bot_name(actor.login) in map(bot_name, listed_bots)
    return actor.can_write


def bot_name(login: str) -> str:
    """A bot's one name. REST adds `[bot]` and GraphQL does not; Copilot's reviewer has two."""
    name = login.lower().removesuffix("[bot]")
    return "copilot" if name == "copilot-pull-request-reviewer" else name


def may_reach(address: str, listed: Collection[Network]) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        # An IPv4 address inside an IPv6 one is judged as what it leads to.
        translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = translated or ip.ipv4_mapped or ip.sixtofour or ip
    is_public = ip.is_global and not ip.is_multicast and (ip.version == 4 or ip in _PUBLIC_IPV6)
    return is_public or any(ip in network for network in listed)
