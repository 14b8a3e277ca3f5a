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


def anchors(page):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        html = MarkdownIt("js-default", {"html": True}).render(page.read_text())
        for link in re.findall(r'(?:href|src)="(?!\w+:)([^"]+)', html):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))

    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
