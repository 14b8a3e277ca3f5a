import json
import re
import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrails.secrets import redact
from pipeline.ci_log import excerpt, fingerprint, redacted

FAILURE = """\
______________________________ test_total ______________________________
    def test_total():
>       assert total([1, 2]) == 3
E       assert 4 == 3
tests/test_cart.py:12: AssertionError
"""
TOKEN = "ghp_" + "a1B2" * 9


def chatter(count: int, text: str = "compiled module") -> str:
    return "".join(
        f"{text} {number} of the build, nothing to see here\n" for number in range(count)
    )


def cut(log: str, limit: int = 8192) -> str:
    return excerpt([log.encode()], limit)


def test_a_short_log_comes_back_whole() -> None:
    assert cut(FAILURE) == FAILURE.rstrip("\n")


def test_every_line_is_shown_or_counted_as_cut() -> None:
    shown = cut(chatter(3000) + FAILURE + chatter(3000, "removed file")).splitlines()
    notes = [re.fullmatch(r"\[([\d,]+) lines? cut\]", line) for line in shown]
    assert sum(int(note[1].replace(",", "")) if note else 1 for note in notes) == 6005
    assert FAILURE in "\n".join(shown)


@pytest.mark.parametrize(
    "error",
    [
        "src/cart.ts(7,13): error TS2345: Argument of type 'string' is not assignable",
        "error[E0308]: mismatched types",
        "--- FAIL: TestTotal (0.00s)",
        "not ok 3 - adds up",
        "  ● cart › adds up",  # noqa: RUF001
        "[ERROR] CartTest.addsUp:31 expected:<3> but was:<4>",
        "cart.py:3:1: F401 `os` imported but unused",
    ],
)
def test_an_error_far_from_the_end_is_kept(error: str) -> None:
    assert error in cut(f"{chatter(2000)}{error}\n{chatter(2000, 'stopped service')}", 2048)


def test_a_failure_is_not_taken_for_a_like_line_that_counts_none() -> None:
    bad = "Tests run: 5, Failures: 2"
    good = "Tests run: 5, Failures: 0"
    assert bad in cut(
        f"{chatter(2000)}{bad}\n{chatter(2000, 'stopped service')}{good}\n{chatter(500)}", 2048
    )


def test_the_failed_step_outranks_errors_in_clean_up() -> None:
    step = "##[group]Run make style\n" + chatter(300) + "cart.c needs reformatting\n"
    clean_up = "Post job cleanup.\n" + "".join(
        f"error: no container {'x' * (n % 50)}\n" for n in range(500)
    )
    shown = cut(step + "##[error]Process completed with exit code 1.\n" + clean_up, 1024)
    assert "Run make style" in shown
    assert "cart.c needs reformatting" in shown


def test_of_many_failures_the_first_is_shown_in_depth() -> None:
    names = ["".join(chr(103 + int(digit)) for digit in str(number)) for number in range(400)]
    log = "".join(
        f"FAIL: test_{name}\n  the total of {name} was off\n{chatter(30)}" for name in names
    )
    assert f"the total of {names[0]} was off" in cut(log)


def test_a_huge_log_streams_and_keeps_the_error_in_its_middle() -> None:
    def log() -> Iterator[bytes]:
        noise = chatter(10_000, "retry failed, error ignored in module").encode()
        yield from [noise] * 35
        yield FAILURE.encode()
        yield from [noise] * 35
        yield chatter(2000, "removed file").encode()

    tracemalloc.start()
    shown = excerpt(log())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert FAILURE in shown
    assert "lines cut]" in shown
    assert peak < 20e6


def test_one_endless_line_keeps_both_ends() -> None:
    shown = cut("start " + "x" * 3_000_000 + " error: the end")
    assert "start" in shown
    assert "error: the end" in shown
    assert "cut]" in shown


def test_stamps_colours_progress_bars_crlf_and_a_bom_change_nothing() -> None:
    plain = chatter(500) + "100%\n" + FAILURE
    drawn = plain.replace("100%", "".join(f"{n}%\r" for n in range(100)) + "100%")
    dressed = "".join(
        f"2026-01-02T03:04:05.1234567Z \x1b[31m{line}\x1b[0m\r\n" for line in drawn.split("\n")[:-1]
    )
    assert cut("\ufeff" + dressed) == cut(plain)


def test_secrets_are_redacted_even_across_chunks_and_in_shortened_lines() -> None:
    log = (
        chatter(500) + f"error: {'y' * 660} {TOKEN} {'z' * 3000}\nerror: bad token {TOKEN}\n"
    ).encode()
    shown = excerpt(log[at : at + 7] for at in range(0, len(log), 7))
    assert "error: bad token [redacted]" in shown
    assert "ghp_" not in shown


