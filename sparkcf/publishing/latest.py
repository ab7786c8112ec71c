"""`_latest.json`, which names an output folder's latest complete date."""

from contextlib import suppress

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.records import DamagedError, read_json


def refuse_foreign_latest(folder: HadoopFolder) -> None:
    if folder.exists(layout.LATEST_FILE) and _named_date(folder) is None:
        raise OutputError(
            f"{folder.at(layout.LATEST_FILE)} is not the file that sparkcf keeps under that name. "
            "Move it away, or choose another output folder."
        )


def update_latest(folder: HadoopFolder, staging: str) -> None:
    """Make the file right. It is checked again after each write, as other dates may be running."""
    while (latest := _latest_date(folder)) != _named_date(folder):
        if latest is None:
            folder.delete(layout.LATEST_FILE)
        else:
            content = {"format_version": layout.FORMAT_VERSION, "run_date": latest}
            folder.write_json(layout.LATEST_FILE, content, staging)


def _latest_date(folder: HadoopFolder) -> str | None:
    for day in reversed(layout.partition_dates(folder.children(layout.RUNS))):
        if folder.exists(layout.record_path(day)):
            return day.isoformat()
    return None


def _named_date(folder: HadoopFolder) -> str | None:
    if folder.exists(layout.LATEST_FILE):
        with suppress(DamagedError):
            return read_json(folder, layout.LATEST_FILE).get("run_date")
    return None
