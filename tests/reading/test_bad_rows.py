import pytest

from sparkcf.errors import InputError
from tests.reading.helpers import read_text

# Each case is a Spark job or two, and there are many.
pytestmark = [pytest.mark.system, pytest.mark.usefixtures("spark")]

GOOD = "user,item,value\n1,a,1\n2,a,0\n3,b,2\n"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (",a,1", "no user id"),
        ("4, ,1", "no item id"),
        ("4,a,", "missing"),
        ("4,a,NaN", "not a number"),
        ("4,a,inf", "not a finite number"),
        ("4,a,1e999", "not a finite number"),
        ("4,a,3 plays", "not a finite number"),
        ("4,a,-1", "a negative count"),
        pytest.param("4," + "a" * 5000 + ",1", "over 4,096 bytes", id="a long id"),
        ("4,a", "3 fields expected, 2 found"),
        ("4,a,1,1", "3 fields expected, 4 found"),
    ],
)
def test_a_bad_row_stops_the_run_with_count_file_and_example(row, reason):
    with pytest.raises(InputError) as caught:
        read_text(GOOD + row)
    summary, example, remedy = str(caught.value).splitlines()
    assert "1 of 4 rows" in summary
    assert "/plays.csv: " in example and reason in example and row[:50] in example
    assert "input.max_bad_rows" in remedy


def test_an_example_is_the_right_line_after_lines_that_were_skipped():
    text = GOOD + '\n4\nuser,item,value\n5,"x\ny",1\n6,a,-6\n'
    with pytest.raises(InputError, match=r"(?s)2 of 6 rows.*found: '4'.*count: '6,a,-6'"):
        read_text(text)


@pytest.mark.parametrize("value", ["", ",value"])
def test_a_reordered_header_in_the_middle_is_never_tolerated(value):
    count = ",1" if value else ""
    text = f"user,item{value}\nann,a{count}\nitem,user{value}\nb,bob{count}\n"
    with pytest.raises(InputError, match=r"another order.*item,user"):
        read_text(text, max_bad_rows=5)


def test_a_row_with_two_faults_counts_once():
    assert read_text(GOOD + ",,-1\n", max_bad_rows=1).tally.rejected == 1


@pytest.mark.parametrize(
    ("enough", "too_little"),
    [
        ({"max_bad_rows": 2}, {"max_bad_rows": 1}),
        ({"max_bad_fraction": 0.4}, {"max_bad_fraction": 0.39}),
    ],
)
def test_the_tolerance_is_exact(enough, too_little):
    text = GOOD + "4,a,-1\n5\n"
    assert read_text(text, **enough).rows == [("1", "a", 1), ("2", "a", 0), ("3", "b", 2)]
    with pytest.raises(InputError, match="2 of 5 rows"):
        read_text(text, **too_little)


def test_every_row_is_counted_and_none_outside_the_window_is_judged():
    text = "user,item,time\n1,a,2024-01-01\n2,a,2023-01-01\n3,a,2022-01-01\n,a,2021-01-01\n4\n"
    result = read_text(text, since="2024-01-01", max_bad_rows=2)
    tally = result.tally
    assert (tally.read, tally.used, tally.filtered, tally.rejected) == (5, 1, 3, 1)
    assert len(result.rows) == 1


def test_negative_ratings_are_ratings():
    assert read_text(GOOD + "4,a,-1\n", kind="ratings").rows[-1] == ("4", "a", -1)


def test_nothing_usable_is_an_error():
    with pytest.raises(InputError, match="has no rows"):
        read_text("user,item\n")
    with pytest.raises(InputError, match="has no good rows"):
        read_text("user,item,value\n1,a,-1\n", max_bad_rows=1)
    with pytest.raises(InputError, match="in the chosen period"):
        read_text("user,item,time\n1,a,2020-01-01\n", window_days=7)


def test_where_most_rows_fail_the_remedy_is_a_setting_and_no_allowance():
    with pytest.raises(InputError, match=r"input\.kind=ratings") as caught:
        read_text("user,item,value\n1,a,-1\n2,a,-2\n3,a,1\n")
    assert "max_bad" not in str(caught.value)


def test_the_remedy_for_rows_without_a_value_works():
    text = GOOD + "4,a,\n"
    with pytest.raises(InputError, match=r"input\.missing=NA"):
        read_text(text)
    assert read_text(text, missing="NA").tally.filtered == 2
