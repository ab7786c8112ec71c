from datetime import UTC, date, datetime

import pytest

from sparkcf.errors import InputError
from tests.reading.helpers import read_text

# Each case is a Spark job or two, and there are many.
pytestmark = [pytest.mark.system, pytest.mark.usefixtures("spark")]

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()


def events(*times):
    return "user,item,time\n" + "".join(f"{n},a,{time}\n" for n, time in enumerate(times))


def kept(times, **values):
    return [times[int(row[0])] for row in read_text(events(*times), **values).rows]


def test_every_spelling_gives_one_instant_even_in_one_column():
    spellings = [
        "2024-03-01T13:00:00+01:00",
        "2024-03-01 12:00:00",
        "2024-03-01T12:00:00.000Z",
        "2024-03-01 12:00:00 UTC",
        "2024-03-01 07:00:00-05",
        "2024-03-01 17:30:00.0 +0530",
        "2024/03/01 12:00",
        int(NOON),
        int(NOON) * 10**3,
        int(NOON) * 10**6,
        int(NOON) * 10**9,
    ]
    rows = read_text(events(*spellings), since="2024-01-01").rows
    assert [row[3] for row in rows] == [NOON] * len(spellings)


def test_the_zone_setting_places_times_without_an_offset_and_the_ends_of_days():
    text = events("2024-03-01 13:00", "2024-03-01T12:00Z")
    rows = read_text(text, time_zone="Europe/Berlin", keep_time=True).rows
    assert [row[3] for row in rows] == [NOON, NOON]
    times = ["2024-03-01T22:59:59Z", "2024-03-01T23:00:00Z"]
    assert kept(times, until="2024-03-01", time_zone="Europe/Berlin") == times[:1]


def test_hours_that_summer_time_skips_or_repeats_are_no_bad_rows():
    text = events("2024-03-31 02:30", "2023-10-29 02:30")
    rows = read_text(text, time_zone="Europe/Berlin", keep_time=True).rows
    assert [datetime.fromtimestamp(row[3], UTC).strftime("%H:%M") for row in rows] == [
        "01:30",
        "00:30",
    ]


def test_since_and_until_include_their_days():
    times = ["2024-01-31 23:59:59", "2024-02-01", "2024-02-29 23:59:59", "2024-03-01"]
    assert kept(times, since="2024-02-01", until=date(2024, 2, 29)) == times[1:3]
    assert kept(times, until="2024-02-29T23:59:59") == times[:2]


def test_a_window_ends_with_the_run_date():
    times = ["2024-03-24 23:59:59", "2024-03-25", "2024-03-31 23:59:59", "2024-04-01"]
    assert kept(times, window_days=7) == times[1:3]


def test_decay_halves_from_the_end_of_the_run_date_and_never_reaches_zero():
    text = events("2024-03-22", "2024-03-12", "2024-05-01")
    assert [row[2] for row in read_text(text, half_life_days=10).rows] == [0.5, 0.25]
    assert read_text(events("1990-01-01"), half_life_days=1).rows[0][2] > 0


@pytest.mark.parametrize(
    ("written", "time_format"),
    [("01/03/2024", "%d/%m/%Y"), ("03/01/2024", "%m/%d/%Y")],
)
def test_spellings_with_two_readings_need_their_format(written, time_format):
    with pytest.raises(InputError, match=rf"(?s){written}.*input\.time_format"):
        read_text(events(written), since="2024-01-01")
    rows = read_text(events(written), since="2024-01-01", time_format=time_format).rows
    assert rows[0][3] == NOON - 12 * 3600


@pytest.mark.parametrize("written", ["14.02.2024", '"Feb 14, 2024"', "20240214", "2/14/2024 0:00"])
def test_spellings_with_one_reading_are_read(written):
    text = events(written).replace("time", "event_ts")
    assert read_text(text, since="2024-01-01").rows[0][3] == NOON - 16.5 * 86400


def test_rows_after_the_run_date_are_left_out_however_their_times_are_spelled():
    for times in (["2024-03-31 23:59", "2024-04-01"], ["31.03.2024", "01.04.2024"]):
        assert kept(times) == times[:1]
    with pytest.raises(InputError, match=r"may be after the run date.*input\.time_format"):
        kept(["01/04/2024"])


def test_small_numbers_order_rows_and_measure_time_only_with_a_unit():
    assert [row[3] for row in read_text(events(5, 7), keep_time=True).rows] == [5, 7]
    assert kept([500, 2000], time_format="milliseconds", since="1970-01-01T00:00:01") == [2000]


def test_a_time_column_that_nothing_needs_cannot_stop_the_run():
    assert read_text(events("01/03/2024")).rows == [("0", "a", 1)]
    assert len(read_text(events("2024-03-01", "2024-03-01", ""), keep_time=False).rows) == 3
