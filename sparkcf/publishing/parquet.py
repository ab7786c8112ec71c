"""Writes Parquet through Spark, and reads footers on the driver, which needs no Spark job."""

from collections.abc import Iterable
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from sparkcf.publishing.file_system import Entry, FileSystem

_WRITE_OPTIONS = {
    # No _SUCCESS and no .crc files: a glob like `table/*/*` must match Parquet alone.
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
    # A task writes one file, so that all the rows of a key are together.
    "maxRecordsPerFile": "0",
    # Rows are sorted by key, so a look-up of one user reads one small row group.
    "parquet.block.size": str(16 << 20),
    # Dictionaries and statistics take much of the writer's time. `write_parquet` turns them on
    # again for the columns where they pay.
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled": "false",
    "parquet.size.statistics.enabled": "false",
    # One rename for each file, not two, which on an object store is one copy less. Version 1 only
    # adds that a failed job shows no files, and nobody reads a staging folder.
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
}
_USUAL_FOOTER_BYTES = 8192
_TRAILER_BYTES = 8  # a Parquet file ends with its footer's length and "PAR1"
_SPARK_NAMES = {
    "bool": "boolean",
    "int8": "tinyint",
    "int16": "smallint",
    "int32": "int",
    "int64": "bigint",
    "large_string": "string",
}


def write_parquet(table: DataFrame, uri: str) -> None:
    """Write a new folder that holds Parquet files and nothing else."""
    fields = table.schema.fields
    repetitive = [own.name for own in fields if own.dataType.typeName() in ("string", "integer")]
    options = {f"parquet.enable.dictionary#{name}": "true" for name in repetitive}
    options[f"parquet.column.statistics.enabled#{fields[0].name}"] = "true"
    table.write.options(**_WRITE_OPTIONS, **options).parquet(uri)


def parquet_bytes(table: pa.Table) -> bytes:
    pq.write_table(table, data := BytesIO())
    return data.getvalue()


def data_files(entries: Iterable[Entry]) -> list[Entry]:
    return [file for file in entries if file.name.endswith(".parquet") and file.name[0] not in "._"]


def read_footer(storage: FileSystem, folder: str, file: Entry) -> pq.FileMetaData:
    path = f"{folder}/{file.name}"
    tail = storage.read_from(path, max(file.size - _USUAL_FOOTER_BYTES, 0))
    needed = int.from_bytes(tail[-_TRAILER_BYTES:-4], "little") + _TRAILER_BYTES
    if tail.endswith(b"PAR1") and len(tail) < needed <= file.size:
        tail = storage.read_from(path, file.size - needed)
    try:
        return pq.read_metadata(BytesIO(tail))
    except pa.ArrowInvalid as error:
        raise OSError(f"{path} is not a whole Parquet file") from error


def stored_types(storage: FileSystem, folder: str) -> dict[str, str] | None:
    """The column types of a folder's first file, named as Spark SQL names them."""
    for file in data_files(storage.files_under(folder)):
        try:
            schema = read_footer(storage, folder, file).schema.to_arrow_schema()
            return {field.name: _spark_name(field.type) for field in schema}
        except OSError:
            if storage.exists(f"{folder}/{file.name}"):  # else a run of that date has removed it
                raise
    return None


def _spark_name(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"array<{_spark_name(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{','.join(f'{field.name}:{_spark_name(field.type)}' for field in kind)}>"
    return _SPARK_NAMES.get(str(kind), str(kind))
