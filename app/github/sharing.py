"""Whether another repository's content may be shown on a pull request.

What Frankie reads can end up in a comment or a commit, so it reads only what every reader of the
pull request could read for themselves.
"""

from typing import Any

from app.github.api import RepoApi, RequestRefused
from pipeline.errors import Gone

ANSWER_SECONDS = 120


class NotShared(Exception):
    """The message says so, for a person."""


async def api_for(api: RepoApi, name: str) -> RepoApi | None:
    """Calls under the private repository `name`, or `NotShared`.

    None if the App has no private way in. Anyone may then try, and will succeed if it is public.
    """
    own_name = api.name or (await api.grant()).repo
    if name.lower() == own_name.lower():
        return api
    if _owner(name) != _owner(own_name):
        return None
    other = await _about(api, name)
    if not other or not other["private"]:
        return None
    own = await _about(api, own_name)
    other_api = RepoApi(api.github, api.installation, other["id"], other["full_name"])
    if not own or not await _has_same_readers(own, api, other, other_api):
        raise NotShared(f"not all who can read this repository can read {name}")
    return other_api


async def _has_same_readers(own: Any, own_api: RepoApi, other: Any, other_api: RepoApi) -> bool:
    if not own["private"]:
        return False
    # A whole enterprise can read an internal repository, and no list shows those people.
    if own.get("visibility") == "internal" and other.get("visibility") != "internal":
        return False
    try:
        return await _readers(own_api) <= await _readers(other_api)
    except RequestRefused:
        return False


async def _about(api: RepoApi, name: str) -> Any:
    """What GitHub says of a repository of this installation, or None for any other.

    Only the last part of `name` is sent, so its owner must be the installation's.
    """

    async def fetch() -> Any:
        try:
            made = await api.github.mint(
                api.installation,
                repositories=[name.partition("/")[2]],
                permissions={"metadata": "read"},
            )
        except Gone:
            return None
        return made["repositories"][0]

    return await api.github.remember(("about", api.installation, name), ANSWER_SECONDS, fetch)


async def _readers(api: RepoApi) -> set[str]:
    """All who have access, whether directly, by a team or as members of the organization."""

    async def fetch() -> set[str]:
        return {person["login"] for person in await api.get_all("collaborators?per_page=100")}

    return await api.github.remember(("readers", api.repo_id), ANSWER_SECONDS, fetch)


def _owner(name: str) -> str:
    return name.partition("/")[0].lower()
