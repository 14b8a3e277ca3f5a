"""The databases that a repository's tests use, and the commands that start them on loopback.

They are read from a job's `services`, and from its steps that start one with an action, Docker,
Compose or the runner's own service manager.
"""

import re
import shlex
import struct
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from guardrails.ci.expressions import fill
from guardrails.ci.shell import ShellCall, positional
from guardrails.ci.tree import (
    Fields,
    RepoTree,
    folder_of,
    join,
    string,
    string_table,
    strings,
    table,
)
from guardrails.ci.workflows import CiJob

_KINDS = {
    "postgres": re.compile(r"postgres|postgis|pgvector|timescale"),
    "mysql": re.compile(r"mysql|mariadb"),
    "redis": re.compile(r"redis|valkey"),
    "mongo": re.compile(r"mongo"),
}
_PORTS = {"postgres": 5432, "mysql": 3306, "redis": 6379, "mongo": 27017}
_MONGO_OP_MSG = 2013
_NO_SERVER = re.compile(r"admin|express|commander|insight|exporter|backup|postgrest|bouncer")
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_INTERPOLATION = re.compile(r"\$\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\}|\$(\w+)")
# The usual inputs of actions that start a database, as the variables of its image.
_ACTION_INPUTS = {
    "USER": r"user(?:name)?$",
    "ROOT_PASSWORD": r"root.password$",
    "PASSWORD": r"(?<!root.)password$",
    "DB": r"database$|db$",
}


@dataclass(frozen=True)
class DatabaseServer:
    kind: str
    image: str  # Such as `postgres:16-alpine`.
    port: int
    variables: Mapping[str, str]  # Those of its image, such as POSTGRES_USER.
    source: str
    host: str = ""  # The name by which a container would reach it.

    def setting(self, *suffixes: str) -> str:
        """The value of a variable such as POSTGRES_USER or MARIADB_USER, given `USER`."""
        for name, value in self.variables.items():
            if name.partition("_")[2] in suffixes and "$" not in value:
                return value
        return ""

    @property
    def packages(self) -> list[str]:
        major = re.search(r":(?:pg)?(\d+)", self.image)
        version = f" {major[1]}.*" if major else ""
        if self.kind == "postgres":
            extensions = re.findall(r"postgis|pgvector", self.image)[:1]
            has_own_version = re.search(r"timescale|pgvector:\d", self.image)
            return ["postgresql" if has_own_version else f"postgresql{version}", *extensions]
        if self.kind == "mysql":  # Conda-forge has no MariaDB server, and nothing before 8.
            version = " 9.*" if "mysql:9" in self.image else " 8.*"
            return [f"mysql-server{version}", "mysql-client"]
        return ["redis-server"] if self.kind == "redis" else ["mongodb"]

    @property
    def commands(self) -> list[str]:
        return _STARTERS[self.kind](self)

    @property
    def client_variables(self) -> dict[str, str]:
        """What its command-line clients need to find it."""
        if self.kind != "postgres":
            return {}
        user = self.setting("USER", "USERNAME") or "postgres"
        return {"PGHOST": "localhost", "PGPORT": str(self.port), "PGUSER": user}


def servers_of(job: CiJob, calls: Sequence[ShellCall], tree: RepoTree) -> list[DatabaseServer]:
    """The servers that one leg of a job starts. `calls` are all those that its steps reach."""
    servers = list(_in_services(job))
    servers += _in_actions(job)
    for call in calls:
        servers += _in_call(call, tree)
    return servers


def in_compose_files(
    paths: Sequence[str], names: Sequence[str], tree: RepoTree
) -> Iterator[DatabaseServer]:
    """The servers among the named services and those they depend on. No names means all."""
    services: dict[str, Fields] = {}
    for path in paths:
        for name, service in table(tree.yaml(path), "services").items():
            services[name] = services.get(name, {}) | table(service)
    wanted = list(names or services)
    for name in names:
        wanted += strings(services, name, "depends_on") + list(table(services, name, "depends_on"))
    for name in dict.fromkeys(wanted):
        if name in services:
            yield from _compose_service(name, services[name], paths[0], tree)


