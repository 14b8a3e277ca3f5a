"""Show Frankie's comments in a terminal."""

import re

from rich.markdown import Markdown


def comment(body: str) -> Markdown:
    """GitHub's few HTML tags mean nothing here. Those in anyone else's text are escaped, and stay."""
    plain = re.sub(r"<!--.*?-->|(?<!\\)</?(sub|details|summary)>", "", body).replace(
        "<br>", "  \n   "
    )
    return Markdown(printable(plain), hyperlinks=False)


def printable(text: str) -> str:
    """A log or a model could otherwise send the terminal commands."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text.replace("\r\n", "\n"))
