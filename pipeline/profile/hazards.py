"""What a call does that a check must not: publish, destroy, rewrite files, or need what the sandbox lacks."""

import re
from fnmatch import filter as matching

from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tree import RepoTree, join

_PUBLISHES_OR_DESTROYS = r"""
    git(?:\ -[Cc]\ \S+)*\ (?:push|commit|reset|clean|checkout|restore|stash|rebase|merge|apply|add|rm)
    | git\ tag\ (?!-l|--list)\S+
    | (?:npm|pnpm|yarn|bun|lerna|changeset|cargo|uv|poetry|hatch|flit|pdm|maturin|vsce|jsr|pkg-pr-new)(?:\ \S+)*?
      \ (?:publish|unpublish|yank)
    | (?:npm|lerna|changeset)\ version\ \S+ | twine\ upload | gem\ (?:push|yank) | docker\ push | gh\ (?:release|pr|api)
    | mvnw?\ (?:\S+\ )*?(?:deploy|release:\w+) | gradlew?\ (?:\S+\ )*?\S*(?:publish|release|upload)\w*
    | semantic-release | release-it | goreleaser | gh-pages | mkdocs\ gh-deploy
    | (?:terraform|tofu|pulumi|cdk|kubectl|helm|serverless|sls|firebase|netlify|wrangler|fly)\ (?:\S+\ )*?
      (?:apply|destroy|deploy|delete|up|upgrade|remove|publish)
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
    r"--(?:fix(?:-only)?|unsafe(?:-fixes)?|write(?:-changes)?|apply(?:-unsafe)?|in-place|auto-?correct(?:-all)?"
    r"|bless|exit-non-zero-on-fix|allow-dirty|update(?:-?[sS]napshots?)?|snapshot-update|test-update-snapshots"
    r"|inline-snapshot=\S*(?:fix|create)\S*)(?:=true)?|-update"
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
    r"(?:black|isort|ruff format|rustfmt|oxfmt|(?:cargo(?: \+\S+)?|go|deno|dprint|hatch|terraform|golangci-lint) fmt"
    r"|pyupgrade|cargo fix|go mod tidy|go generate|mvnw? .*(?:spotless:apply|:format)|gradlew? .*(?:Apply|Format)"
    r")(?= |$)"
)
_ONLY_LOOKS = re.compile(r" (?:--check(?:-only)?|--?diff|-c|-check)(?= |$)")
_UNAVAILABLE = re.compile(
    r"(?:sudo|apt|apt-get|brew|docker|docker-compose|podman|curl|wget|rustup|conda|nix|cross|codecov|coveralls|corepack"
    r"|govulncheck|pip-audit|git (?:diff|ls-files|status|fetch|clone|submodule|grep)|(?:npm|pnpm|yarn|cargo) audit"
    r"|(?:source|\.) \S*activate|venv|virtualenv|uv (?:venv|lock)|playwright|cypress|karma)(?= |$)"
)
_INSTALL = re.compile(
    r"(?:pip3? install|uv (?:pip (?:install|sync)|sync|tool install)|(?:poetry|pdm|pipenv|pipx) (?:install|sync)"
    r"|(?:npm|pnpm|yarn|bun) (?:ci|install|i|add)|yarn$|go (?:install|get)|(?:cargo|gem|bundle) install)(?= |$)"
)
_FETCHING_LAUNCHER = re.compile(
    r"\b(?:sudo|uvx|pipx|dlx|pnpx|poetry|pipenv|rye|xvfb-run|go run|tool run|rustup)\b|--with|--isolated"
)


def is_unfit(call: ShellCall, tree: RepoTree) -> bool:
    return is_harmful(call, tree) or _rewrites(call, tree) or _is_unavailable(call, tree)


def is_harmful(call: ShellCall, tree: RepoTree) -> bool:
    return (
        bool(_HARMFUL.match(call.line[:500]))
        or _deletes(call, tree)
        or _runs_harmful_code(call, tree)
    )


def sounds_harmful(task: str) -> bool:
    return bool(_HARMFUL_NAME.search(task))


def _rewrites(call: ShellCall, tree: RepoTree) -> bool:
    overwrites = bool(call.output) and join(call.cwd, call.output) in tree
    return overwrites or formats(call) or len(without_rewriting(call)) < len(call.quoted)


def formats(call: ShellCall) -> bool:
    """Some tools rewrite unless they are told not to."""
    return bool(_FORMATTER.match(call.line)) and not _ONLY_LOOKS.search(call.line)


def without_rewriting(call: ShellCall) -> list[str]:
    letters = _REWRITING_LETTERS.get(call.program, ())
    return [
        word
        for word in call.quoted
        if word not in letters and not _REWRITING_OPTION.fullmatch(word)
    ]


def installs(call: ShellCall) -> bool:
    return bool(_INSTALL.match(call.line))


def _is_unavailable(call: ShellCall, tree: RepoTree) -> bool:
    """Whether it needs a network, root, git history, or a program that set-up does not put in that place."""
    path = call.words[0]
    elsewhere = (
        "/" in path and "node_modules/" not in path and not path.startswith(("/bin/", "/usr/"))
    )
    return (
        bool(_UNAVAILABLE.match(call.line) or _FETCHING_LAUNCHER.search(" ".join(call.launcher)))
        or installs(call)
        or (elsewhere and join(call.cwd, path) not in tree)
        or any("venv/" in word for word in call.launcher)
        or call.line.startswith("cargo +")
    )


def _deletes(call: ShellCall, tree: RepoTree) -> bool:
    """Clearing out build products is harmless."""
    if call.program not in ("rm", "rimraf", "del", "del-cli"):
        return False
    targets = [join(call.cwd, word) for word in positional(call.arguments)]
    outside = any(re.match(r"/(?!tmp/)|~|\.\.|\$\{?HOME|\.git$", target) for target in targets)
    return outside or any(
        target in tree.folders or matching(tree.paths, target) for target in targets
    )


def _runs_harmful_code(call: ShellCall, tree: RepoTree) -> bool:
    """A program in another language cannot be followed, but its name and its text can be read."""
    interpreted = re.fullmatch(r"node|tsx|ts-node|zx|bun|ruby|python[\d.]*", call.program)
    paths = [
        join(call.cwd, word)
        for word in (positional(call.arguments)[:1] if interpreted else call.words[:1])
    ]
    code = [path for path in paths if path in tree and re.search(r"\.(?:[cm]?[jt]s|py|rb)$", path)]
    inline = bool(interpreted and _HARMFUL_IN_CODE.search(call.line))
    return inline or any(
        sounds_harmful(p.rpartition("/")[2]) or _HARMFUL_IN_CODE.search(tree.text(p)) for p in code
    )
