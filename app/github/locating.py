"""Find a pull request from its repository's name, as a person gives it."""

from app.github.api import Client, GitHub, Refused
from pipeline.errors import Gone, UserError
from pipeline.ports.store import Address, RunKey


async def locate(github: GitHub, repo: str, number: int) -> Address:
    try:
        installation = (await github.app.getitem(f"repos/{repo}/installation"))["id"]
        names = [repo.partition("/")[2]]
        made = await github.mint(installation, repositories=names, permissions={"pull_requests": "read"})
        [found] = made["repositories"]
        client = Client(github.session, github.url, oauth_token=made["token"])
        await client.getitem(f"repos/{found['full_name']}/pulls/{number}")
    except (Refused, Gone) as error:
        raise UserError(
            f"I cannot see {repo}#{number}. Check the address, and that the App is installed on that repository."
        ) from error
    return Address(RunKey(found["id"], number), installation, found["full_name"])
