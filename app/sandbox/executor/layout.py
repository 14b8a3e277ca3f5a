"""The sandbox's folders, and the variables that its programs see."""

import json
import os
import shutil
from pathlib import Path
from string import Template

_FIXED = {
    "GIT_AUTHOR_NAME": "frankie",
    "GIT_AUTHOR_EMAIL": "frankie",
    "GIT_COMMITTER_NAME": "frankie",
    "GIT_COMMITTER_EMAIL": "frankie",
    "LANG": "C.UTF-8",
    "CI": "true",  # As in CI, there is no TERM and no NO_COLOR. Tests of prompts and colours care.
    "USER": "frankie",
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "npm_config_fetch_retries": "0",  # With no network, npm would try for over a minute.
    "UV_PYTHON_DOWNLOADS": "never",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Before it runs a script, pnpm would install again, with no network.
    "pnpm_config_verify_deps_before_run": "false",
    "YARN_ENABLE_GLOBAL_CACHE": "false",  # That cache is in the home folder, which is not kept.
}


class Layout:
    """The folders work, env, home and tmp under `root`.

    Set-up and later work must see them at the same paths, as installed programs hold those paths.
    """

    def __init__(self, root: str, env: dict[str, str]) -> None:
        self.root = Path(root)
        self.work = self.root / "work"
        self.installed = self.root / "env"
        self.tmp = self.root / "tmp"
        self.packages = self.installed / "packages"
        self.env = _variables(self.root, env) | _package_variables(self.packages)
        self._saved = self.installed / "variables.json"
        if self._saved.is_file():
            self._add(json.loads(self._saved.read_text()))
        self.bash = self._find("bash")
        self.git = self._find("git")

    def keep_variables(self, variables: dict[str, str]) -> None:
        """Set the plan's variables, here and in every sandbox that uses this environment."""
        self._saved.write_text(json.dumps(variables))
        self._add(variables)

    def _add(self, variables: dict[str, str]) -> None:
        for name, value in variables.items():
            self.env[name] = Template(value).safe_substitute(self.env, WORKSPACE=self.work)

    def _find(self, program: str) -> str:
        return shutil.which(program, path=self.env["PATH"]) or program


def _package_variables(prefix: Path) -> dict[str, str]:
    """Let compilers and Java find what conda has installed, as its activation scripts would."""
    variables = {}
    if (prefix / "include").is_dir():
        variables = {
            "CC": "gcc",
            "CXX": "g++",
            "CPPFLAGS": f"-isystem {prefix}/include",
            "LDFLAGS": f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib",
            "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig",
        }
    if (prefix / "lib/jvm").is_dir():
        variables["JAVA_HOME"] = f"{prefix}/lib/jvm"
    return variables


def _temporary_folder(root: Path) -> str:
    """Under its usual name where it has that too, as tests' snapshots often hold the name."""
    own = root / "tmp"
    return "/tmp" if own.is_dir() and own.samefile("/tmp") else str(own)


def _variables(root: Path, given: dict[str, str]) -> dict[str, str]:
    """Point each package manager at the folder env, which is all that outlives set-up."""
    env = root / "env"
    homes = {
        "VIRTUAL_ENV": f"{env}/venv",
        "UV_PROJECT_ENVIRONMENT": f"{env}/venv",
        "npm_config_prefix": f"{env}/node",
        "COREPACK_HOME": f"{env}/corepack",
        "CARGO_HOME": f"{env}/cargo",
        "GOPATH": f"{env}/go",
        "GEM_HOME": f"{env}/gems",
        "MAVEN_USER_HOME": f"{env}/maven-wrapper",
        "MAVEN_OPTS": f"-Dmaven.repo.local={env}/maven",
        # Gradle locks what it reads, so each sandbox needs a copy.
        "GRADLE_USER_HOME": f"{root}/work/.gradle/home",
        "PRE_COMMIT_HOME": f"{env}/pre-commit",
        "PLAYWRIGHT_BROWSERS_PATH": f"{env}/browsers",
        "HOME": f"{root}/home",
        "TMPDIR": _temporary_folder(root),
    }
    path = [f"{env}/{tool}/bin" for tool in ("venv", "node", "cargo", "go", "gems", "packages")]
    path.append(given.get("PATH", os.defpath))
    return homes | _FIXED | given | {"PATH": ":".join(path)}
