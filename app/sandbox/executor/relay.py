"""Set-up's way to the network."""

import socket
import threading
from contextlib import suppress


def relay_to(proxy: str) -> dict[str, str]:
    """Package managers want a proxy on a port, and the only way out is a socket file."""
    server = socket.create_server(("127.0.0.1", 0), backlog=256)

    def pour(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve() -> None:
        while True:
            inner, outer = server.accept()[0], socket.socket(socket.AF_UNIX)
            outer.connect(proxy)
            for pair in ((inner, outer), (outer, inner)):
                threading.Thread(target=pour, args=pair, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    port = server.getsockname()[1]
    names = (
        "http_proxy",
        "https_proxy",
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "YARN_HTTP_PROXY",
        "YARN_HTTPS_PROXY",
    )
    java = " ".join(
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
        for scheme in ("http", "https")
    )
    java += " -Daether.connector.http.useSystemProperties=true"  # Maven 3.9 would ignore those.
    return {**dict.fromkeys(names, f"http://127.0.0.1:{port}"), "JAVA_TOOL_OPTIONS": java}
