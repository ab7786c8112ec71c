"""From a job's inputs to its blocks: events, id types and side tables."""

from contextlib import ExitStack

import pyarrow as pa
import pytest

from sparkcf.errors import InputError
from sparkcf.pipeline.inputs import Inputs
from sparkcf.settings.job import Settings
from sparkcf.settings.validation import validated
from tests.reading.helpers import CASES, RUN_DATE, read, written

EVENTS = """\
user,item,event,ms,ts
1,a,play,90000,2024-03-30
1,a,like,,2024-03-31
1,b,play,90000,2024-03-31
1,b,like,,2024-03-31
1,b,skip,500.5,2024-03-31
2,a,skip,700,2024-03-31
,a,unheard of,,2020-01-01
3,a,play,90000,2024-04-01
"""
WEIGHTS = {"play": 0.1, "like": 0.2, "skip": -0.3}


@pytest.fixture
def job(spark):
    """Makes the `Inputs` of a job with these settings."""
    with ExitStack() as cleanup:
        yield lambda **sections: Inputs(
            spark,
            validated(Settings, sections | {"engine.cores": 1}),
            RUN_DATE,
            {},
            cleanup.callback,
        )


def pivoted(inputs, location):
    return inputs.pivoted("input", {"plays": inputs.source(location), **inputs.rule_sources()})


def entries(matrix, layer="plays"):
    table = matrix.table(lambda users: getattr(users, layer))
    return {(user, item): value for user, item, value in table.collect()}


def test_events_are_netted_and_a_net_of_nothing_is_seen_but_no_play(job, tmp_path):
    files = {"a.csv": EVENTS, "blocks": "user,item\n2,a\n2,b\n"}
    inputs = job(
        input={"event_weights": WEIGHTS, "window_days": 7},
        recommend={"blocks": str(tmp_path / "blocks")},
    )
    matrix = pivoted(inputs, written(tmp_path, files))
    assert entries(matrix) == {(1, "a"): pytest.approx(0.3)}
    assert entries(matrix, "blocked").keys() == {(1, "b"), (2, "a"), (2, "b")}
    record = inputs.record["input"]
    assert record["rows_by_day"] == {"2024-03-30": 1, "2024-03-31": 5}
    assert (record["last_day"], record["filtered_by"]) == ("2024-03-31", {"time": 1, "run_date": 1})


def test_a_type_without_a_weight_stops_the_run_whatever_the_allowance(spark, tmp_path):
    with pytest.raises(InputError, match="no weight for 'like', 'skip'"):
        read(written(tmp_path, {"a.csv": EVENTS}), event_weights={"play": 1}, max_bad_fraction=1)


def test_events_without_weights_get_a_warning_that_lists_their_types(spark, tmp_path, caplog):
    read(written(tmp_path, {"a.csv": EVENTS}), since="2024-01-01")
    assert "'like', 'play', 'skip'" in caplog.text


def test_a_filter_on_text_compares_numbers_and_hides_no_malformed_line(spark, tmp_path):
    path = written(tmp_path, {"a.csv": EVENTS + "4,a\n"})
    result = read(path, where="ms > 500 AND event = 'skip'", max_bad_rows=1)
    assert (result.tally.used, result.tally.rejected) == (2, 1)
    with pytest.raises(InputError, match=r"input\.where cannot be.*Its columns are"):
        read(path, where="country = 'de'")


def test_the_remedy_for_returns_works(job):
    sales = CASES / "returns/sales.csv"
    with pytest.raises(InputError, match=r"net returns against purchases, set input\.kind=events"):
        read(sales, item="StockCode")
    matrix = pivoted(job(input={"item": "StockCode", "kind": "events"}), sales)
    assert len(entries(matrix)) == 7 and (1, "P1") in entries(matrix, "blocked")


def test_ids_take_the_type_of_the_output_or_the_message_says_how_to_go_on(job, tmp_path):
    written(tmp_path, {"digits": "user,item\n1.0,a\n", "guest": "user,item\n1,a\nguest,a\n"})
    inputs = job()
    inputs.published_id_types["user"] = "string"
    assert entries(pivoted(inputs, tmp_path / "digits")) == {("1", "a"): 1}
    inputs.published_id_types["user"] = "long"
    with pytest.raises(InputError, match=r"'guest'.*input\.user_type=long"):
        pivoted(inputs, tmp_path / "guest")
    result = read(tmp_path / "guest", user_type="long", max_bad_rows=1)
    assert (result.tally.used, result.source.id_type("user")) == (1, pa.int64())


def test_side_tables_with_no_known_id_get_a_warning(job, tmp_path, caplog):
    files = {
        "a.csv": "user,item\n1,5\n",
        "blocks": "user,item\n7,9\n8,9\n",
        "users": "1.0\n",
        "user_segments": "user,segment\n1,de\n1,007\n",
    }
    path = written(tmp_path, files)
    rules = {key: str(tmp_path / key) for key in list(files)[1:]}
    matrix = pivoted(job(recommend=rules | {"item_segments": "unread"}), path)
    assert "blocks (its users): none of its 2 ids is in the data" in caplog.text
    assert "blocks (its items): none of its 1 ids" in caplog.text
    assert caplog.text.count("none of its") == 2
    assert matrix.segment_ids.to_pylist() == ["007", "de"]


def test_values_too_small_to_square_are_refused(job, spark):
    with pytest.raises(InputError, match="item '2', 1e-160, is too small"):
        pivoted(job(), spark.sql("SELECT 1 AS user, 2 AS item, 1e-160 AS value"))


def test_a_matrix_whose_rows_have_the_names_of_items_is_questioned(job, tmp_path):
    files = {"a.csv": ",ann,bob,cy\n5,1,0,0\n6,0,1,1\n", "names": "id,name\n5,abba\n6,air\n"}
    path, inputs = written(tmp_path, files), job()
    inputs.names(tmp_path / "names")
    with pytest.raises(InputError, match=r"input\.layout=transposed"):
        pivoted(inputs, path)


def test_a_table_of_one_file_is_read_from_that_file_alone(job, spark, tmp_path):
    path = written(tmp_path, {"a.csv": "1,2\n"})
    spark.sql(f"CREATE TABLE reading_one (user int, item int) USING csv LOCATION '{path}'")
    try:
        frame = spark.table("reading_one")
        assert job().paths(["table:reading_one", frame, "table:none"]) == [str(path)] * 2
    finally:
        spark.sql("DROP TABLE reading_one")