def _in_services(job: CiJob) -> Iterator[DatabaseServer]:
    for name, service in table(job.definition, "services").items():
        image = fill(string(service, "image") or string(service), job.context)
        stated = string_table(service, "env")
        variables = {key: fill(value, job.context) for key, value in stated.items()}
        ports = [fill(port, job.context) for port in strings(service, "ports")]
        yield from _server(image, ports, variables, job.workflow, name)


def _in_actions(job: CiJob) -> Iterator[DatabaseServer]:
    for step in job.steps:
        action = step.uses.partition("@")[0].lower()
        if not step.control.may_run or not re.search(r"setup|action", action):
            continue
        variables = {}
        version = port = ""
        for name, value in step.inputs.items():
            version = value if name.endswith("version") else version
            port = value if name.endswith("port") else port
            for suffix, pattern in _ACTION_INPUTS.items():
                if re.search(pattern, name):
                    variables[f"INPUT_{suffix}"] = value
        yield from _server(f"{action}:{version}", [f"{port}:"], variables, job.workflow)


def _in_call(call: ShellCall, tree: RepoTree) -> Iterator[DatabaseServer]:
    source = call.script.source
    if re.match(r"(?:systemctl|service|/etc/init\.d/\S+) (?:\S+ )?(?:re)?start\b", call.line):
        # The user and password with which GitHub's runners come.
        variables = {"MYSQL_ROOT_PASSWORD": "root"}
        yield from _server(call.line.replace(" ", "-"), [], variables, source)
    elif re.match(r"docker run\b", call.line):
        variables = _assignments(call.values("-e", "--env"))
        with_values = ("-e", "--env", "-p", "--publish", "--name", "-v", "--network")
        for image in positional(call.arguments, *with_values)[1:2]:
            yield from _server(image, call.values("-p", "--publish"), variables, source)
    elif re.match(r"docker[ -]compose\b", call.line) and "up" in call.words:
        after_up = call.words[call.words.index("up") + 1 :]
        names = positional(after_up, "--wait-timeout", "--pull", "--timeout")
        yield from in_compose_files(_compose_files(call, tree), names, tree)


def _compose_files(call: ShellCall, tree: RepoTree) -> list[str]:
    named = call.values("-f", "--file")
    if named:
        return [join(call.cwd, name) for name in named]
    return default_compose_files(call.cwd, tree)


def default_compose_files(folder: str, tree: RepoTree) -> list[str]:
    main = tree.first(folder, *_COMPOSE_FILES)
    return [main, re.sub(r"(\.ya?ml)$", r".override\1", main)] if main else []


def _compose_service(
    name: str, service: Fields, path: str, tree: RepoTree
) -> Iterator[DatabaseServer]:
    folder = folder_of(path)
    example = tree.first(folder, ".env", ".env.example", ".env.sample")
    known = _assignments(tree.text(example).splitlines())

    def interpolated(text: str) -> str:
        return _INTERPOLATION.sub(lambda at: known.get(at[1] or at[3], at[2] or ""), text)

    stated: dict[str, str] = {}
    for file in strings(service, "env_file"):
        stated |= _assignments(tree.text(join(folder, file)).splitlines())
    stated |= _assignments(strings(service, "environment")) | string_table(service, "environment")
    variables = {key: interpolated(value) for key, value in stated.items()}
    ports = [interpolated(port) for port in strings(service, "ports")]
    yield from _server(interpolated(string(service, "image")), ports, variables, path, name)


def _assignments(lines: Sequence[str]) -> dict[str, str]:
    variables = {}
    for line in lines:
        found = re.fullmatch(r"(?:export )?(\w+)=(.*)", line.strip())
        if found:
            variables[found[1]] = found[2].strip("\"'")
    return variables


def _server(
    image: str, ports: list[str], variables: dict[str, str], source: str, host: str = ""
) -> list[DatabaseServer]:
    """The server that an image stands for, as a list of one or none."""
    name = image.rpartition("/")[2]
    kinds = [kind for kind, pattern in _KINDS.items() if pattern.search(name.partition(":")[0])]
    if not kinds or _NO_SERVER.search(name):
        return []
    published = re.search(r"(?:^|:)(\d{4,5}):", ports[0]) if ports else None
    port = int(published[1]) if published else _PORTS[kinds[0]]
    return [DatabaseServer(kinds[0], name, port, variables, source, host)]


