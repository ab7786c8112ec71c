"""A throwaway PostgreSQL server on loopback, from Debian's packages."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.system.processes import free_port

DRIVER_JAR = Path("/usr/share/java/postgresql.jar")


@dataclass
class Postgres:
    port: int
    password: str
    user: str = "loader"
    jar = DRIVER_JAR

    @property
    def url(self):
        return f"jdbc:postgresql://127.0.0.1:{self.port}/postgres"

    def sql(self, query):
        """Lines of `a|b`, as another client of the database sees them."""
        command = ["psql", "-XAtq", "-h127.0.0.1", f"-p{self.port}", "-U", self.user, "postgres"]
        env = {**os.environ, "PGPASSWORD": self.password}
        return subprocess.check_output([*command, "-c", query], env=env, text=True).splitlines()


@contextmanager
def running_postgres():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None or not DRIVER_JAR.exists():
        pytest.skip("apt install postgresql libpostgresql-jdbc-java")
    server = Postgres(free_port(), secrets.token_hex(8))
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with TemporaryDirectory() as folder:

        def run(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=owner, check=True)

        Path(folder, "password").write_text(server.password)
        if owner:
            shutil.chown(folder, owner)
        run("initdb", "-N", "-EUTF8", "-U", server.user, "-Ascram-sha-256", "--pwfile=password")
        options = f"-h 127.0.0.1 -p {server.port} -k {folder} -F"
        run("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            yield server
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
