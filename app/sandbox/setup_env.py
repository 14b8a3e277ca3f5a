"""The operator's mirrors and registry credentials, which only set-up sees."""

from fnmatch import fnmatch

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)


def variables_for(repo: str, by_pattern: dict[str, dict[str, str]]) -> dict[str, str]:
    """The operator's variables from every pattern that the repository's name matches."""
    variables: dict[str, str] = {}
    for pattern, listed in by_pattern.items():
        if fnmatch(repo.lower(), pattern.lower()):
            variables |= listed
    return variables
