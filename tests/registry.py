"""A tiny registry of Python and npm packages on loopback, and the real package managers.

Set-up installs a package manager from the registry, so it has a small package for each that starts
the real one, which `make test` has installed.
"""

import asyncio
import base64
import hashlib
import io
import json
import os
import sys
import tarfile
import zipfile
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from uv import find_uv_bin

from evals.simulator.listening import listening

MANAGERS = Path(__file__).parent.parent / ".cache/managers"
NODE_MANAGERS = {
    "pnpm": ("pnpm", "10.0.0", f"node {MANAGERS}/node_modules/pnpm/bin/pnpm.cjs"),
    "yarn": ("yarn", "1.22.22", f"node {MANAGERS}/node_modules/yarn/bin/yarn.js"),
    "@yarnpkg/cli-dist": ("yarn", "4.0.0", f"node {MANAGERS}/node_modules/berry/bin/yarn.js"),
    "bun": ("bun", "1.0.0", f"{MANAGERS}/node_modules/.bin/bun"),
}
PUBLISHED = "2020-01-01T00:00:00.000Z"


class Registry:
    """Serves the same packages at `url`, and at `mirror` on another port under another path."""

    def __init__(self):
        self.wheels = {}  # By name, then by file name.
        self.tarballs = {}  # By name, then by version: the manifest and the content.
        self.dates = {}  # By name and version, of the npm packages that are not old.
        for name in ("pip", "setuptools", "wheel"):
            self._add_wheel(name, "1.0", {})
        self._add_poetry()
        for name, (_, version, _) in NODE_MANAGERS.items():
            self.publish_manager(name, version)

    def publish_manager(self, name, version):
        program, _, command = NODE_MANAGERS[name]
        script = f'#!/bin/sh\nPUBLISHED_AS={version} exec {command} "$@"\n'
        self._add_tarball(name, version, {"run": script}, bin={program: "run"})

    def publish(self, name, version):
        """Add a package to both ecosystems. All that it exports is its `version`."""
        self._add_wheel(name, version, {f"{name}.py": f"version = {version!r}\n"})
        self._add_tarball(name, version, {"index.js": f"exports.version = {version!r}\n"})

    @asynccontextmanager
    async def running(self):
        async with listening(self._site("")) as self.url, listening(self._site("/m/x")) as origin:
            self.mirror_origin = origin
            self.mirror = f"{origin}/m/x"
            yield self

    def _site(self, prefix):
        async def index(request):
            if request.match_info["name"] not in self.wheels:
                raise web.HTTPNotFound
            links = []
            for file, content in self.wheels[request.match_info["name"]].items():
                digest = hashlib.sha256(content).hexdigest()
                address = f"{prefix}/files/{request.match_info['name']}/{file}#sha256={digest}"
                links.append(f'<a href="{address}">{file}</a>')
            return web.Response(text="\n".join(links), content_type="text/html")

        async def wheel(request):
            return web.Response(
                body=self.wheels[request.match_info["name"]][request.match_info["file"]]
            )

        async def npm(request):
            name, _, file = request.match_info["path"].replace("%2f", "/").partition("/-/")
            if name not in self.tarballs:
                raise web.HTTPNotFound
            if file:
                version = file.removesuffix(".tgz").rpartition("-")[2]
                return web.Response(body=self.tarballs[name][version][1])
            return web.json_response(self._packument(name, f"http://{request.host}{prefix}/npm"))

        site = web.Application()
        site.router.add_get(prefix + "/simple/{name}/", index)
        site.router.add_get(prefix + "/files/{name}/{file}", wheel)
        site.router.add_get(prefix + "/npm/{path:.+}", npm)
        return site

    def _packument(self, name, base):
        versions = {}
        for version, (manifest, content) in self.tarballs[name].items():
            dist = {
                "tarball": f"{base}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz",
                "shasum": hashlib.sha1(content).hexdigest(),
                "integrity": "sha512-"
                + base64.b64encode(hashlib.sha512(content).digest()).decode(),
            }
            versions[version] = manifest | {"dist": dist}
        return {
            "name": name,
            "dist-tags": {"latest": max(versions)},
            "versions": versions,
            "time": {one: self.dates.get((name, one), PUBLISHED) for one in versions},
        }

    def _add_poetry(self):
        [installed] = MANAGERS.glob("poetry/poetry-*.dist-info")
        version = installed.name.removesuffix(".dist-info").partition("-")[2]
        entry_points = "[console_scripts]\npoetry = poetry.console.application:main\n"
        files = {
            "real.pth": f"{MANAGERS}/poetry\n",
            f"poetry-{version}.dist-info/entry_points.txt": entry_points,
        }
        self._add_wheel("poetry", version, files)

    def _add_wheel(self, name, version, files):
        info = f"{name}-{version}.dist-info"
        files = files | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        file = f"{name}-{version}-py3-none-any.whl"
        self.wheels.setdefault(name, {})[file] = content.getvalue()

    def _add_tarball(self, name, version, files, **fields):
        manifest = {"name": name, "version": version, **fields}
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for path, text in (files | {"package.json": json.dumps(manifest)}).items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                member.mode = 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        self.tarballs.setdefault(name, {})[version] = (manifest, content.getvalue())


def variables_for(base):
    """What points each package manager at the registry whose address is `base`."""
    return {
        "UV_DEFAULT_INDEX": f"{base}/simple",
        "npm_config_registry": f"{base}/npm/",
        "npm_config_update_notifier": "false",
        "YARN_NPM_REGISTRY_SERVER": f"{base}/npm",
    }


async def run_manager(command, folder, files, base):
    """Run a package manager on the files, as a developer would. Fail if it does."""
    (folder / "home").mkdir(parents=True)
    for path, text in files.items():
        (folder / "calc" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "calc" / path).write_text(text)
    program, _, arguments = command.partition(" ")
    programs = {name: start for name, (_, _, start) in NODE_MANAGERS.items()}
    programs["uv"] = find_uv_bin()
    programs["poetry"] = f"PYTHONPATH={MANAGERS}/poetry {sys.executable} -S -m poetry"
    process = await asyncio.create_subprocess_shell(
        f"{programs.get(program, program)} {arguments}",
        cwd=folder / "calc",
        env={"PATH": os.environ["PATH"], "HOME": str(folder / "home"), **variables_for(base)},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    assert process.returncode == 0, output.decode()
    return folder / "calc"
