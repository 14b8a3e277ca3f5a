"""Verify a delivery, and store what it signals.

An event is only a hint to look, except for the command that it may hold.
"""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from urllib.parse import parse_qs

import msgspec
from msgspec import Struct

from guardrails.trust import Actor
from pipeline.ports.store import Address, RunKey, Signal, Store
from pipeline.run import TRIGGER
from pipeline.snapshot import Request
from pipeline.text.commands import Command, parse, with_mentions_as_commands

BODY_LIMIT = 25 << 20

_CI_EVENTS = {
    "check_run": "check_run",
    "check_suite": "check_suite",
    "workflow_run": "workflow_run",
    "status": "sha",
}
_SUBJECTS = {  # The events that can concern a run, and the field that says which.
    "pull_request": "pull_request",
    "pull_request_review": "pull_request",
    "pull_request_review_comment": "pull_request",
    "pull_request_review_thread": "pull_request",
    "issue_comment": "issue",
    "issues": "issue",
    **_CI_EVENTS,
}
_INSTALLATION_EVENTS = {"installation", "installation_repositories"}


class _Id(Struct):
    id: Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class _Number(Struct):
    number: Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]


class _Repository(_Id):
    full_name: str


class _User(Struct):
    login: str
    type: str = "User"


class _Comment(_Id):
    body: str | None = None
    user: _User | None = None
    created_at: datetime | None = None
    performed_via_github_app: _Id | None = None


class _Review(Struct):
    body: str | None = None


class _Label(Struct):
    name: str


class _Checks(Struct):
    head_sha: str


class _Event(Struct):
    """Only the fields that are needed, as skipping the rest is most of the speed."""

    action: str = ""
    repository: _Repository | None = None
    installation: _Id | None = None
    sender: _User | None = None
    pull_request: _Number | None = None
    issue: _Number | None = None
    comment: _Comment | None = None
    review: _Review | None = None
    label: _Label | None = None
    check_run: _Checks | None = None
    check_suite: _Checks | None = None
    workflow_run: _Checks | None = None
    sha: str = ""


class _OtherEvent(Struct):
    """Any JSON object."""


_decode = msgspec.json.Decoder(_Event).decode
_decode_other = msgspec.json.Decoder(_OtherEvent).decode


@dataclass(frozen=True)
class HttpAnswer:
    status: int
    text: str
    woken: tuple[RunKey, ...] = ()
    installed: bool = False  # The App has new repositories, which need its labels.


_QUICKLY_PARSED = 2000  # Characters. For fewer, a thread would cost more than it saves.
_NO_RUN = HttpAnswer(200, "No run.")


async def _no_slug() -> str:
    return ""


@dataclass(frozen=True)
class Webhook:
    secret: bytes
    app_id: str
    store: Store
    slug: Callable[[], Awaitable[str]] = _no_slug  # The App's name in a mention, if it is known.

    async def receive(self, headers: Mapping[str, str], body: bytes, now: float) -> HttpAnswer:
        """Answer one delivery. `headers` must answer to lower-case names."""
        expected = b"sha256=" + hmac.digest(self.secret, body, "sha256").hex().encode()
        given = headers.get("x-hub-signature-256", "").encode(errors="replace")
        if not self.secret or not hmac.compare_digest(expected, given):
            return HttpAnswer(401, "X-Hub-Signature-256 is missing or does not match.")
        kind = headers.get("x-github-event")
        delivery = headers.get("x-github-delivery")
        if not kind or not delivery or not delivery.isascii():
            return HttpAnswer(400, "X-GitHub-Event or X-GitHub-Delivery is missing.")
        try:
            payload = _payload(headers.get("content-type", ""), body)
            event = _decode(payload) if kind in _SUBJECTS else _decode_other(payload)
        except (ValueError, KeyError, RecursionError, msgspec.DecodeError) as error:
            return HttpAnswer(400, f"The body is not a GitHub event: {error}")
        if not isinstance(event, _Event):
            return HttpAnswer(200, "No run.", installed=kind in _INSTALLATION_EVENTS)
        if not event.repository or not getattr(event, _SUBJECTS[kind]):
            return HttpAnswer(
                400, f"A {kind} event needs the fields repository and {_SUBJECTS[kind]}."
            )
        signals = await self._signals(kind, delivery, event, now)
        woken = []
        for signal in signals:
            if await self.store.signal(signal, now):
                woken.append(signal.address.key)
        return HttpAnswer(202, "Stored.", tuple(woken)) if woken else _NO_RUN

    async def _signals(self, kind: str, delivery: str, event: _Event, now: float) -> list[Signal]:
        if not event.repository or not event.installation:
            return []
        if kind in _CI_EVENTS:
            checks = event.check_run or event.check_suite or event.workflow_run
            addresses = await self.store.at_commit(
                event.repository.id, checks.head_sha if checks else event.sha
            )
            return [Signal(address, delivery) for address in addresses]
        subject = event.issue or event.pull_request
        if not subject or self._is_echo(event):
            return []
        address = Address(
            RunKey(event.repository.id, subject.number),
            event.installation.id,
            event.repository.full_name,
        )
        said = event.comment or event.review
        command = None
        if said and said.body:
            slug = await self.slug() if "@" in said.body else ""
            command = await _command_in(said.body, slug)
        request = _request("comment" if event.issue else "inline", event, command, now)
        creates = request is not None or _asks_for_a_run(event, command)
        return [Signal(address, delivery, request, creates=creates)]

    def _is_echo(self, event: _Event) -> bool:
        """Whether the event is about a comment or a label that Frankie itself has written."""
        if not event.sender or event.sender.type != "Bot":
            return False
        if event.label:
            return event.label.name.upper() != TRIGGER or event.action == "unlabeled"
        app = event.comment.performed_via_github_app if event.comment else None
        return app is not None and str(app.id) == self.app_id


def _payload(content_type: str, body: bytes) -> bytes:
    if content_type.lower().startswith("application/x-www-form-urlencoded"):
        return parse_qs(body.decode(), errors="strict")["payload"][0].encode()
    return body


async def _command_in(text: str, slug: str) -> Command | None:
    """Anyone can write a comment, and a long table takes seconds to parse."""

    def read() -> Command | None:
        return parse(with_mentions_as_commands(text, slug))

    return await asyncio.to_thread(read) if len(text) > _QUICKLY_PARSED else read()


def _asks_for_a_run(event: _Event, command: Command | None) -> bool:
    """Whether it is the trigger, or a review with a command. The step will find either itself."""
    if event.review:
        return command is not None
    return (
        event.action == "labeled"
        and event.label is not None
        and event.label.name.upper() == TRIGGER
    )


def _request(kind: str, event: _Event, command: Command | None, now: float) -> Request | None:
    """The command in a new comment. It is stored, as the comment may be gone when a step looks."""
    comment = event.comment
    if event.action != "created" or not comment or not comment.user or comment.user.type != "User":
        return None
    at = comment.created_at.timestamp() if comment.created_at else now
    if not command:
        return None
    return Request(f"{kind}:{comment.id}", Actor(comment.user.login), command, at)
