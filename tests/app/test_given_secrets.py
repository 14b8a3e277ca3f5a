import pytest

from app.redaction import hide


@pytest.mark.parametrize(
    ("values", "secret"),
    [
        (
            ["https://me:first-one@a.example/simple https://me:second-one@b.example/simple"],
            "second-one",
        ),
        (["https://token-alone@a.example/simple"], "token-alone"),
        (["https://me:odd[one]@a.example"], "odd[one]"),
        (["https://me:with%2Fslash@a.example"], "with/slash"),
        (["https://a.example/feed?v=1&auth=in-the-query"], "in-the-query"),
        (["prefix", "prefix-and-more"], "prefix-and-more"),
    ],
)
def test_a_secret_is_hidden_when_it_is_repeated_on_its_own(values, secret):
    assert hide(f"401 for {secret}, try 1", [*values, "1"]) == "401 for [redacted], try 1"


def test_an_address_keeps_its_host():
    assert (
        hide("a.example refused letmein", [], ["https://me:letmein@a.example"])
        == "a.example refused [redacted]"
    )
