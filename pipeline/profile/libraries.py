"""Native libraries and programs that a repository needs beside its packages, as conda specs."""

import re
from collections.abc import Iterable

from guardrails.ci.shell import ShellCall, positional

_MYSQL = ("mysql-devel", "pkg-config")
# Conda-forge's name for the Debian packages that tests commonly need. Others are passed over.
_FOR_DEBIAN = {
    "default-libmysqlclient-dev": _MYSQL,
    "libmysqlclient-dev": _MYSQL,
    "libmariadb-dev": _MYSQL,
    "libpq-dev": ("libpq",),
    "libcurl4-openssl-dev": ("libcurl",),
    "libldap2-dev": ("openldap",),
    "libsasl2-dev": ("cyrus-sasl",),
    "libxslt1-dev": ("libxslt",),
    "libyaml-dev": ("yaml",),
    "libkrb5-dev": ("krb5",),
    "libgraphviz-dev": ("graphviz",),
    "protobuf-compiler": ("libprotobuf",),
    "poppler-utils": ("poppler",),
    "tesseract-ocr": ("tesseract",),
    "redis-server": ("redis-server",),
    "ffmpeg": ("ffmpeg",),
    "gettext": ("gettext",),
    "graphviz": ("graphviz",),
    "imagemagick": ("imagemagick",),
    "pandoc": ("pandoc",),
}
# Python packages that compile against, or call, what their wheels do not bring.
_FOR_PYTHON = {
    "mysqlclient": _MYSQL,
    "psycopg2": ("libpq",),
    "psycopg": ("libpq",),
    "python-ldap": ("openldap", "cyrus-sasl"),
    "pypandoc": ("pandoc",),
}


def for_system_installs(calls: Iterable[ShellCall]) -> list[str]:
    packages: list[str] = []
    for call in calls:
        if call.program in ("apt", "apt-get") and "install" in call.words:
            for name in positional(call.arguments):
                packages += _FOR_DEBIAN.get(name, ())
    return packages


def for_python_requirements(text: str) -> list[str]:
    """`text` is that of the project's manifests and requirement files."""
    packages: list[str] = []
    for name, needed in _FOR_PYTHON.items():
        if re.search(rf"""(?im)(?:^|["']){name}(?![\w-]|\[binary)""", text):
            packages += needed
    return packages
