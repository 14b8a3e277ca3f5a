"""Read from a failed set-up's output what went wrong, and which setting would fix it."""

import re

from pipeline.ports.sandbox import PackagesFailed, SetUpFailed
from pipeline.repo_settings import PATH

_PASSING = re.compile(
    r"""(?ix) \b(ETIMEDOUT|ESOCKETTIMEDOUT|ERR_SOCKET_TIMEOUT|ECONNRESET|ReadTimeoutError)\b
    | (operation|read|connection|request)\ timed\ out | network\ timeout | i/o\ timeout
    | \b(E|FETCH_)(429|50[234])\b | too\ many\ requests | service\ (temporarily\ )?unavailable
    | bad\ gateway | gateway\ time-?out"""
)
# The first that matches is told. Each has the signs in the output, the cause, and the fix.
_CAUSES = (
    (
        r"Refused as not public",
        "It tried to reach a private address.",
        "If that is your registry, the operator can list it in `FRANKIE_SANDBOX_ALLOW`.",
    ),
    (
        r"name does not resolve|CONNECT tunnel failed, response 404|HTTP code 404 from proxy"
        r"|tunnel error: unsuccessful",
        "It needs a host that Frankie's machine cannot reach, as for a dependency from git.",
        f"Have the operator open the way, or give commands without it as `setup` in `{PATH}`.",
    ),
    (
        r"CERTIFICATE_VERIFY_FAILED|UnknownIssuer|SELF_SIGNED_CERT|UNABLE_TO_(GET|VERIFY)",
        "A registry's certificate is not trusted.",
        "The operator can name the authority in `FRANKIE_SANDBOX_CA_BUNDLE`.",
    ),
    (
        r"\b(E|FETCH_)40[13]\b|401 Unauthorized|ENEEDAUTH|could not read Username",
        "A registry asked for credentials.",
        "The operator can give them in `FRANKIE_SANDBOX_SETUP_ENV`.",
    ),
    (
        r"Stopped at the memory limit",
        "It ran out of memory.",
        "The operator can raise `FRANKIE_SANDBOX_MEMORY_MB`.",
    ),
    (
        r"Stopped at the disk limit",
        "It ran out of disk.",
        "The operator can raise `FRANKIE_SANDBOX_DISK_MB`.",
    ),
    (
        r"Stopped at the time limit",
        "It ran out of time.",
        f"Install less, with `setup` in `{PATH}`.",
    ),
    (
        r"(?i)EBADENGINE|unsupported.engine|engine \"node\" is incompatible|requires.python"
        r"|requires at least Node|No interpreter found|current Python version",
        "It needs another version of its language.",
        f"Name that under `packages` in `{PATH}`, as in `python 3.13.*` or `nodejs 24.*`.",
    ),
    (
        r"command not found|\.h: No such file|pg_config|pkg-config|cannot find -l\w",
        "A program or a native library is missing.",
        f"Name its conda-forge package under `packages` in `{PATH}`.",
    ),
    (
        r"No solution found|No matching (version|distribution)|ERESOLVE|ETARGET|\bE404\b|yanked"
        r"|version solving failed",
        "A dependency is gone, or no versions of them fit together.",
        f"Pin ones that do, or give other commands as `setup` in `{PATH}`.",
    ),
)
_PACKAGES_ADVICE = (
    "A runtime or a server could not be installed. Name other versions under `packages` in "
    f"`{PATH}`. If conda-forge is out of reach, the operator can name a mirror in "
    "`FRANKIE_SANDBOX_CONDA_CHANNEL`."
)


def is_passing(output: str) -> bool:
    """Whether a registry timed out or was overloaded, so that waiting may help."""
    ending = output[-2000:]
    return bool(_PASSING.search(ending)) and "Refused as not public" not in ending


def advice(error: SetUpFailed) -> str:
    """The cause and the fix, in two sentences."""
    output = str(error)
    if isinstance(error, PackagesFailed) and "Refused as not public" not in output:
        return _PACKAGES_ADVICE
    for signs, cause, fix in _CAUSES:
        if re.search(signs, output):
            return f"{cause} {fix}"
    return f"Give working commands as `setup` in `{PATH}`, and try them with `frankie doctor`."


def explained(error: SetUpFailed) -> str:
    """The reason with which a run stops for a person."""
    return f"Setting up the repository failed. {advice(error)}\n{error}"
