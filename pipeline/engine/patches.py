"""Read a workspace's patch. Only for telling a model about it: the patch is not trusted."""

import io
from collections.abc import Iterator

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

_GIT_HEADER = "diff --git "
_TARGET_HEADER = "+++ "
_SPACE_STAND_IN = "\0"  # No path can hold one.


def changed_files(after: bytes, before: bytes = b"") -> list[str]:
    """The paths on which two patches of the same tree differ."""
    # A file's header holds the id of its new content, so the hunks need not be read.
    now = _by_file(after, headers_only=True)
    earlier = _by_file(before, headers_only=True)
    paths = now.keys() | earlier.keys()
    return sorted(path for path in paths if now.get(path) != earlier.get(path))


def for_reading(patch: bytes) -> str:
    """The patch without object ids and the content of binary files."""
    text = "".join(_by_file(patch, headers_only=False).values())
    return "".join(line for line in io.StringIO(text) if not line.startswith("index "))


def _by_file(patch: bytes, headers_only: bool) -> dict[str, str]:
    """Each path's part of the patch. A patch that cannot be parsed has none."""
    try:
        files = PatchSet(_lines_without_spaces_in_paths(patch), metadata_only=headers_only)
    except UnidiffParseError:
        return {}

    parts: dict[str, str] = {}
    for file in files:
        path = _with_spaces(file.path).strip('"')
        text = _with_spaces(str(file))
        if file.is_binary_file:
            text += "The content is binary.\n"
        parts[path] = parts.get(path, "") + text  # A file that becomes a link is listed twice.
    return parts


def _lines_without_spaces_in_paths(patch: bytes) -> Iterator[str]:
    """Hide the spaces in headers, as unidiff splits `a/plan b/x.md b/plan b/x.md` wrongly."""
    for line in io.StringIO(patch.decode(errors="replace")):
        if line.startswith(_GIT_HEADER):
            # A workspace's patch has no renames, so the two names are equally long.
            names = line.removeprefix(_GIT_HEADER).removesuffix("\n")
            middle = len(names) // 2
            source = _without_spaces(names[:middle])
            target = _without_spaces(names[middle + 1 :])
            yield f"{_GIT_HEADER}{source} {target}\n"
        elif line.startswith(_TARGET_HEADER):
            yield _TARGET_HEADER + _without_spaces(line.removeprefix(_TARGET_HEADER))
        else:
            yield line


def _without_spaces(text: str) -> str:
    return text.replace(" ", _SPACE_STAND_IN)


def _with_spaces(text: str) -> str:
    return text.replace(_SPACE_STAND_IN, " ")
