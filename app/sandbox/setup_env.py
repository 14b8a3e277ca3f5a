"""The operator's mirrors and registry credentials, which only set-up sees."""

from fnmatch import fnmatch

from app.sandbox.executor.install import credentials
from app.settings import Settings
from pipeline.ports.sandbox import SetUp

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)


def variables_for(plan: SetUp, settings: Settings) -> dict[str, str]:
    """The operator's variables from every pattern that the repository's name matches.

    Commands that a model wrote get none that holds a credential, unless the operator allows it.
    """
    variables: dict[str, str] = {}
    for pattern, listed in settings.sandbox_setup_env.items():
        if fnmatch(plan.repo.lower(), pattern.lower()):
            variables |= listed
    if plan.by_model and not settings.sandbox_setup_worker_credentials:
        return {name: value for name, value in variables.items() if not credentials({name: value})}
    return variables


def passwords_in(url: str) -> list[str]:
    return credentials({"url": url})
