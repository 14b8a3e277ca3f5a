import pytest

from guardrails.ci.triggers import filtered_out


@pytest.mark.parametrize(
    ("on", "path", "starts"),
    [
        ("push: {paths: ['**.md']}", "docs/a.md", True),
        ("push: {paths: ['**.md']}", "a.py", False),
        ("push: {paths: ['*.md']}", "docs/a.md", False),
        ("push: {paths: ['**/README.md']}", "README.md", True),
        ("push: {paths: ['*.jsx?']}", "a.js", True),
        ("push: {paths: ['v[0-9]+/*']}", "v12/a", True),
        ("push: {paths: ['docs/**', '!docs/*.py']}", "docs/conf.py", False),
        ("push: {paths: ['docs/**', '!docs/*', 'docs/*.py']}", "docs/conf.py", True),
        ("push: {paths: ['+']}", "a.py", True),
        ("push: {paths-ignore: ['**.py']}", "a.py", False),
        ("push: {paths-ignore: ['**.py']}", "a.md", True),
        ("push: {}", "a.py", True),
        ("push: {paths: ['**.md']}, pull_request: {paths: ['**.md']}", "a.py", True),
    ],
)
def test_whether_a_push_of_one_file_starts_a_workflow(on, path, starts):
    files = {".github/workflows/docs.yml": f"name: Docs\non: {{{on}}}\njobs: {{}}\n".encode()}

    assert filtered_out(files, [path]) == (set() if starts else {"Docs"})
