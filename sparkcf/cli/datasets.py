"""Downloads a public data set, and checks the files inside it before it keeps them."""

import hashlib
import logging
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pooch

from sparkcf.errors import InputError, OutputError
from sparkcf.runtime.progress import log


@dataclass(frozen=True)
class DataFile:
    name: str
    digest: str | None = None  # see `digest_of`
    columns: int | None = None  # how many of them it covers, if not all


@dataclass(frozen=True)
class DataSet:
    url: str
    terms: str
    plays: DataFile
    names: DataFile
    readme: DataFile

    @property
    def files(self) -> tuple[DataFile, ...]:
        return self.plays, self.names, self.readme


DATA_SETS = {
    "lastfm-2k": DataSet(
        url="https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip",
        terms=(
            "HetRec 2011 Last.fm 2k, by Cantador, Brusilovsky and Kuflik, published by GroupLens.\n"
            "Licence: non-commercial use only; for any other, ask Last.fm. See readme.txt."
        ),
        plays=DataFile(
            "user_artists.dat", "edbb24b56424eadec8fbe60f05037749360ea4bef7e51821ca96fb4b1c5b38dc"
        ),
        # Copies of this file differ in the quotes within names, so only its ids are checked.
        names=DataFile(
            "artists.dat",
            "61fcde7739b1235a6413e10255169608097303bd53aabd3bc41a16d05105418c",
            columns=1,
        ),
        readme=DataFile("readme.txt"),
    )
}


def digest_of(content: bytes, columns: int | None = None) -> str:
    """SHA-256 of the first tab-separated columns, whatever the line ends."""
    lines = (b"\t".join(line.split(b"\t")[:columns]) for line in content.splitlines())
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def fetch(data_set: DataSet, folder: Path) -> None:
    """Leave the set's files in the folder. Nothing that is already there is replaced."""
    missing = [file for file in data_set.files if not (folder / file.name).exists()]
    try:
        for file in set(data_set.files) - set(missing):
            if not _is_right(file, (folder / file.name).read_bytes()):
                raise OutputError(
                    f"{folder / file.name} is not the published file. Move it away, or choose "
                    "another --output."
                )
        if not missing:
            log.info("%s is already complete", folder)
            return
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".fetch-", dir=folder) as scratch:
            contents = _unpacked(_downloaded(data_set.url, scratch), missing, data_set.url)
            for name, content in contents.items():
                Path(scratch, name).write_bytes(content)
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error}. Choose another --output.") from None


def _downloaded(url: str, scratch: str) -> str:
    log.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)  # it would advise pinning the archive's hash
    try:
        return pooch.retrieve(url, known_hash=None, fname="archive.zip", path=scratch)
    except (OSError, ValueError) as error:  # the errors of `requests` are among these
        raise InputError(
            f"Cannot download {url}: {error}\nTry again, or give a mirror with --url."
        ) from None


def _unpacked(archive: str, files: list[DataFile], url: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = {PurePosixPath(member).name: member for member in zipped.namelist()}
            contents = {file.name: zipped.read(members[file.name]) for file in files}
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{url} did not give a whole zip archive: {error}. Try again.") from None
    except KeyError as error:
        raise InputError(f"The archive at {url} has no {error}. Check --url.") from None
    for file in files:
        if not _is_right(file, contents[file.name]):
            raise InputError(
                f"{file.name} from {url} differs from the published file, so nothing was kept. "
                "Give another source with --url."
            )
    return contents


def _is_right(file: DataFile, content: bytes) -> bool:
    return file.digest is None or digest_of(content, file.columns) == file.digest
