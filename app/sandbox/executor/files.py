"""The model's file tools. They change what they are asked to, and no other byte."""

import codecs
import re
from pathlib import Path

from . import MB, Refusal
from .tree import Tree

PAGE_BYTES = 28_000


def read(tree: Tree, path: str, start: int, lines: int) -> str:
    if not (file := tree.work / path).is_file():
        raise Refusal(f"{path} is not a file. Find it with file_list.")
    with file.open("rb") as stream:
        content = stream.read(20 * MB)
    if b"\0" in content[:8000]:
        raise Refusal(f"{path} is a binary file.")
    every = (
        content.decode("utf-8-sig", "replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
    )
    shown = _page(
        [f"{n}\t{line}" for n, line in enumerate(every[start - 1 : start - 1 + lines], start)]
    )
    end = start + len(shown) - 1
    return "\n".join(shown + [f"[The file has {len(every)} lines.]"] * (end != len(every)))


def write(tree: Tree, path: str, content: str) -> str:
    file = tree.own(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    old, new = file.read_bytes() if file.is_file() else b"", content.encode()
    mark = (
        codecs.BOM_UTF8
        if old.startswith(codecs.BOM_UTF8) and not new.startswith(codecs.BOM_UTF8)
        else b""
    )
    file.write_bytes(mark + _ending_lines_as(old, new))
    return f"Wrote {path}.{_track(tree, file)}"


def edit(tree: Tree, path: str, old: str, new: str) -> str:
    if not (file := tree.own(path)).is_file():
        raise Refusal(f"{path} is not a file. Create it with file_write.")
    if not old or old == new:
        raise Refusal("`old` must not be empty, and `new` must differ from it.")
    content, lines = file.read_bytes(), old.encode().split(b"\n")
    pattern = re.compile(rb"\r?\n".join(map(re.escape, lines)))
    if not (found := pattern.search(content)):
        raise Refusal(
            f"`old` is not in {path}. Read the file, and copy the text exactly, without line numbers."
        )
    start, end = found.span()
    if pattern.search(content, start + (2 if found[0].startswith(b"\r\n") else 1)):
        raise Refusal(
            f"`old` matches more than one place in {path}. Include more of the lines around it."
        )
    around = (
        found[0] if len(lines) > 1 else content[start : content.find(b"\n", end) + 1] or content
    )
    file.write_bytes(content[:start] + _ending_lines_as(around, new.encode()) + content[end:])
    line = content.count(b"\n", 0, start) + 1
    return f"Edited {path} at line {line}.{_track(tree, file)}"


def grep(tree: Tree, pattern: str, path: str, context: int) -> str:
    found = tree.git(
        "grep", "-nIP", "--heading", f"-C{context}", "-e", pattern, "--", path or ".", ok=(0, 1)
    )
    return _listing(found, "No match.")


def list_files(tree: Tree, path: str) -> str:
    return _listing(
        tree.git("ls-files", "-co", "--exclude-standard", "--", path or "."), "No file."
    )


def _track(tree: Tree, file: Path) -> str:
    try:
        tree.track(file)
    except Refusal as reason:
        return f" It is not part of your change, and the checks will not see it. {reason}".rstrip()
    return ""


def _page(lines: list[str]) -> list[str]:
    page, room = [], PAGE_BYTES
    for line in lines:
        page.append(line if len(line) <= 2000 else f"{line[:2000]} [line cut]")
        if (room := room - len(page[-1]) - 1) < 0:
            break
    return page


def _listing(output: bytes, if_empty: str) -> str:
    lines = output.decode(errors="replace").splitlines()
    shown = _page(lines[:500])
    more = [f"[{len(lines) - len(shown)} more lines: narrow the search.]"] * (
        len(lines) > len(shown)
    )
    return "\n".join(shown + more) or if_empty


def _ending_lines_as(model: bytes, text: bytes) -> bytes:
    """The model reads a file without its carriage returns, and so writes none."""
    is_crlf = model.count(b"\r\n") * 2 > model.count(b"\n")
    return text.replace(b"\n", b"\r\n") if is_crlf and b"\r\n" not in text else text