@given(
    st.lists(st.binary() | st.text().map(lambda text: (text * 40).encode())), st.integers(0, 400)
)
def test_any_bytes_fit_the_limit_however_they_arrive(chunks: list[bytes], limit: int) -> None:
    shown = excerpt(chunks, limit)
    assert len(shown.encode()) <= limit
    assert shown == excerpt([b"".join(chunks)], limit)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("--- FAIL: TestTotal (0.03s)", "--- FAIL: TestTotal (12s)"),
        ("Error: <Cart at 0x7f12aa97> in 3f9c2ab1", "Error: <Cart at 0x7fe6b7c1> in 99d04e7c"),
        ("/opt/python3.11/cart.py:12: KeyError", "D:\\a\\py312\\cart.py:15: KeyError"),
        ("error: cart 1.2.3 timed out at 10:03:11", "error: cart 1.4.0 timed out at 23:59:01"),
        (
            "FAILED test_total\n1 failed, 40 passed",
            "warming up\nFAILED test_total\n1 failed, 38 passed",
        ),
        ("not ok 3 - adds up", "not ok 4 - adds up"),
    ],
)
def test_one_failure_has_one_fingerprint(one: str, other: str) -> None:
    assert fingerprint(one) == fingerprint(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("FAILED test_case_1", "FAILED test_case_2"),
        ("--- FAIL: TestTotal/empty", "--- FAIL: TestPrice/empty"),
        ("a.ts(1,1): error TS2322", "a.ts(1,1): error TS2345"),
        ("FAILED test_total\nE   KeyError: 'a'", "FAILED test_total\nE   assert 4 == 3"),
        ("FAILED test_total", "FAILED test_total\nFAILED test_price"),
        ("Failure:\nCartTest#test_total", "Failure:\nCartTest#test_price"),
        ("Would reformat: a.py", "Would reformat: b.py"),
    ],
)
def test_different_failures_differ(one: str, other: str) -> None:
    ending = "\n##[error]Process completed with exit code 1."
    assert fingerprint(one + ending) != fingerprint(other + ending)


def frankie(*arguments: str, given: str = "") -> subprocess.CompletedProcess[str]:
    program = Path(sys.executable).with_name("frankie")
    return subprocess.run(
        [program, "ci-log", *arguments], input=given, capture_output=True, text=True
    )


def test_the_command_reads_a_file_or_standard_input(tmp_path: Path) -> None:
    log = tmp_path / "job.log"
    log.write_text(chatter(500) + FAILURE)
    printed = frankie(str(log), "--bytes", "600").stdout
    reported = json.loads(frankie("-", "--bytes", "600", "--json", given=log.read_text()).stdout)
    assert FAILURE in printed
    assert len(printed) <= 600
    assert reported == {"excerpt": printed.removesuffix("\n"), "fingerprint": fingerprint(printed)}


def test_the_command_names_a_file_it_cannot_read(tmp_path: Path) -> None:
    result = frankie(str(tmp_path / "gone.log"))
    assert result.returncode == 2
    assert "gone.log" in result.stderr


@pytest.mark.parametrize("ending", ["\r", "\r\n", "\r\r\n"])
def test_any_line_ends_give_the_same_excerpt(ending: str) -> None:
    log = chatter(500) + FAILURE + chatter(500, "removed file")
    assert cut(log.replace("\n", ending)) == cut(log)


def tap_point(result: str, title: str, details: str = "") -> str:
    return f"# Subtest: {title}\n{result} 1 - {title}\n  ---\n  duration_ms: 1.5\n{details}  ...\n"


def test_in_tap_only_a_failed_test_speaks_of_the_failure() -> None:
    words = [first + second for first in "ghijklmn" for second in "opqrstuv"]
    passing = "".join(
        f"# Error: logged {word}\n" + tap_point("ok", f"handles {word} error") for word in words
    )
    account = "  error: |-\n" + "".join(f"    field {word} differs\n" for word in words[:20])
    groups = "".join(
        tap_point("not ok", word, "  failureType: 'subtestsFailed'\n") for word in words[:9]
    )
    known = tap_point("not ok", "parses dates # TODO", "  error: 'not written'\n")

    shown = cut(
        passing + known + passing + tap_point("not ok", "adds up", account) + groups + passing, 1500
    )

    assert "not ok 1 - adds up" in shown and account in shown
    assert "not written" not in shown and shown.count("logged") < 10


def test_numbered_tests_with_a_percentage_are_no_progress_bar() -> None:
    log = "\n".join(f"test_total[{number}] FAILED [ {number}%]" for number in range(9))
    assert cut(log) == log


@pytest.mark.parametrize("before", range(63_700, 64_020, 40))
def test_a_long_log_is_redacted_in_pieces_and_no_cut_falls_within_a_credential(before):
    body = "\n".join(["QUJD" * 16] * 3)
    key = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{body}\n-----END RSA PRIVATE KEY-----"
    log = f"{'é ' * (before // 3)}\n{key} ghp_{'a1' * 18}\n" * 2

    assert redacted(log.encode()).decode() == redact(log)
    assert "QUJD" not in redact(log)
