"""Read a workspace's patch. Only for telling a model about it: the patch is not trusted."""

import re

_HEADER = re.compile(r'(?m)^(diff --git .* "?b/(.+?)"?)$')


def by_file(patch: bytes) -> dict[str, str]:
    _, *pieces = _HEADER.split(patch.decode(errors="replace"))
    return {
        name: header + body
        for header, name, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    }


def changed_files(after: bytes, before: bytes = b"") -> list[str]:
    return sorted({name for name, _ in by_file(after).items() ^ by_file(before).items()})


def for_reading(patch: bytes) -> str:
    """Without object ids and the content of binary files."""
    parts = (
        re.sub(r"(?s)(?<=\nGIT binary patch\n).*", "", part) for part in by_file(patch).values()
    )
    return re.sub(r"(?m)^index [0-9a-f]+\.\.[0-9a-f]+.*\n", "", "".join(parts))
