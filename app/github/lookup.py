"""Find a pull request or an issue from its repository's name, as a person gives it."""

from app.github.api import Client, GitHub, RequestRefused
from pipeline.errors import Gone, UserError
from pipeline.ports.store import Address, RunKey


async def locate(github: GitHub, repo: str, number: int) -> Address:
    try:
        installation = (await github.app.getitem(f"repos/{repo}/installation"))["id"]
        made = await github.mint(
            installation,
            repositories=[repo.partition("/")[2]],
            permissions={"pull_requests": "read", "issues": "read"},
        )
        client = Client(github.session, github.url, oauth_token=made["token"])
        await client.getitem(f"repos/{repo}/issues/{number}")  # A pull request is one too.
    except (RequestRefused, Gone) as error:
        raise UserError(
            f"I cannot see {repo}#{number}. "
            "Check the address, and that the App is installed on that repository."
        ) from error
    [found] = made["repositories"]
    return Address(RunKey(found["id"], number), installation, found["full_name"])
