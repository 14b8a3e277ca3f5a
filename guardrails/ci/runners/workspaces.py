"""The packages of a Node workspace, and which of them use each other."""

from fnmatch import fnmatch

from guardrails.ci.tree import RepoTree, folder_of, join, string, strings, table

_DEPENDENCY_GROUPS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


def members(tree: RepoTree, root: str) -> list[str]:
    """The folders of the packages of the workspace at `root`."""
    package = tree.json(join(root, "package.json"))
    globs = strings(package, "workspaces") + strings(package, "workspaces", "packages")
    globs += strings(tree.yaml(join(root, "pnpm-workspace.yaml")), "packages")
    if not globs:
        return []
    globs = [join(root, glob) for glob in globs]
    folders = [folder_of(path) for path in tree.paths if path.endswith("/package.json")]
    return [folder for folder in folders if _is_member(folder, globs)]


def name_of(tree: RepoTree, folder: str) -> str:
    return string(tree.json(join(folder, "package.json")), "name")


def with_dependencies(tree: RepoTree, root: str, folders: list[str]) -> list[str]:
    """These members and all that they use, in the order of building: each after those it uses.

    Workspaces may have cycles, which `graphlib` refuses.
    """
    by_name = {name_of(tree, folder): folder for folder in members(tree, root)}
    ordered: list[str] = []
    seen: set[str] = set()

    def visit(folder: str) -> None:
        if folder in seen:
            return
        seen.add(folder)
        package = tree.json(join(folder, "package.json"))
        for group in _DEPENDENCY_GROUPS:
            for name in table(package, group):
                if name in by_name:
                    visit(by_name[name])
        ordered.append(folder)

    for folder in folders:
        visit(folder)
    return ordered


def _is_member(folder: str, globs: list[str]) -> bool:
    for glob in globs:
        is_as_deep = "**" in glob or folder.count("/") == glob.count("/")
        if is_as_deep and fnmatch(folder, glob):
            return True
    return False
