"""Which column is which, and whether a table is long or wide."""

import pytest

from sparkcf.errors import InputError
from tests.reading.helpers import read_text

# Each case is a Spark job or two, and there are many.
pytestmark = [pytest.mark.system, pytest.mark.usefixtures("spark")]

WIDE = "user,ac/dc,oomph!,r.e.m.\n1,2,0,0\n2,0,0,0\n3,1.5,0,4\n"
WIDE_ROWS = [("1", "ac/dc", 2), ("2", None, 0), ("3", "ac/dc", 1.5), ("3", "r.e.m.", 4)]

SAME_WIDE = {
    "clean": WIDE,
    "bare cr": WIDE.replace("\n", "\r"),
    "pandas": ",ac/dc,oomph!,r.e.m.\n1,2.0,,\n2,,,\n3,1.5,,4.0\n",
    "pandas index": ",user,ac/dc,oomph!,r.e.m.\n0,1,2,0,0\n1,2,0,0,0\n2,3,1.5,0,4\n",
    "write.csv": '"","ac/dc","oomph!","r.e.m."\n"1",2,NA,NA\n"2",NA,NA,NA\n"3",1.5,NA,4\n',
    "write.csv2": '"";"ac/dc";"oomph!";"r.e.m."\n"1";2;NA;NA\n"2";NA;NA;NA\n"3";1,5;NA;4\n',
    "write.table": '"ac/dc"\t"oomph!"\t"r.e.m."\n"1"\t2\t0\t0\n"2"\t0\t0\t0\n"3"\t1.5\t0\t4\n',
    "title": "Plays,,,\n,,,\n" + WIDE,
    "trailing separators": WIDE.replace("\n", ",\n"),
    "user last": "ac/dc,oomph!,r.e.m.,User ID\n2,0,0,1\n0,0,0,2\n1.5,0,4,3\n",
    "a column of text": "user,ac/dc,oomph!,r.e.m.,town\n1,2,0,0,Ulm\n2,0,0,0,Hof\n3,1.5,0,4,Aue\n",
}


@pytest.mark.parametrize("name", SAME_WIDE)
def test_a_matrix_is_recognised_however_it_was_saved(name):
    result = read_text(SAME_WIDE[name])
    assert result.rows == WIDE_ROWS
    assert result.tally.used == 3


def test_a_matrix_may_have_numbers_for_item_ids_and_booleans_for_cells():
    rows = read_text(",10,20,30\nann,True,False,False\nbob,False,False,True\n").rows
    assert rows == [("ann", "10", 1), ("bob", "30", 1)]


def test_in_a_matrix_of_ratings_zero_is_a_rating_and_an_empty_cell_is_none():
    rows = read_text("user,a,b,c\n1,0,,-1\n2,NA,,\n", kind="ratings").rows
    assert rows == [("1", "a", 0), ("1", "c", -1), ("2", None, 0)]


def test_bands_with_the_names_of_columns_do_not_make_a_large_matrix_long():
    bands = ["Song", "Time", "Weight", *(f"band {n}" for n in range(120))]
    text = f"user,{','.join(bands)}\n1,{','.join('1' * len(bands))}\n"
    assert [row[1] for row in read_text(text).rows] == sorted(bands)


def test_a_long_table_with_many_numbers_is_not_taken_for_a_matrix():
    header = "user,thing," + ",".join(f"f{n}" for n in range(12))
    with pytest.raises(InputError, match="long or wide"):
        read_text(header + "\n" + f"1,2,{','.join('0' * 12)}\n" * 3)


def test_three_columns_with_unusual_names_need_a_setting():
    text = "user,abba,tool\n1,0,5\n2,3,0\n"
    with pytest.raises(InputError, match=r"long or wide.*input\.layout.*input\.item"):
        read_text(text)
    assert read_text(text, layout="wide").rows == [("1", "tool", 5), ("2", "abba", 3)]
    assert read_text(text, item="ABBA", value=3).rows == [("1", "0", 5), ("2", "3", 0)]


def test_a_transposed_matrix_is_read_with_its_setting():
    result = read_text("artist,ann,bob,cy\nabba,0,1,2\nair,0,0,0\n", layout="transposed")
    assert result.rows == [("bob", "abba", 1), ("cy", "abba", 2)]
    assert result.tally.used == 2


def test_a_column_of_row_sums_is_refused_but_a_band_called_total_is_not():
    table = "user,abba,air,afi,Total\n1,2,0,1,3\n2,0,0,4,{}\n3,1,0,0,1\n"
    with pytest.raises(InputError, match="'Total' is the sum of each row"):
        read_text(table.format(4), layout="wide")
    assert ("2", "Total", 7) in read_text(table.format(7), layout="wide").rows


