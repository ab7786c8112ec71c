"""`sparkcf fetch`, against a server on loopback."""

import io
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from click.testing import CliRunner

from sparkcf.cli.datasets import DATA_SETS, DataFile, digest_of, fetch
from sparkcf.cli.fetch import fetch as command
from sparkcf.errors import InputError, OutputError

FILES = {
    "user_artists.dat": b"u\ti\r\n1\t2\r\n",
    "artists.dat": b"id\tname\n2\ta\n",
    "readme.txt": b"x",
}


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200 if self.server.body else 404)
            self.end_headers()
            self.wfile.write(self.server.body or b"")

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/data.zip"
        server.body, server.requests = zipped(FILES), 0
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def small(server):
    return replace(
        DATA_SETS["lastfm-2k"],
        url=server.url,
        plays=DataFile("user_artists.dat", digest_of(FILES["user_artists.dat"])),
        names=DataFile("artists.dat", digest_of(FILES["artists.dat"], 1), columns=1),
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_only_the_wanted_files_are_kept_and_a_second_call_downloads_nothing(
    server, small, tmp_path
):
    server.body = zipped({f"set/{name}": data for name, data in FILES.items()} | {"tags.dat": b""})
    fetch(small, tmp_path)
    fetch(small, tmp_path)
    assert contents(tmp_path) == FILES
    assert server.requests == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "Cannot download.*404"),
        (b"<html>Sign in</html>", "not give a whole zip"),
        (zipped(FILES)[:-30], "not give a whole zip"),
        (zipped({"readme.txt": b"x"}), "has no 'user_artists.dat'"),
        (zipped(FILES | {"artists.dat": b"id\tname\n"}), "artists.dat from .* differs"),
    ],
    ids=["missing", "a web page", "cut short", "another archive", "changed"],
)
def test_a_bad_download_leaves_nothing(server, small, tmp_path, body, message):
    server.body = body
    with pytest.raises(InputError, match=message):
        fetch(small, tmp_path)
    assert contents(tmp_path) == {}


def test_a_file_of_the_user_is_not_replaced(small, tmp_path):
    (tmp_path / "artists.dat").write_bytes(b"mine")
    with pytest.raises(OutputError, match="not the published file"):
        fetch(small, tmp_path)
    assert contents(tmp_path) == {"artists.dat": b"mine"}


def test_the_command_accepts_the_real_files_and_states_the_licence(server, real_data, tmp_path):
    real = contents(real_data / "lastfm-2k")
    server.body = zipped(real)
    result = CliRunner().invoke(command, ["lastfm-2k", "--url", server.url, "--output", tmp_path])
    assert result.exit_code == 0
    assert "non-commercial" in result.output
    assert contents(tmp_path) == real
