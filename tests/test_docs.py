import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent


def test_the_state_diagram_is_the_one_that_the_rules_give():
    made = subprocess.run(
        [sys.executable, ROOT / "scripts/state-diagram"], capture_output=True, text=True, check=True
    )

    assert f"```mermaid\n{made.stdout}```" in (ROOT / "docs/architecture.md").read_text()


def test_every_link_between_pages_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(
            r'(?:href|src)="(?!\w+:|#)([^"#]+)',
            MarkdownIt("js-default", {"html": True}).render(page.read_text()),
        )
    ]

    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
