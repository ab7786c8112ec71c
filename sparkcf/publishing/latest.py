"""`_latest.json`, which names an output folder's latest complete date."""

from datetime import date

from sparkcf.errors import InputError, OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.records import DamagedError, read_json


def named_date(folder: HadoopFolder) -> str | None:
    """The date in the file, or None without a file. Refuses someone else's file of that name."""
    if not folder.exists(layout.LATEST_FILE):
        return None
    try:
        return read_json(folder, layout.LATEST_FILE)["run_date"]
    except (DamagedError, KeyError):
        raise OutputError(
            f"{folder.at(layout.LATEST_FILE)} is not the file that sparkcf keeps under that name. "
            "Move it away, or choose another output folder."
        ) from None
    except InputError:
        if folder.exists(layout.LATEST_FILE):
            raise
        return None  # a run of another date is replacing it


def update_latest(folder: HadoopFolder, staging: str, without: date | None = None) -> None:
    """Make the file name the latest complete date, other than `without`.

    It is checked again after each write, because runs of other dates may write it too.
    """
    while (latest := _latest_date(folder, without)) != named_date(folder):
        if latest is None:
            folder.delete(layout.LATEST_FILE)
        else:
            content = {"format_version": layout.FORMAT_VERSION, "run_date": latest}
            folder.write_json(layout.LATEST_FILE, content, staging)


def _latest_date(folder: HadoopFolder, without: date | None) -> str | None:
    for day in reversed(layout.partition_dates(folder.children(layout.RUNS))):
        if day != without and folder.exists(layout.record_path(day)):
            return day.isoformat()
    return None
