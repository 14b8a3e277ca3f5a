"""The secrets here are put together from pieces, so that no scanner takes this file for a leak."""

import pytest

from tests.guardrails.corpus import verdict

RANDOM = "q7Vx2mK9pL4nR8tW1zB5cF3hJ6dS0gYa"
KEY_LINES = f"\n\n{RANDOM * 2}\n{RANDOM}\n"


def armoured(kind, body=KEY_LINES):
    return f"-----BEGIN {kind}-----{body}-----END {kind}-----"


def lines_with_secrets(after, before=""):
    findings = verdict({"settings.txt": before}, {"settings.txt": after}).findings
    return [finding.line for finding in findings if finding.rule == "secret"]


@pytest.mark.parametrize(
    "text",
    [
        "postgres://shop:" + "Tr0ub4dor@db.example.com:5432/shop",
        f"redis://default:{RANDOM}@localhost",
        armoured("PGP PRIVATE KEY BLOCK"),
        armoured("OPENSSH PRIVATE KEY"),
        repr(armoured("PRIVATE KEY")),
        "https://hooks.slack.com/" + f"services/T024BE7LD/B024BE7LE/{RANDOM[:24]}",
        f"SG.{RANDOM[:22]}.{(RANDOM * 2)[:43]}",
        f"sk-ant-api03-{RANDOM}",
        f"ghp_{RANDOM}a1B2",
        "x" * 3000 + f" SG.{RANDOM[:22]}.{(RANDOM * 2)[:43]}",
    ],
    ids=lambda text: text[:24],
)
def test_a_new_credential_is_refused_once(text):
    assert lines_with_secrets(f"# Settings\nvalue = {text}\n") == [2]
    assert lines_with_secrets(f"moved = {text}\n", before=f"value = {text}\n") == []


@pytest.mark.parametrize(
    "text",
    [
        "postgres://user:password@db.example.com/shop",
        "postgres://shop:shop123@localhost:5432/shop",
        "postgres://shop:${DB_PASSWORD}@db.example.com/shop",
        "postgres://shop:<password>@db.example.com/shop",
        "https://example.com:8443/@scope/name",
        "if line == '-----BEGIN PRIVATE KEY-----':",
        "AKIA" + "IOSFODNN7EXAMPLE",
        f"sha256 = {RANDOM}{RANDOM}",
    ],
)
def test_a_placeholder_or_a_hash_is_no_credential(text):
    assert lines_with_secrets(text) == []
