import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.profile.detect import profile, profile_and_gaps
from pipeline.profile.model import RepoStep
from tests.pipeline.profile.repos import (
    PYPROJECT,
    WORKFLOW,
    as_bytes,
    commands,
    package,
    profile_of,
    workflow,
)

REPO = {
    "pyproject.toml": PYPROJECT,
    "package.json": package({"lint": "eslint ."}),
    "Makefile": "test:\n\tpytest \\\n\t  -q\n",
    "tox.ini": "[testenv:types]\ncommands = mypy cart\n",
    **workflow(
        "make test",
        "npm run lint",
        "tox -e types",
        "just a",
        "task a",
        "nox",
        "rake",
        "pre-commit run",
    ),
}
PARSED = [
    *REPO,
    "justfile",
    "Taskfile.yml",
    "noxfile.py",
    "Rakefile",
    ".pre-commit-config.yaml",
    "Cargo.toml",
]
KEYS = (
    "on pull_request jobs steps run uses with if env strategy matrix include name "
    "scripts test workspaces repos hooks "
    "id entry args tasks a cmds packageManager working-directory"
)
WORDS = st.sampled_from(
    [*KEYS.split(), "${{", "${{ matrix.a }}", "cd ..", "uv run", "make -C", "npm run", "'", ""]
)
SHAPES = st.recursive(
    WORDS | st.none() | st.integers(), lambda one: st.lists(one) | st.dictionaries(WORDS, one)
)


@given(st.sampled_from(PARSED), st.binary() | SHAPES.map(lambda shape: json.dumps(shape).encode()))
def test_a_malformed_file_spoils_only_itself(path: str, content: bytes) -> None:
    assert "go mod download" in commands(
        profile({**as_bytes(REPO), "go.mod": b"", path: content}).setup
    )


@given(st.dictionaries(WORDS, SHAPES))
def test_a_malformed_job_spoils_only_itself(job: dict[str, object]) -> None:
    jobs = {"bad": job, "worse": {"steps": [job]}, "good": {"steps": [{"run": "go test -v ./..."}]}}
    found = profile({"go.mod": b"", WORKFLOW: json.dumps({"on": "push", "jobs": jobs}).encode()})
    assert commands(found.test) == ["go test -v ./..."]


@pytest.mark.parametrize(
    ("path", "content"), [("package.json", b'{"a": 1,}'), (WORKFLOW, b"on:\n\tpush:")]
)
def test_a_file_that_is_passed_over_is_named_with_its_line(path: str, content: bytes) -> None:
    [note] = profile_and_gaps({**as_bytes(REPO), path: content})[1]
    assert note.startswith(path) and "line " in note
    assert profile_and_gaps(as_bytes(REPO))[1] == []


def test_crlf_and_a_bom_change_nothing() -> None:
    saved = {
        path: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")
        for path, content in as_bytes(REPO).items()
    }
    assert profile(saved) == profile_of(REPO)
    assert len(profile(saved).checks()) == 3


def test_source_files_are_not_read() -> None:
    class Guarded(dict[str, bytes]):
        def __getitem__(self, path: str) -> bytes:
            assert path != "cart/big.py"
            return super().__getitem__(path)

    assert profile(Guarded(as_bytes({**REPO, "cart/big.py": ""}))) == profile_of(REPO)


def test_the_settings_override_one_kind_at_a_time() -> None:
    settings = "lint: []\nservices: redis-server\ntest: {command: ./t, paths: [cart/*], seconds: 9}"
    found = profile_of({**REPO, ".frankie/config.yml": settings})
    assert found.test == (RepoStep("./t", ".", ".frankie/config.yml", ("cart/*",), 9),)
    assert (found.lint, commands(found.typecheck), commands(found.services)) == (
        (),
        ["mypy cart"],
        ["redis-server"],
    )


def test_a_mistake_in_the_settings_is_an_error() -> None:
    with pytest.raises(UserError, match="tests"):
        profile_of({".frankie/config.yml": "tests: pytest"})


def frankie(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    program = Path(sys.executable).with_name("frankie")
    return subprocess.run([program, "profile", *arguments], capture_output=True, text=True)


def test_the_command_reads_a_folder_and_heeds_gitignore_in_a_repository(tmp_path: Path) -> None:
    for name, text in {"go.mod": "", "Cargo.toml": "", ".gitignore": "Cargo.toml"}.items():
        (tmp_path / name).write_text(text)
    assert "cargo fetch" in frankie(tmp_path).stdout
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    [step] = json.loads(frankie(tmp_path, "--json").stdout)["test"]
    assert (step["command"], step["cwd"], step["source"]) == ("go test ./...", ".", "go.mod")


def test_the_command_refuses_what_is_not_a_folder(tmp_path: Path) -> None:
    result = frankie(tmp_path / "gone")
    assert (result.returncode, "is not a directory" in result.stderr) == (2, True)
