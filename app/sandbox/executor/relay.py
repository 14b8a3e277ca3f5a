"""Set-up's way to the network.

Package managers want a proxy on a port, and the only way out of the sandbox is a socket file.
"""

import socket
import threading
from contextlib import suppress

_PROXY_VARIABLES = (
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
)


def relay_to(proxy: str) -> dict[str, str]:
    """Forward a loopback port to the socket file `proxy`. Returns the variables that name it."""
    server = socket.create_server(("127.0.0.1", 0), backlog=256)
    threading.Thread(target=_serve, args=(server, proxy), daemon=True).start()
    port = server.getsockname()[1]
    java_options = (
        f"-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} "
        f"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} "
        "-Daether.connector.http.useSystemProperties=true"  # Maven 3.9 would ignore the others.
    )
    variables = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}")
    return variables | {"JAVA_TOOL_OPTIONS": java_options}


def _serve(server: socket.socket, proxy: str) -> None:
    while True:
        inner, _ = server.accept()
        outer = socket.socket(socket.AF_UNIX)
        outer.connect(proxy)
        threading.Thread(target=_copy, args=(inner, outer), daemon=True).start()
        threading.Thread(target=_copy, args=(outer, inner), daemon=True).start()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        for data in iter(lambda: source.recv(1 << 16), b""):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
