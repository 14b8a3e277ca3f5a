"""The model's file tools. They change what they are asked to, and no other byte."""

import base64
import codecs
import re
from pathlib import Path

from . import MB, Refusal
from .tree import WorkTree

PAGE_BYTES = 28_000

# As Python, Ruby and XML do it.
_DECLARES_OTHER_ENCODING = re.compile(
    rb"""(?i)(?:#!.*\n)?(?:#|<\?xml).*?coding[:=] ?["']?(?!utf-?8)\w"""
)
LONGEST_LINE = 2000
MOST_LISTED = 500


def read(tree: WorkTree, path: str, start: int, lines: int) -> str:
    file = tree.work / path
    if not file.is_file():
        raise Refusal(f"{path} is not a file. Find it with file_list.")
    with file.open("rb") as stream:
        content = stream.read(20 * MB)
    if b"\0" in content[:8000]:
        raise Refusal(f"{path} is a binary file.")

    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    all_lines = text.removesuffix("\n").split("\n")
    wanted = all_lines[start - 1 : start - 1 + lines]
    shown = _page([f"{number}\t{line}" for number, line in enumerate(wanted, start)])
    last_shown = start + len(shown) - 1
    if _is_in_other_encoding(content):
        shown.append("[The file is not UTF-8, so only its ASCII is shown rightly.]")
    if last_shown != len(all_lines):
        shown.append(f"[The file has {len(all_lines)} lines.]")
    return "\n".join(shown)


def read_bytes(tree: WorkTree, path: str, limit: int) -> str:
    """A file's content in base64."""
    file = tree.work / path
    if not file.is_file():
        raise Refusal(f"{path} is not a file. Find it with file_list.")
    if file.stat().st_size > limit:
        raise Refusal(f"{path} is past the limit of {limit:,} bytes.")
    return base64.b64encode(file.read_bytes()).decode()


def write(tree: WorkTree, path: str, content: str) -> str:
    file = tree.resolve(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    old = file.read_bytes() if file.is_file() else b""
    _refuse_other_encoding(path, old, content)
    new = _with_line_endings_of(old, content.encode())
    if old.startswith(codecs.BOM_UTF8) and not new.startswith(codecs.BOM_UTF8):
        new = codecs.BOM_UTF8 + new
    file.write_bytes(new)
    return f"Wrote {path}.{_track(tree, file)}"


def edit(tree: WorkTree, path: str, old: str, new: str) -> str:
    file = tree.resolve(path)
    if not file.is_file():
        raise Refusal(f"{path} is not a file. Create it with file_write.")
    if not old or old == new:
        raise Refusal("`old` must not be empty, and `new` must differ from it.")
    content = file.read_bytes()
    _refuse_other_encoding(path, content, old + new)
    start, end = _only_match(content, old, path)

    if "\n" in old:
        nearby = content[start:end]
    else:
        line_end = content.find(b"\n", end) + 1
        nearby = content[start:line_end] or content
    replacement = _with_line_endings_of(nearby, new.encode())
    file.write_bytes(content[:start] + replacement + content[end:])
    line = content.count(b"\n", 0, start) + 1
    return f"Edited {path} at line {line}.{_track(tree, file)}"


def grep(tree: WorkTree, pattern: str, path: str, context: int) -> str:
    options = ("-nIP", "--heading", f"-C{context}")
    found = tree.git("grep", *options, "-e", pattern, "--", path or ".", ok=(0, 1))
    return _listing(found) or "No match."


def list_files(tree: WorkTree, path: str) -> str:
    found = tree.git("ls-files", "-co", "--exclude-standard", "--", path or ".")
    return _listing(found) or "No file."


def _only_match(content: bytes, old: str, path: str) -> tuple[int, int]:
    """Where `old` starts and ends in the content, whatever its line endings."""
    lines = old.encode().split(b"\n")
    pattern = re.compile(rb"\r?\n".join(map(re.escape, lines)))
    found = pattern.search(content)
    if not found:
        raise Refusal(
            f"`old` is not in {path}. "
            "Read the file, and copy the text exactly, without line numbers."
        )
    first_character = 2 if found[0].startswith(b"\r\n") else 1
    second = pattern.search(content, found.start() + first_character)
    if second:
        numbers = [str(content.count(b"\n", 0, one.start()) + 1) for one in (found, second)]
        raise Refusal(
            f"`old` matches more than one place in {path}, first on lines {' and '.join(numbers)}. "
            "Include more of the lines around it."
        )
    return found.span()


def _refuse_other_encoding(path: str, content: bytes, text: str) -> None:
    """ASCII is the same in most encodings, but anything else would be garbage in such a file."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_wide or (not text.isascii() and _is_in_other_encoding(content)):
        raise Refusal(
            f"{path} is not UTF-8, and this would put UTF-8 into it. Nothing was changed. Edit it "
            "with a command that reads and writes it in its own encoding."
        )


def _is_in_other_encoding(content: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(content)  # It may be cut in mid-character.
    except UnicodeDecodeError:
        return True
    return content.isascii() and bool(_DECLARES_OTHER_ENCODING.match(content))


def _track(tree: WorkTree, file: Path) -> str:
    """Add the file to the change. Returns a warning for the model if it cannot be."""
    try:
        tree.track(file)
    except Refusal as reason:
        return f" It is not part of your change, and the checks will not see it. {reason}".rstrip()
    return ""


def _page(lines: list[str]) -> list[str]:
    """As many of the lines as fit one reply."""
    page = []
    size = 0
    for line in lines:
        shown = line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]} [line cut]"
        page.append(shown)
        size += len(shown) + 1
        if size > PAGE_BYTES:
            break
    return page


def _listing(output: bytes) -> str:
    lines = output.decode(errors="replace").splitlines()
    shown = _page(lines[:MOST_LISTED])
    left_out = len(lines) - len(shown)
    if left_out:
        shown.append(f"[{left_out} more lines: narrow the search.]")
    return "\n".join(shown)


def _with_line_endings_of(example: bytes, text: bytes) -> bytes:
    """The text with CRLF if the example mostly has it. The model is never shown a CR."""
    is_crlf = example.count(b"\r\n") * 2 > example.count(b"\n")
    if is_crlf and b"\r\n" not in text:
        return text.replace(b"\n", b"\r\n")
    return text