def test_a_header_of_digits_is_one_line_even_if_a_row_repeats_it():
    assert read_text("0,1,2\n5,6,7\n0,1,2\n", header=True).rows == [("0", "1", 2), ("5", "6", 7)]


@pytest.mark.parametrize("separator", ["\t", "::"])
def test_movielens_columns_go_by_position(separator):
    text = "196,242,3,881250949\n186,302,4.5,891717742\n".replace(",", separator)
    assert read_text(text, kind="ratings").rows == [
        ("186", "302", 4.5, 891717742),
        ("196", "242", 3, 881250949),
    ]


def test_without_a_header_a_third_column_of_times_is_no_count():
    assert read_text("1,2,881250949\n", keep_time=True).rows == [("1", "2", 1, 881250949)]
    assert read_text("ann,abba,1970-01-02\n", keep_time=True).rows == [("ann", "abba", 1, 86400)]


def test_positions_can_be_set():
    text = "x1\tmbid\tabba\t7\nx2\tmbid\ttool\t8\n"
    assert read_text(text, user=1, item="3", value=4).rows == [("x1", "abba", 7), ("x2", "tool", 8)]


def test_the_header_setting_decides_a_first_line_of_words():
    text = "ann,abba\nbob,tool\n"
    assert len(read_text(text, header=False).rows) == 2
    assert len(read_text(text, header=True, user=1, item=2).rows) == 1


def test_an_id_column_is_preferred_to_a_name_column():
    text = "username,user_id,artist,artist_id\nann,1,abba,2\n"
    assert read_text(text).rows == [("1", "2", 1)]


def test_value_none_counts_rows():
    assert read_text("user,item,spins\n1,2,9\n", value="none").rows == [("1", "2", 1)]


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("who,item,value\n1,2,3\n", {}, r"which is the user column.*'who'.*input\.user"),
        ("user,thing,value\n1,2,3\n", {}, r"which is the item column.*input\.item"),
        ("user,artist,track\n1,a,b\n", {}, r"'artist' or 'track'.*input\.item"),
        ("user,item,plays,rating\n1,2,3,4\n", {}, r"'plays' or 'rating'.*input\.value"),
        ("user,item,spins\n1,2,3\n", {}, r"is 'spins' the count.*input\.value"),
        ("user,item\n1,2\n", {"kind": "ratings"}, "which is the value column"),
        ("user,item\n1,2\n", {"window_days": 7}, "which is the time column"),
        ("user,item\n1,2\n", {"item": "itme"}, "Did you mean 'item'"),
        ("user,item\n1,2\n", {"item": "user"}, "chosen twice"),
        ("user,item\n1,2,3\n4,5,6\n", {}, "2 fields expected, 3 found"),
        ("user,item,value\n1,a,1,5\n2,a,2,5\n", {}, "3 fields expected, 4 found"),
        ("ann,abba\nbob,tool\n", {}, r"a header or the first row.*input\.header"),
        ("1,2,3,4\n", {}, r"4 columns and no header.*input\.user"),
        ("1,2,3\n", {"user": 2, "item": 1}, r"input\.value"),
        ("1/2/3\n", {}, r"input\.separator"),
        ("user,item\n1.23457E+18,2\n", {}, "a spreadsheet has rounded"),
        ("artist,ann,bob,cy\nabba,0,1,0\n", {}, "input.layout=transposed"),
        (",u1,u2,u3\nabba,0,1,0\nair,2,0,0\n", {}, "input.layout=transposed"),
        (",1,2,3\nthe who,0,1,0\nair,2,0,0\n", {}, "input.layout=transposed"),
        ("0,1,2\n5,6,7\n", {}, "a header or the first row"),
        ("who,what\nann,abba\ncat,Film\n", {}, "a header or the first row"),
        ("user,a,b,a\n1,0,0,1\n", {}, "2 columns are named 'a'"),
        ("user,a,,b,c\n1,0,5,0,1\n", {}, "column 3 has no name"),
        (WIDE, {"since": "2024-01-01"}, "is wide and has no times"),
        (WIDE + "Total,3.5,0,4\n", {}, "a row of totals"),
        (WIDE + "4,0,many,0\n", {}, "not a finite number in the column oomph!"),
    ],
)
def test_doubt_stops_the_run_and_names_the_cause(text, values, message):
    with pytest.raises(InputError, match=message):
        read_text(text, **values)
