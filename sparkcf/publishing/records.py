"""Which dates of an output folder are complete."""

from datetime import date

from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem


def complete_dates(storage: FileSystem, output: str) -> list[date]:
    return layout.complete_dates(
        lambda folder: storage.children(f"{output}/{folder}"),
        lambda file: storage.exists(f"{output}/{file}"),
    )
