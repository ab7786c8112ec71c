"""A throwaway MariaDB server on loopback, from Debian's packages."""

import getpass
import os
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.system.processes import free_port, started, wait_for

SERVER = Path("/usr/sbin/mariadbd")


@dataclass
class MariaDb:
    port: int
    password: str
    user: str = "loader"
    jar = Path("/usr/share/java/mariadb-java-client.jar")

    @property
    def url(self):
        return f"jdbc:mariadb://127.0.0.1:{self.port}/music"

    def sql(self, query):
        """Lines of `a|b`, as another client of the database sees them. Names are quoted by `"`."""
        command = ["mariadb", "--no-defaults", "-NBr", "-h127.0.0.1", f"-P{self.port}"]
        command += [f"-u{self.user}", "--default-character-set=utf8mb4", "music"]
        command += ["-e", f"SET sql_mode = 'ANSI_QUOTES'; {query}"]
        env = {**os.environ, "MYSQL_PWD": self.password}
        return subprocess.check_output(command, env=env, text=True).replace("\t", "|").splitlines()


@contextmanager
def running_mariadb():
    if not SERVER.exists() or not MariaDb.jar.exists():
        pytest.skip("apt install mariadb-server-core mariadb-client-core libmariadb-java")
    server = MariaDb(free_port(), secrets.token_hex(8))
    with TemporaryDirectory() as name:
        folder = Path(name)
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        common += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        install = ["mariadb-install-db", *common, "--skip-test-db", "--skip-name-resolve"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        (folder / "init.sql").write_text(
            "CREATE DATABASE music;\n"
            f"GRANT ALL ON *.* TO {server.user}@'127.0.0.1' IDENTIFIED BY '{server.password}' "
            "WITH GRANT OPTION;\n"
        )
        options = [
            "--bind-address=127.0.0.1",
            f"--port={server.port}",
            f"--socket={folder}/socket",
            f"--init-file={folder}/init.sql",
            "--skip-name-resolve",
            # The worst defaults that a site may have: no Unicode, transactions or strictness.
            "--character-set-server=latin1",
            "--default-storage-engine=MyISAM",
            "--sql-mode=",
        ]
        with started([SERVER, *common, *options], folder / "log") as process:
            wait_for(lambda: "ready for connections" in (folder / "log").read_text(), process)
            yield server
