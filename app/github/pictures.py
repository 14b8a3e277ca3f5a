"""Pictures on GitHub: read those that people paste, and publish those that Frankie takes."""

import base64
import html
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import aiohttp

from app.github.api import RepoApi, RequestRefused, raise_for_status
from app.web import read_download
from pipeline.attachments.references import in_html
from pipeline.errors import Unavailable
from pipeline.ports.web import Download, DownloadFailed

_UPLOAD_PATH = re.compile(r"/(user-attachments/assets|[\w.-]+/[\w.-]+/assets/\d+)/[\w-]+")

# With a fixed author and date, the same pictures always make the same commit.
_AUTHOR = {"name": "Frankie", "email": "frankie@invalid", "date": "2000-01-01T00:00:00Z"}


async def read_upload(api: RepoApi, repo_url: str, url: str, max_bytes: int) -> Download | None:
    """A file that was pasted into GitHub, or None if the address is not that of one.

    Its own address takes no App's token in a private repository. But in Markdown that GitHub
    renders for the App, it becomes a signed address that needs none.
    """
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if parts[:2] != urlsplit(repo_url)[:2] or not _UPLOAD_PATH.fullmatch(parts.path):
        return None
    try:
        signed = await _signed_address(api, url)
        async with api.github.session.get(signed, timeout=aiohttp.ClientTimeout(30)) as reply:
            if reply.status >= 500:
                raise Unavailable(f"GitHub answered {reply.status}")
            return await read_download(reply, max_bytes)
    except RequestRefused as error:
        raise DownloadFailed(f"GitHub answered {error.status}") from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise DownloadFailed("GitHub's file server could not be reached") from error


async def _signed_address(api: RepoApi, url: str) -> str:
    grant = await api.grant()
    asked = {"text": f'<img src="{html.escape(url)}">', "mode": "gfm", "context": api.name}
    headers = {"authorization": f"token {grant.token}"}
    endpoint = f"{api.github.url}/markdown"
    try:
        async with api.github.session.post(endpoint, json=asked, headers=headers) as reply:
            rendered = await reply.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable("GitHub cannot be reached") from error
    if reply.status != 200:
        raise_for_status(reply.status, reply.headers, rendered)
    for reference in in_html(rendered.decode(errors="replace")):
        if reference.is_picture:
            return reference.address
    raise DownloadFailed("GitHub does not show it as a picture")


async def publish(
    api: RepoApi,
    repo_url: str,
    number: int,
    files: Mapping[str, bytes],
) -> dict[str, str]:
    """Store the files where just the repository's readers can see them. Return their addresses.

    An App cannot upload to a comment, so they go in a commit of their own. Its ref is no branch or
    tag: no clone fetches it, and no workflow starts.
    """
    entries = []
    for name, content in files.items():
        encoded = {"content": base64.b64encode(content).decode(), "encoding": "base64"}
        blob = await api.post("git/blobs", encoded)
        entries.append({"path": name, "mode": "100644", "type": "blob", "sha": blob["sha"]})
    tree = await api.post("git/trees", {"tree": entries})
    described = {"message": "Pictures for a receipt", "tree": tree["sha"], "parents": []}
    made = await api.post("git/commits", described | {"author": _AUTHOR, "committer": _AUTHOR})
    commit = made["sha"]
    try:
        ref = f"refs/frankie/pictures/{number}/{commit[:12]}"
        await api.post("git/refs", {"ref": ref, "sha": commit})
    except RequestRefused as error:
        if "already exists" not in str(error):
            raise
    return {name: f"{repo_url}/blob/{commit}/{name}?raw=true" for name in files}
