"""`frankie serve`."""

from typing import Annotated

import typer


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for /webhook, /slack and /healthz.")
    ] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve /metrics on this port.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for /metrics.")] = "127.0.0.1",
) -> None:
    """Run the GitHub App on this machine."""
    from app.settings import load_settings

    settings = load_settings()

    import uvloop

    from app.log_format import start_logging
    from handlers.daemon import serve_until_stopped

    start_logging(settings.log_level)
    metrics = None if metrics_port is None else (metrics_host, metrics_port)
    uvloop.run(serve_until_stopped(settings, (host, port), metrics))
