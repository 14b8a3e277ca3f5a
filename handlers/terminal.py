"""Show Frankie's comments in a terminal."""

import re

from rich.markdown import Markdown


def comment(body: str) -> Markdown:
    """GitHub's few HTML tags mean nothing here. Those in anyone else's text are escaped, and stay."""
    plain = re.sub(r"<!--.*?-->|(?<!\\)</?(sub|details|summary)>", "", body).replace("<br>", "  \n   ")
    return Markdown(plain, hyperlinks=False)
