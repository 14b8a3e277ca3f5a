"""Find a pull request from its repository's name, as a person gives it."""

from app.github.api import GitHub, GitHubRefused
from pipeline.errors import Gone, UserError
from pipeline.ports.store import Address, RunKey


async def locate(github: GitHub, repo: str, number: int) -> Address:
    try:
        installation = (await github.app.getitem(f"repos/{repo}/installation"))["id"]
        client = await github.client(
            installation,
            repositories=[repo.partition("/")[2]],
            permissions={"pull_requests": "read"},
        )
        found = (await client.getitem(f"repos/{repo}/pulls/{number}"))["base"]["repo"]
    except (GitHubRefused, Gone) as error:
        raise UserError(
            f"I cannot see {repo}#{number}. "
            "Check the address, and that the App is installed on that repository."
        ) from error
    return Address(RunKey(found["id"], number), installation, found["full_name"])
