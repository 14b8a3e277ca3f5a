"""A conda channel on loopback. Its one package is a `go` of a version that no machine has."""

import hashlib
import io
import json
import tarfile
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.kit import FILES, WORKFLOW

GO = b'#!/bin/sh\necho "go version go9.9.0"\n'
INDEX = {
    "name": "go",
    "version": "9.9.0",
    "build": "0",
    "build_number": 0,
    "depends": [],
    "noarch": "generic",
    "subdir": "noarch",
}
FILE_NAME = "go-9.9.0-0.tar.bz2"

# A repository whose lint passes with that Go alone.
NEEDS_GO = FILES | {
    "go.mod": "module calc\n\ngo 9.9\n",
    ".github/workflows/ci.yml": WORKFLOW + "      - run: go vet ./...\n",
    ".frankie/config.yml": "test: python -m unittest\n",
}


@dataclass
class Channel:
    url: str = ""
    downloads: list[str] = field(default_factory=list)


def _package():
    path = {"_path": "bin/go", "path_type": "hardlink", "size_in_bytes": len(GO)}
    path["sha256"] = hashlib.sha256(GO).hexdigest()
    files = {
        "bin/go": GO,
        "info/index.json": json.dumps(INDEX).encode(),
        "info/paths.json": json.dumps({"paths": [path], "paths_version": 1}).encode(),
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


@asynccontextmanager
async def conda_channel():
    package = _package()
    record = INDEX | {"size": len(package), "sha256": hashlib.sha256(package).hexdigest()}
    channel = Channel()

    async def serve(request):
        subdir = request.match_info["subdir"]
        name = request.match_info["name"]
        if name == "repodata.json":
            packages = {FILE_NAME: record} if subdir == "noarch" else {}
            return web.json_response({"info": {"subdir": subdir}, "packages": packages})
        if name == FILE_NAME:
            channel.downloads.append(name)
            return web.Response(body=package)
        raise web.HTTPNotFound

    app = web.Application()
    app.router.add_get("/mirror/{subdir}/{name}", serve)
    async with TestServer(app, host="127.0.0.1") as server:
        channel.url = str(server.make_url("/mirror"))
        yield channel
