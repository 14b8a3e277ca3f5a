"""Turn references into attachments for a model. Each address is fetched once for a run."""

import asyncio
import html
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from guardrails.secrets import redact
from pipeline.attachments.references import Reference
from pipeline.engine import pictures
from pipeline.engine.journal import Attachment
from pipeline.engine.recipes import render
from pipeline.engine.tool_context import StoredResults
from pipeline.hashing import digest
from pipeline.ports.store import Lease, Store
from pipeline.ports.web import Download, DownloadFailed
from pipeline.text.hidden import plain_text

MAX_PICTURES = 20
MAX_PAGES = 10
MAX_PAGE_BYTES = 2_000_000
PAGE_SHOWN = 8000  # Characters. The model can read the rest with a tool.

_NOT_CONTENT = "head, script, style, template, noscript, svg, nav, footer, [hidden]"


@dataclass
class FetchedAttachments:
    attachments: list[Attachment] = field(default_factory=list)  # Also of what was not read.
    unread: list[str] = field(default_factory=list)  # A sentence for each, for the author.


@dataclass(frozen=True)
class _Fetched:
    attachment: Attachment
    unread: str = ""


@dataclass(frozen=True)
class AttachmentFetcher:
    store: Store
    lease: Lease
    download: Callable[[Reference], Awaitable[Download]]
    attempt: object = None  # What could not be read is tried again when this changes.

    async def fetch(self, references: Sequence[Reference]) -> FetchedAttachments:
        within_limits = [
            *[one for one in references if one.is_picture][:MAX_PICTURES],
            *[one for one in references if not one.is_picture][:MAX_PAGES],
        ]
        wanted = [one for one in references if one in within_limits]
        result = FetchedAttachments()
        for fetched in await asyncio.gather(*map(self._once, wanted)):
            result.attachments.append(fetched.attachment)
            if fetched.unread:
                result.unread.append(fetched.unread)

        left_out = len(references) - len(wanted)
        if left_out:
            sentence = (
                f"{left_out} more pictures or links were not read, as the limits are "
                f"{MAX_PICTURES} pictures and {MAX_PAGES} links."
            )
            result.attachments.append(Attachment("left out", sentence))
            result.unread.append(sentence)
        return result

    async def _once(self, reference: Reference) -> _Fetched:
        if not reference.is_on_web:  # A file of the repository may change, and costs nothing.
            return await self._fetch(reference)
        read = f"attachment/{digest(reference.address)}"
        failed = f"{read}-{digest(self.attempt)}"
        for name in (read, failed):
            kept = await self.store.get(self.lease.key, name)
            if kept:
                return msgspec.msgpack.decode(kept, type=_Fetched)
        fetched = await self._fetch(reference)
        name = failed if fetched.unread else read
        await self.store.put(self.lease, name, msgspec.msgpack.encode(fetched))
        return fetched

    async def _fetch(self, reference: Reference) -> _Fetched:
        address = reference.address
        try:
            download = await self.download(reference)
            if reference.is_picture or download.media_type.startswith("image/"):
                picture = await asyncio.to_thread(pictures.fitted, download.content)
                return _Fetched(Attachment(address, f"The picture at {address}:", picture))
            return _Fetched(await self._page(address, download))
        except (DownloadFailed, pictures.UnreadablePicture) as error:
            kind = "picture" if reference.is_picture else "page"
            sentence = f"The {kind} at {address[:300]} could not be read, as {error}."
            advice = "Do not guess what it shows: say so if it matters."
            return _Fetched(Attachment(f"unread {address}", f"{sentence} {advice}"), sentence)

    async def _page(self, address: str, download: Download) -> Attachment:
        text = await asyncio.to_thread(_page_text, download)
        id = ""
        if len(text) > PAGE_SHOWN:
            id = f"page-{digest(address)[:8]}"
            await StoredResults(self.store, self.lease).put(id, text.encode())
        shown = text[:PAGE_SHOWN].replace("</page", "&lt;/page")  # It cannot end its own frame.
        framed = render("prompts/page.md", address=html.escape(address), text=shown, id=id)
        return Attachment(address, framed)


def _page_text(download: Download) -> str:
    """What a reader would see of a page, as Markdown."""
    is_html = "html" in download.media_type
    is_text = download.media_type.startswith("text/") or download.media_type.endswith(
        ("json", "xml", "yaml")
    )
    if not is_html and not is_text:
        raise DownloadFailed("it is neither text nor a picture")
    if len(download.content) > MAX_PAGE_BYTES:
        raise DownloadFailed(f"it is over {MAX_PAGE_BYTES // 1_000_000} MB")
    try:
        text = download.content.decode(download.charset, "replace")
        if is_html:
            text = _markdown_of(text)
    except (LookupError, RecursionError) as error:
        raise DownloadFailed("it cannot be parsed") from error
    text = redact(plain_text(text))
    if not text:
        raise DownloadFailed("it has no text until its scripts run")
    return text


def _markdown_of(markup: str) -> str:
    from bs4 import BeautifulSoup  # Most runs link no page, and do not pay for the imports.
    from markdownify import MarkdownConverter

    page = BeautifulSoup(markup, "html.parser")
    for element in page.select(_NOT_CONTENT):
        element.extract()
    converter = MarkdownConverter(strip=["a", "img"], heading_style="ATX")
    return str(converter.convert_soup(page.find("main") or page))
