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
    matching = (
        variables
        for pattern, variables in by_pattern.items()
        if fnmatch(repo.lower(), pattern.lower())
    )
    return {name: value for variables in matching for name, value in variables.items()}
