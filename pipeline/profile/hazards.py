"""What a check must not do: publish, destroy, rewrite files, or need what the sandbox lacks."""

import re
from fnmatch import filter as matching

from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tree import RepoTree, join

_PUBLISHES_OR_DESTROYS = r"""
    git(?:\ -[Cc]\ \S+)*
      \ (?:push|commit|reset|clean|checkout|restore|stash|rebase|merge|apply|add|rm)
    | git\ tag\ (?!-l|--list)\S+
    | (?:npm|pnpm|yarn|bun|lerna|changeset|cargo|uv|poetry|hatch|flit|pdm|maturin|vsce|jsr
        |pkg-pr-new)(?:\ \S+)*?\ (?:publish|unpublish|yank)
    | (?:npm|lerna|changeset)\ version\ \S+ | twine\ upload | gem\ (?:push|yank)
    | docker\ push | gh\ (?:release|pr|api)
    | mvnw?\ (?:\S+\ )*?(?:deploy|release:\w+)
    | gradlew?\ (?:\S+\ )*?\S*(?:publish|release|upload)\w*
    | semantic-release | release-it | goreleaser | gh-pages | mkdocs\ gh-deploy
    | (?:terraform|tofu|pulumi|cdk|kubectl|helm|serverless|sls|firebase|netlify|wrangler|fly)
      \ (?:\S+\ )*?(?:apply|destroy|deploy|delete|up|upgrade|remove|publish)
    | aws\ s3 | dropdb
"""
_HARMFUL = re.compile(rf"(?:{_PUBLISHES_OR_DESTROYS})(?!\S)", re.VERBOSE)
_HARMFUL_IN_CODE = re.compile(
    r"""\b(?:git\W{1,6}push|(?:npm|pnpm|yarn|cargo)\W{1,6}publish|twine\W{1,6}upload)\b"""
)
_HARMFUL_NAME = re.compile(
    r"(?i)(?<![a-z])(?:publish|release|deploy|push|upload|destroy|bump|fix|update|drop)(?![a-z])"
)
_REWRITING_OPTION = re.compile(
    r"--(?:fix(?:-only)?|unsafe(?:-fixes)?|write(?:-changes)?|apply(?:-unsafe)?|in-place"
    r"|auto-?correct(?:-all)?|bless|exit-non-zero-on-fix|allow-dirty|update(?:-?[sS]napshots?)?"
    r"|snapshot-update|test-update-snapshots|inline-snapshot=\S*(?:fix|create)\S*)(?:=true)?"
    r"|-update"
)
_REWRITING_LETTERS = {
    **dict.fromkeys(
        ("prettier", "gofmt", "gofumpt", "goimports", "codespell", "shfmt", "typos"), ("-w",)
    ),
    **dict.fromkeys(("jest", "vitest", "ava"), ("-u",)),
    **dict.fromkeys(("sed", "perl", "clang-format", "autopep8", "yapf"), ("-i", "-pi", "-i.bak")),
    "rubocop": ("-a", "-A", "-x"),
}
_FORMATTER = re.compile(
    r"(?:black|isort|ruff format|rustfmt|oxfmt|pyupgrade|cargo fix|go mod tidy|go generate"
    r"|(?:cargo(?: \+\S+)?|go|deno|dprint|hatch|terraform|golangci-lint) fmt"
    r"|mvnw? .*(?:spotless:apply|:format)|gradlew? .*(?:Apply|Format))(?= |$)"
)
_ONLY_LOOKS = re.compile(r" (?:--check(?:-only)?|--?diff|-c|-check)(?= |$)")
_UNAVAILABLE = re.compile(
    r"(?:sudo|apt|apt-get|brew|docker|docker-compose|podman|curl|wget|rustup|conda|nix|cross"
    r"|codecov|coveralls|twine|corepack|govulncheck|pip-audit|(?:npm|pnpm|yarn|cargo) audit"
    r"|git (?:diff|ls-files|status|fetch|clone|submodule|grep)|(?:source|\.) \S*activate"
    r"|venv|virtualenv|uv (?:venv|lock)|playwright|cypress|karma)(?= |$)"
)
_INSTALL = re.compile(
    r"(?:pip3? install|uv (?:pip (?:install|sync)|sync|tool install)"
    r"|(?:poetry|pdm|pipenv|pipx) (?:install|sync)|(?:npm|pnpm|yarn|bun) (?:ci|install|i|add)"
    r"|yarn$|go (?:install|get)|(?:cargo|gem|bundle) install)(?= |$)"
)
_FETCHING_LAUNCHER = re.compile(
    r"\b(?:sudo|uvx|pipx|dlx|pnpx|poetry|pipenv|rye|xvfb-run|go run|tool run|rustup)\b"
    r"|--with|--isolated"
)
_INTERPRETER = re.compile(r"node|tsx|ts-node|zx|bun|ruby|python[\d.]*")
_BEYOND_THE_BUILD = re.compile(r"/(?!tmp/)|~|\.\.|\$\{?HOME|\.git$")


