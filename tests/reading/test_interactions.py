"""`read_interactions` on files as people bring them, and what a DataFrame says of its kind."""

import pandas as pd
import pytest
from pyspark.sql import functions as F

from sparkcf import InputError, read_interactions
from sparkcf.reading.kinds import kind_of
from sparkcf.reading.opening import source_of
from tests.reading.helpers import CASES, read, written

pytestmark = pytest.mark.usefixtures("spark")


def rows(frame):
    return sorted(map(tuple, frame.select("user_id", "item_id", "value").collect()))


@pytest.mark.parametrize(
    ("file", "values", "used", "row"),
    [
        ("space-separated/ratings.txt", {}, 8, ("2", "3", 5)),
        ("backslash-comma/data_0_0_0.csv", {}, 8, ("3", "tin, lead", 4)),
        ("numbered-header/ratings.csv", {"header": True}, 8, ("12", "13", 5)),
        ("recbole-header/toy.inter", {"kind": "ratings"}, 9, ("1", "1", 5, 1500000008)),
        ("nested-json/listens.jsonl", {"item": "track_metadata.artist_name"}, 8, (3, "band 4", 1)),
        ("not-rated-99/jokes.csv", {"missing": 99, "kind": "ratings"}, 3, ("3", "j4", 1.5)),
    ],
)
def test_a_well_known_layout(file, values, used, row):
    result = read(CASES / file, **values)
    assert result.tally.used == used and row in result.rows
    assert len(result.rows) == max(used, 8)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("netflix-blocks/combined.txt", "blocks of rows under a line that names their item"),
        ("user-then-items-lines/train.txt", "a user and then all of that user's items"),
        ("tar-gz/plays.tar.gz", "is a tar archive"),
        ("numbered-header/ratings.csv", "a header or the first row"),
    ],
)
def test_another_layout_is_refused_for_its_real_cause(file, cause):
    with pytest.raises(InputError, match=cause):
        read(CASES / file)


def test_the_order_of_rows_changes_no_type(spark):
    first, last = (
        read_interactions(spark, path, item="StockCode", max_bad_fraction=1)
        for path in sorted((CASES / "float-ids-after-blank-sample").glob("*.csv"))
    )
    assert first.dtypes == last.dtypes and first.dtypes[0] == ("user_id", "bigint")
    assert rows(first) == rows(last) and rows(first)[0] == (101, "P1", 3)


def test_a_setting_beats_the_guess_at_a_header(tmp_path):
    path = written(tmp_path, {"a.csv": "who,what\nann,abba\nbob,tool\ncat,Film\ndan,air\n"})
    assert read(path, header=True, user=1, item=2).tally.used == 4


def test_guessed_columns_are_logged_with_an_example_and_a_count(spark, caplog):
    caplog.set_level("INFO", "sparkcf")
    frame = read_interactions(spark, CASES / "item-first-no-header/ratings.csv")
    assert "4 users such as 'B000000001' and 3 items such as 'AREVIEWER1'" in caplog.text
    assert frame.agg(F.unix_seconds(F.min("time"))).first()[0] == 1500000000


def test_zeros_are_counted_as_filtered(caplog):
    tally = read(CASES / "zero-ratings-vanish/ratings.csv").tally
    assert (tally.used, tally.filtered) == (3, 4)
    assert "input.kind=ratings" in caplog.text


def test_decimal_ids_beyond_a_long_are_text(spark):
    frame = read_interactions(spark, CASES / "decimal-ids-over-2-63/plays.parquet")
    assert frame.dtypes[0] == ("user_id", "string") and len({row[0] for row in rows(frame)}) == 3


def test_a_wide_table_keeps_a_user_without_plays_as_a_zero(spark, tmp_path):
    path = written(tmp_path, {"a.csv": "user,5,6,7\n1,0,2,3\n2,0,0,0\n"})
    assert rows(read_interactions(spark, path)) == [(1, 6, 2), (1, 7, 3), (2, 6, 0)]


def test_several_inputs_of_any_form_are_read_as_one(spark, tmp_path):
    path = written(tmp_path, {"a.csv": "item;user\nx;1\n"})
    frame = spark.sql("SELECT 2 AS user_id, 'y' AS item_id, 3 AS plays")
    assert rows(read_interactions(spark, [path, frame])) == [(1, "x", 1), (2, "y", 3)]
    with pytest.raises(InputError, match=r"a\.csv is among the inputs twice"):
        read_interactions(spark, [path, tmp_path])


@pytest.mark.parametrize("given", [pd.DataFrame({"user": [1]}), None, [], "jdbc:x://a:secret@b"])
def test_what_is_no_input_gets_one_line(spark, given):
    with pytest.raises(InputError) as caught:
        read_interactions(spark, given)
    assert "\n" not in str(caught.value) and "secret" not in str(caught.value)


def test_filters_reach_the_parquet_scan(spark, tmp_path, capsys):
    nested = {"user": [1, 2, 3], "track": [{"id": 5}] * 3, "country": ["de", "de", "fr"]}
    pd.DataFrame(nested).to_parquet(tmp_path / "a.parquet")
    frame = read_interactions(spark, tmp_path, where="country = 'de'").where("user_id = 2")
    assert rows(frame) == [(2, 5, 1)]
    frame.explain("formatted")
    plan = capsys.readouterr().out
    assert "EqualTo(country,de)" in plan and "EqualTo(user,2)" in plan and "Arrow" not in plan


def test_a_dataframe_is_asked_what_a_file_is(spark):
    with pytest.raises(InputError, match="is 'ms_played' the count"):
        source_of(spark.sql("SELECT 1 AS user_id, 2 AS item_id, 3 AS ms_played"))


def test_the_kind_holds_or_is_asked_for(spark):
    counts = spark.sql("SELECT 1 AS user_id, 2 AS item_id, 3 AS value")
    ratings = read_interactions(spark, counts, kind="ratings")
    changed = ratings.withColumn("value", ratings.value * 2)
    assert kind_of(counts, None) == "counts"
    assert kind_of(changed, None) == kind_of(changed.select(counts.columns), None) == "ratings"
    means = ratings.groupBy("user_id", "item_id").agg(F.avg("value").alias("value"))
    with pytest.raises(InputError, match="kind='ratings'"):
        kind_of(means, None)
    assert kind_of(means, "counts") == "counts"
