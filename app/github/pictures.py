"""Pictures on GitHub: read those that people paste, and publish those that Frankie takes."""

import base64
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp

from app.github.api import Client, RepoApi, RequestRefused
from app.github.linked_issues import linked_issues
from app.github.nodes import (
    CommentNode,
    IssueNode,
    PullRequestNode,
    RepositoryNode,
    RepositoryWithIssue,
)
from app.github.sharing import api_for
from app.github.snapshot import can_write
from app.web import read_download
from pipeline.attachments.references import in_html
from pipeline.errors import Unavailable
from pipeline.ports.web import Download, DownloadFailed

_UPLOAD_PATH = re.compile(r"/(user-attachments/assets|[\w.-]+/[\w.-]+/assets/\d+)/(?P<id>[\w-]+)")
_SIGNED_HOST = "private-user-images.githubusercontent.com"
_WITH_HTML = "application/vnd.github.full+json"

# With a fixed author and date, the same pictures always make the same commit.
_AUTHOR = {"name": "Frankie", "email": "frankie@invalid", "date": "2000-01-01T00:00:00Z"}

LookedAt = RepositoryNode | RepositoryWithIssue


class _Text(NamedTuple):
    """A description or a comment, by its path in the REST API."""

    api: RepoApi
    path: str


async def read_upload(api: RepoApi, repo: LookedAt, url: str, max_bytes: int) -> Download | None:
    """A file that was pasted into GitHub, or None if the address is not that of one.

    Its own address takes no App's token in a private repository. But the HTML of the text that it
    was pasted into has a signed address, which needs none and lasts five minutes.
    """
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    upload = _UPLOAD_PATH.fullmatch(parts.path)
    if parts[:2] != urlsplit(repo.url)[:2] or not upload:
        return None
    try:
        address = await _signed_address(api, repo, upload["id"]) or url
        async with api.github.session.get(address, timeout=aiohttp.ClientTimeout(30)) as reply:
            if reply.status >= 500:
                raise Unavailable(f"GitHub answered {reply.status}")
            return await read_download(reply, max_bytes)
    except RequestRefused as error:
        raise DownloadFailed(f"GitHub answered {error.status}") from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise DownloadFailed("GitHub's file server could not be reached") from error


async def _signed_address(api: RepoApi, repo: LookedAt, id: str) -> str:
    """The address that has the upload's id in its file's name, or "" if no text here gives one."""
    hosts = (_SIGNED_HOST, urlsplit(repo.url).netloc)
    async for text in _texts_with(api, repo, id):
        for reference in in_html(await _html(text)):
            address = urlsplit(reference.address)
            is_signed = address.netloc in hosts and "jwt=" in address.query
            if is_signed and id in address.path.rpartition("/")[2]:
                return reference.address
    return ""


async def _html(text: _Text) -> str:
    async def ask(client: Client, root: str) -> Any:
        # Without the cache, whose answer may be of another media type, or have an old signature.
        uncached = Client(
            text.api.github.session, text.api.github.url, oauth_token=client.oauth_token
        )
        return await uncached.getitem(root + text.path, accept=_WITH_HTML)

    return (await text.api.call(ask)).get("body_html") or ""


async def _texts_with(api: RepoApi, repo: LookedAt, id: str) -> AsyncIterator[_Text]:
    """The descriptions and writers' comments that name an upload. A stranger's could swap it."""
    async for reader, node in _conversations(api, repo):
        if id in node.body:
            yield _Text(reader, f"issues/{node.number}")  # A pull request is an issue too.
        for section, comment in _comments(node):
            author = comment.author
            if id not in comment.body or not author or author.is_bot:
                continue
            if await can_write(api, author.login):
                yield _Text(reader, f"{section}/{comment.full_database_id}")


async def _conversations(
    api: RepoApi, repo: LookedAt
) -> AsyncIterator[tuple[RepoApi, PullRequestNode | IssueNode]]:
    """The issue, or the pull request and its linked issues, each with the calls that reach it."""
    if isinstance(repo, RepositoryWithIssue):
        yield api, repo.issue
        return
    yield api, repo.pull_request
    for issue in (await linked_issues(api, repo)).read.values():
        reader = await api_for(api, issue.repository.name_with_owner)
        if reader:  # Otherwise it is public, and so are its pictures.
            yield reader, issue


def _comments(node: PullRequestNode | IssueNode) -> Iterator[tuple[str, CommentNode]]:
    for comment in node.comments.items if node.comments else ():
        yield "issues/comments", comment
    if isinstance(node, PullRequestNode):
        for review in node.reviews.items:
            yield f"pulls/{node.number}/reviews", review
        for thread in node.review_threads.items:
            for inline in thread.comments.items:
                yield "pulls/comments", inline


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