def is_unfit(call: ShellCall, tree: RepoTree) -> bool:
    return is_harmful(call, tree) or _rewrites(call, tree) or _is_unavailable(call, tree)


def is_harmful(call: ShellCall, tree: RepoTree) -> bool:
    if _HARMFUL.match(call.line[:500]):
        return True
    return _deletes(call, tree) or _runs_harmful_code(call, tree)


def sounds_harmful(task: str) -> bool:
    return bool(_HARMFUL_NAME.search(task))


def formats(call: ShellCall) -> bool:
    """Whether it is a tool that rewrites files unless it is told not to, and is not told."""
    return bool(_FORMATTER.match(call.line)) and not _ONLY_LOOKS.search(call.line)


def without_rewriting(call: ShellCall) -> list[str]:
    """The call's words, without the options that make it fix files."""
    letters = _REWRITING_LETTERS.get(call.program, ())
    words = [word for word in call.quoted if word not in letters]
    return [word for word in words if not _REWRITING_OPTION.fullmatch(word)]


def installs(call: ShellCall) -> bool:
    return bool(_INSTALL.match(call.line))


def _rewrites(call: ShellCall, tree: RepoTree) -> bool:
    if call.output and join(call.cwd, call.output) in tree:
        return True
    return formats(call) or len(without_rewriting(call)) < len(call.quoted)


def _is_unavailable(call: ShellCall, tree: RepoTree) -> bool:
    """Whether it needs a network, root, or a program that set-up does not put in that place."""
    if _UNAVAILABLE.match(call.line) or installs(call) or call.line.startswith("cargo +"):
        return True
    launcher = " ".join(call.launcher)
    if _FETCHING_LAUNCHER.search(launcher) or "venv/" in launcher:
        return True
    path = call.words[0]
    if "/" not in path or "node_modules/" in path or path.startswith(("/bin/", "/usr/")):
        return False
    return join(call.cwd, path) not in tree


def _deletes(call: ShellCall, tree: RepoTree) -> bool:
    """Whether it deletes more than build products."""
    if call.program not in ("rm", "rimraf", "del", "del-cli"):
        return False
    for word in positional(call.arguments):
        target = join(call.cwd, word)
        if _BEYOND_THE_BUILD.match(target):
            return True
        if target in tree.folders or matching(tree.paths, target):
            return True
    return False


def _runs_harmful_code(call: ShellCall, tree: RepoTree) -> bool:
    """A program in another language cannot be followed, but its name and its text can be read."""
    is_interpreter = _INTERPRETER.fullmatch(call.program)
    if is_interpreter and _HARMFUL_IN_CODE.search(call.line):
        return True
    words = positional(call.arguments) if is_interpreter else call.words
    path = join(call.cwd, words[0]) if words else ""
    if path not in tree or not re.search(r"\.(?:[cm]?[jt]s|py|rb)$", path):
        return False
    name = path.rpartition("/")[2]
    return sounds_harmful(name) or bool(_HARMFUL_IN_CODE.search(tree.text(path)))