def _folder(server: DatabaseServer) -> str:
    return f'"$TMPDIR/{server.kind}-{server.port}"'


def _start_postgres(server: DatabaseServer) -> list[str]:
    """With trust authentication, so that any password will do."""
    user = server.setting("USER", "USERNAME") or "postgres"
    database = server.setting("DB", "DATABASE") or user
    as_user = f"-U {shlex.quote(user)}"
    commands = [
        f"initdb -D {_folder(server)} {as_user} -A trust -E UTF8 --no-sync",
        f'pg_ctl -D {_folder(server)} -o "-p {server.port} -k $TMPDIR -F" -w start',
    ]
    if database != "postgres":
        commands.append(
            f"createdb -h localhost -p {server.port} {as_user} -- {shlex.quote(database)}"
        )
    return commands


def _start_mysql(server: DatabaseServer) -> list[str]:
    statements = []
    database = server.setting("DATABASE", "DB").replace("`", "``")
    if database:
        statements.append(f"CREATE DATABASE `{database}`")
    user = server.setting("USER")
    if user and user != "root":
        account = f"{_sql_text(user)}@'%'"
        password = _sql_text(server.setting("PASSWORD"))
        statements.append(f"CREATE USER {account} IDENTIFIED BY {password}")
        statements.append(f"GRANT ALL ON *.* TO {account}")
    root_password = _sql_text(server.setting("ROOT_PASSWORD"))
    statements.append(f"ALTER USER root@localhost IDENTIFIED BY {root_password}")

    mysqld = f"mysqld --no-defaults --datadir={_folder(server)} --innodb-use-native-aio=OFF"
    socket = "/tmp/mysql.sock" if server.port == _PORTS["mysql"] else f"/tmp/{server.port}.sock"
    listening = f"--bind-address=127.0.0.1 --port={server.port} --socket={socket} --mysqlx=OFF"
    return [
        f"{mysqld} --initialize-insecure",
        f"{mysqld} {listening} --skip-log-bin --innodb-flush-log-at-trx-commit=0 --daemonize",
        f"mysql --socket={socket} -u root -e {shlex.quote('; '.join(statements))}",
    ]


def _sql_text(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def _start_redis(server: DatabaseServer) -> list[str]:
    command = f'redis-server --bind 127.0.0.1 --port {server.port} --save "" --dir "$TMPDIR"'
    password = server.setting("PASSWORD")
    return [f"{command} --requirepass {shlex.quote(password)}" if password else command]


def _start_mongo(server: DatabaseServer) -> list[str]:
    commands = [
        f"mkdir {_folder(server)}",
        f"mongod --dbpath {_folder(server)} --port {server.port} --nounixsocket --quiet",
    ]
    user = server.setting("INITDB_ROOT_USERNAME", "USER")
    if user:
        password = server.setting("INITDB_ROOT_PASSWORD", "PASSWORD")
        request = b64encode(_create_mongo_user(user, password)).decode()
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.port}"
        commands.append(f"{connect}; echo {request} | base64 -d >&3; head -c1 <&3 # createUser")
    return commands


def _create_mongo_user(user: str, password: str) -> bytes:
    """The request in MongoDB's wire protocol, as conda-forge has no shell for it."""

    def sized(body: bytes) -> bytes:
        return struct.pack("<i", len(body) + 4) + body

    def text(name: str, value: str) -> bytes:
        data = value.encode() + b"\0"
        return b"\x02%b\0%b%b" % (name.encode(), struct.pack("<i", len(data)), data)

    roles = b"\x04roles\0" + sized(text("0", "root") + b"\0")
    fields = text("createUser", user) + text("pwd", password) + roles + text("$db", "admin")
    header = struct.pack("<iiiIB", 1, 0, _MONGO_OP_MSG, 0, 0)
    return sized(header + sized(fields + b"\0"))


_STARTERS = {
    "postgres": _start_postgres,
    "mysql": _start_mysql,
    "redis": _start_redis,
    "mongo": _start_mongo,
}
