"""The variables that CI sets for a repository's checks, as they should be in the sandbox."""

import re
from collections.abc import Mapping, Sequence

from guardrails.ci.shell import UNKNOWN
from guardrails.ci.tree import string_table
from guardrails.ci.workflows import CiJob
from pipeline.profile.services import DatabaseServer

# These steer CI's machine or its installers, whose work set-up does in its own way.
_FOR_THE_RUNNER = re.compile(
    r"(?i)CI|HOME|PATH|TERM|TMPDIR|VIRTUAL_ENV|TOX_?ENV|NOX\w*|\w*COLORS?|\w*_VERSION|\w*_PROXY"
    r"|GO(?:PATH|CACHE|PROXY|TOOLCHAIN|OS|ARCH|BIN)|\w*_BACKTRACE|\w*_CACHE_DIR"
    r"|(?:UV|PIP|PIPENV|TOX|POETRY|PDM|CARGO|RUSTUP|RUSTC|BUNDLE|NPM_CONFIG|YARN|GH|GITHUB"
    r"|ACTIONS|RUNNER|CODECOV|COVERALLS|TURBO|NX)_\w*"
)
_OF_ANOTHER_MACHINE = re.compile(r"\$|^~|^/home/|\x00")
_APPENDED = re.compile(r"""(?m)^\s*echo ["']?(\w+)=([^"'\n]*)["']? *>> *["']?\$\{?GITHUB_ENV""")
_LONGEST = 4000


def of_job(job: CiJob) -> dict[str, str]:
    """What a job sets for all its steps, with what its steps add for the later ones."""
    variables = string_table(job.context, "env")
    for script in job.scripts:
        variables |= dict(_APPENDED.findall(script.text))
    return variables


def usable(variables: Mapping[str, str], servers: Sequence[DatabaseServer]) -> dict[str, str]:
    """Those whose values are known and mean something here, with servers moved to loopback."""
    kept = {}
    for name, written in variables.items():
        value = _on_loopback(name, written, servers)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or _FOR_THE_RUNNER.fullmatch(name):
            continue
        if len(value) <= _LONGEST and not _OF_ANOTHER_MACHINE.search(value):
            kept[name] = value
    return kept


def _on_loopback(name: str, value: str, servers: Sequence[DatabaseServer]) -> str:
    # The one that the variable names comes first, for a port that only CI would know.
    named = [one for one in servers if one.kind in f"{name} {value}".lower()]
    for server in (*named, *servers):
        if value == UNKNOWN and name.endswith("PORT"):
            return str(server.port)
        value = value.replace(f"localhost:{UNKNOWN}", f"localhost:{server.port}")
        value = value.replace(f"127.0.0.1:{UNKNOWN}", f"127.0.0.1:{server.port}")
        if value == server.host and re.search(r"HOST|SERVER", name):
            return "localhost"
        if server.host:
            in_url = rf"(@|//(?![^/]*@)){re.escape(server.host)}(?=[:/]|$)"
            value = re.sub(in_url, r"\1localhost", value)
    return value
