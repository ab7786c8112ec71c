"""Writing a table's files, and reading their footers on the driver, without a Spark job."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem, java_class

_WRITE_OPTIONS = {
    # No _SUCCESS and no .crc files: a glob like `table/*/*` must match Parquet alone.
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
    "maxRecordsPerFile": "0",
}


def write_parquet(table: DataFrame, uri: str) -> None:
    """Write a new folder that holds Parquet files and nothing else."""
    table.write.options(**_WRITE_OPTIONS).parquet(uri)


def data_files(storage: FileSystem, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in storage.children(folder) if name[0] not in "._"]


def row_count(storage: FileSystem, file: str) -> int:
    with _reader(storage, file) as reader:
        return int(reader.getRecordCount())


def stored_schema(storage: FileSystem, file: str) -> StructType:
    converter = java_class(
        storage.spark,
        "org.apache.spark.sql.execution.datasources.parquet.ParquetToSparkSchemaConverter",
    )(storage.spark._jsparkSession.sessionState().conf())
    with _reader(storage, file) as reader:
        schema = converter.convert(reader.getFileMetaData().getSchema())
        return StructType.fromJson(json.loads(schema.json()))


@contextmanager
def _reader(storage: FileSystem, file: str) -> Iterator[Any]:
    input_file = java_class(storage.spark, "org.apache.parquet.hadoop.util.HadoopInputFile")
    file_reader = java_class(storage.spark, "org.apache.parquet.hadoop.ParquetFileReader")
    with storage.opened(file) as (_, path):
        reader = file_reader.open(input_file.fromPath(path, storage.hadoop_conf))
        try:
            yield reader
        finally:
            reader.close()


def write_items(storage: FileSystem, folder: str, items: pa.Table) -> None:
    pq.write_table(items, data := BytesIO())
    storage.write_bytes(f"{folder}/{layout.ITEMS_FILE}", data.getvalue())
