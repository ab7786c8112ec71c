"""What a job published, in a form that two runs can be compared by."""

import json

import pandas as pd

from sparkcf.publishing import layout
from sparkcf.publishing.sink import KEYS


def rows(folder):
    frame = pd.read_parquet(folder)
    return frame.sort_values(list(frame.columns), ignore_index=True)


def record(output, day, evaluation=False):
    return json.loads((output / layout.record_path(day, evaluation)).read_text())


def assert_same_results(output, expected, day, tables=tuple(KEYS)):
    """Bit for bit, with the same counts of the input."""
    assert set(record(output, day)["tables"]) == set(tables)
    assert record(output, day)["input"] == record(expected, day)["input"]
    for table in tables:
        ours, theirs = (
            rows(folder / layout.partition(table, day)) for folder in (output, expected)
        )
        assert len(ours) > 0
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
