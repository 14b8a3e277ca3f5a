"""`frankie setup`."""

from typing import Annotated

import typer


def setup(
    org: Annotated[
        str,
        typer.Option(
            help="The organisation that owns the repositories. Without it, you own the App."
        ),
    ] = "",
    url: Annotated[
        str, typer.Option(help="Frankie's public address, for webhooks. Without it, Frankie polls.")
    ] = "",
    github: Annotated[str, typer.Option(help="The address of your GitHub Enterprise Server.")] = "",
    aws: Annotated[
        str, typer.Option(metavar="STACK", help="Keep the keys in SSM, for this deployment.")
    ] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Register a new App though one is set up.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port of the set-up page; 0 is any.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Register the GitHub App, in your browser."""
    from app.settings import load_settings
    from handlers.setup.flow import set_up

    settings = load_settings()
    set_up(settings, org, url, github, aws or settings.aws_stack, replace, port, browser)
