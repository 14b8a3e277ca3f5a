"""The pictures and pages that a pull request's writers have referred to."""

import asyncio
import posixpath
from collections.abc import Iterable, Sequence
from functools import partial
from urllib.parse import unquote

from guardrails.trust import may_command
from pipeline.attachments.fetcher import AttachmentFetcher, FetchedAttachments
from pipeline.attachments.references import Reference, references
from pipeline.engine.job import Job
from pipeline.engine.journal import Attachment
from pipeline.engine.pictures import MAX_FILE_BYTES
from pipeline.facts import Spec
from pipeline.ports.web import Download, DownloadFailed
from pipeline.stages.context import Context


async def unread_in(context: Context, spec: Spec) -> list[str]:
    """Fetch what the spec refers to. Return a sentence on each thing that cannot be read."""
    found = await _references(context, [spec.text, spec.answers])
    fetched = await _fetch(context, spec, found)
    return fetched.unread


async def attachments_for(context: Context, job: Job) -> list[Attachment]:
    """The attachments for the addresses in the job's brief that a writer has given.

    A brief also holds what models and bots wrote, and their addresses are never fetched.
    """
    spec = context.run.spec.frozen
    if not spec:
        return []
    comments = list(context.snapshot.comments)
    for thread in context.snapshot.threads:
        comments += thread.comments
    by_writers = [comment.body for comment in comments if may_command(comment.author)]
    found = await _references(context, [spec.text, spec.answers, *by_writers])

    brief = "\n".join([job.task, *job.inbox.values()])
    mentioned = [reference for reference in found if reference.is_in(brief)]
    fetched = await _fetch(context, spec, mentioned)
    return fetched.attachments


async def _references(context: Context, texts: Iterable[str]) -> list[Reference]:
    """Without links into this repository: the spec has its issues, and the workspace its files."""
    own = f"/{context.claim.address.repo}/".lower()
    found: dict[str, Reference] = {}
    for text in texts:
        may_have_one = "://" in text or "![" in text or "<img" in text.lower()
        for reference in await asyncio.to_thread(references, text) if may_have_one else ():
            if reference.is_picture or own not in f"{reference.address}/".lower():
                found.setdefault(reference.address, reference)
    return list(found.values())


async def _fetch(context: Context, spec: Spec, found: Sequence[Reference]) -> FetchedAttachments:
    fetcher = AttachmentFetcher(
        context.services.store,
        context.claim.lease,
        partial(_download, context, spec),
        attempt=context.run.budget.number,
    )
    return await fetcher.fetch(found)


async def _download(context: Context, spec: Spec, reference: Reference) -> Download:
    if not reference.is_on_web:
        return await _from_repository(context, spec, unquote(reference.address))
    uploaded = await context.pr.upload(reference.address, MAX_FILE_BYTES)
    return uploaded or await context.services.web.get(reference.address, MAX_FILE_BYTES)


async def _from_repository(context: Context, spec: Spec, path: str) -> Download:
    """A picture by its path, from the folder of one of the spec's files or from the root."""
    head = await context.repo.files(context.snapshot.head)
    for folder in (*map(posixpath.dirname, spec.files), ""):
        found = posixpath.normpath(posixpath.join(folder, path)).lstrip("/")
        if found in head:
            return Download("", head[found])
    raise DownloadFailed("the pull request has no such file")
