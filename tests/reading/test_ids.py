"""The one rule for ids, without Spark."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import Row

from sparkcf.errors import InputError
from sparkcf.reading.ids import as_ids, as_integers, count_known, first_non_integer, positions
from sparkcf.reading.single_id import as_integer


@pytest.mark.parametrize(
    "given",
    [
        [1, 2],
        (1.0, Decimal("2.00")),
        np.array([1, 2], np.float32),
        pd.Series([1, None, 2]),
        pd.Series([1, None, 2], dtype="Int64"),
        pd.DataFrame({"item_id": [1, 2]}),
        [Row(item_id=1), Row(item_id=2)],
        pa.table({"item_id": [1, None, 2]}),
        {1: 5, 2: 3},
    ],
)
def test_a_whole_number_is_the_same_id_however_it_is_held(given):
    assert as_ids(given).to_pylist() == [1, 2]


def test_text_and_very_large_numbers_make_ids_text():
    assert as_ids(["007", 7]).to_pylist() == ["007", "7"]
    assert as_ids([2**63, 7]).to_pylist() == [str(2**63), "7"]


@pytest.mark.parametrize("given", ["abba", 7, [1.5], [2.0**53], [True], [Row(a=1, b=2)], [b"a"]])
def test_what_is_no_list_of_ids_is_refused(given):
    with pytest.raises(InputError, match=r"^deny "):
        as_ids(given, "deny")


@pytest.mark.parametrize("text", ["007", "+7", "-0", "7.5", " 7", "7\n", "", "٧", str(2**63)])  # noqa: RUF001
def test_only_ids_that_survive_the_round_trip_are_integers(text):
    integers = ["0", "-5", "7.0", str(2**63 - 1)]
    assert as_integers(pa.array(integers)).to_pylist() == list(map(as_integer, integers))
    assert first_non_integer(pa.array(integers)) is None
    assert first_non_integer(pa.array([*integers, text])) == text
    assert as_integer(text) is None


def test_ids_match_across_types():
    assert positions(pa.array(["7.0", "007", "a"]), pa.array([3, 7])).tolist() == [1, -1, -1]
    assert positions(pa.array([7, 2**40]), pa.array([7], pa.int32())).tolist() == [0, -1]
    texts = pa.array(["007", "7", "2.0", "2"])
    assert positions(pa.array([7]), texts).tolist() == [1]
    assert positions(pa.array(["7.0", "2.0"]), texts).tolist() == [1, 2]


def test_a_list_with_no_known_id_gets_a_warning_with_an_example_from_each_side(caplog):
    assert count_known("deny", pa.array([7, 8]), pa.array([7])) == 1
    assert not caplog.text
    assert count_known("deny", pa.array(["a", "b"]), pa.array([7])) == 0
    assert "deny: none of its 2 ids" in caplog.text and "'a', and the data such as 7" in caplog.text
