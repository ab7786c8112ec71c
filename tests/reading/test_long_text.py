"""One long table, saved in many ways."""

import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkcf.errors import InputError
from sparkcf.reading import lines as line_reader
from tests.reading.helpers import read_text

# Each case is a Spark job or two, and there are many.
pytestmark = [pytest.mark.system, pytest.mark.usefixtures("spark")]

CLEAN = "user,item,value\n1,Björk,2.5\n1,Tool,1200\n2,Tool,3\n"
ROWS = [("1", "Björk", 2.5), ("1", "Tool", 1200.0), ("2", "Tool", 3.0)]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "double colons": CLEAN.replace(",", "::"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": CLEAN.replace("1200", "1\u00a0200"),
    "quoted decimal comma": CLEAN.replace("2.5", '"2,5"'),
    "exponent": CLEAN.replace("1200", "1.2E+03"),
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "header case": CLEAN.replace("user,item,value", " User ID ,ARTIST_NAME, Play Count"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("Tool", '"Tool"'),
    "title": "Plays by user\nExported on 1 May\n\n" + CLEAN,
    "padded title": "Plays by user,,\n,,\n" + CLEAN,
    "title with a separator": "Plays, by user\nUser,alice\nRows,3\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": CLEAN.replace("\n", ",\n").replace("value,", "value"),
    "trailing separator on header": CLEAN.replace("value", "value,"),
    "order and extras": "note,value,item,user\na,2.5,Björk,1\n,1200,Tool,1\n9,3,Tool,2\n",
    "pandas index": ",user,item,value\n0,1,Björk,2.5\n1,1,Tool,1200\n2,2,Tool,3\n",
    "pandas float ids": "user,item,value\n1.0,Björk,2.5\n1.0,Tool,1200\n2.0,Tool,3\n",
    "R write.table": '"user"\t"item"\t"value"\n"1"\t1\t"Björk"\t2.5\n"2"\t1\t"Tool"\t1200\n'
    '"3"\t2\t"Tool"\t3\n',
    "joined with cat": CLEAN.replace("2,Tool", "user,item,value\n2,Tool"),
    "no header": CLEAN.partition("\n")[2],
}


@pytest.mark.parametrize("name", SAME)
def test_ordinary_differences_change_nothing(name):
    result = read_text(SAME[name])
    assert [(row[0].removesuffix(".0"), *row[1:]) for row in result.rows] == ROWS
    assert result.source.id_type("user") == pa.int64()
    assert (result.tally.read, result.tally.used) == (3, 3)


def test_ids_come_back_as_written():
    ids = ["007", "7", "NA", "null", "Björk", "9007199254740993", "2.0", "#1", "1e5"]
    rows = read_text("user,item\n" + "".join(f"{id},{id}\n" for id in ids)).rows
    assert rows == [(id, id, 1.0) for id in sorted(ids)]


@pytest.mark.parametrize(
    ("separator", "written", "item"),
    [
        (",", '"Earth, Wind"', "Earth, Wind"),
        (",", '"""Weird Al"" Y"', '"Weird Al" Y'),
        (",", r'"\"Weird Al\" Y"', '"Weird Al" Y'),
        (",", r'"da 5\""', 'da 5"'),
        (",", '"Weird Al" Y', '"Weird Al" Y'),
        (",", 'da 5"', 'da 5"'),
        (",", '"two\n\nlines"', "two\n\nlines"),
        (",", '"AC\\"', "AC\\"),
        ("\t", '"Weird Al" Y', '"Weird Al" Y'),
        ("\t", 'da 5"', 'da 5"'),
        ("\t", '"Heroes"', '"Heroes"'),
        ("\t", '"open', '"open'),
        ("\t", '"""Weird Al"" Y"', '"Weird Al" Y'),
        ("\t", '"Earth, Wind"', "Earth, Wind"),
        ("\t", '"a\tb"', "a\tb"),
        ("\t", '"two\nlines"', "two\nlines"),
    ],
)
@pytest.mark.parametrize("before", [1, 300], ids=["in the sample", "after it"])
def test_quotes(separator, written, item, before):
    lines = [["user", "item", "value"], *[["1", "a", "1"]] * before, ["2", written, "2"]]
    text = "\n".join(map(separator.join, [*lines, ["3", "b", "3"], ["4", "c", "4"]]))
    assert read_text(text).rows[before:] == [("2", item, 2), ("3", "b", 3), ("4", "c", 4)]


def test_two_literal_quotes_in_a_tsv_do_not_swallow_the_rows_between():
    rows = read_text('user\titem\tvalue\n1\t"a\t1\n2\tb\t2\n3\t12"\t3\n').rows
    assert rows == [("1", '"a', 1), ("2", "b", 2), ("3", '12"', 3)]


def test_a_stray_quote_in_a_csv_costs_one_row():
    result = read_text('user,item,value\n1,"a,1\n2,b,2\n3,"c",3\n4,"d,4', max_bad_rows=2)
    assert result.rows == [("2", "b", 2), ("3", "c", 3)]
    assert result.tally.rejected == 2


def test_the_quotes_setting_overrides():
    text = 'user\titem\n1\t"a"\n2\t"b,c"\n3\td\n4\te\n'
    assert read_text(text, quotes="standard").rows[:2] == [("1", "a", 1), ("2", "b,c", 1)]
    assert read_text(text, quotes="literal").rows[:2] == [("1", '"a"', 1), ("2", '"b,c"', 1)]


def test_a_cut_inside_a_quoted_field_stops_the_run_whatever_the_tolerance(
    monkeypatch, session_settings
):
    text = "user,item\r\n" + '1,"a\r\nb\r\nc"\r\n' * 100
    session_settings({"spark.sql.files.maxPartitionBytes": "500"})
    assert read_text(text).rows == [("1", "a\nb\nc", 1)] * 100
    monkeypatch.setattr(line_reader, "LARGEST_WHOLE_FILE", 10)
    with pytest.raises(InputError, match=r"cut the file.*input\.multiline"):
        read_text(text, max_bad_fraction=1)


AWKWARD = st.text('ab,;|\t"\n é', min_size=1, max_size=6).map(lambda text: f"x{text}y")


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(AWKWARD, AWKWARD, st.integers(0, 99)), min_size=3, max_size=20),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_what_a_csv_writer_wrote_comes_back(rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("user", "item", "value"), *rows])
    # Between tabs, a field with tabs and line breaks can look like rows with literal quotes.
    has_line_breaks = "\n" in "".join(user + item for user, item, _ in rows)
    quotes = "standard" if has_line_breaks and separator in "|\t" else None
    assert read_text(text.getvalue(), quotes=quotes).rows == sorted(rows)


def test_other_encodings_are_read_when_named_and_never_garbled():
    assert read_text(CLEAN.encode("cp1252"), encoding="cp1252").rows == ROWS
    late = ("user,item\n" + "1,a\n" * 300 + "2,Björk\n").encode("cp1252")
    with pytest.raises(InputError, match=r"not utf-8.*input\.encoding.*xf6rk"):
        read_text(late, max_bad_fraction=1)


def test_an_ambiguous_number_needs_the_setting():
    text = "user;item;value\n1;a;1.234\n2;a;5\n"
    with pytest.raises(InputError, match=r"(?s)1;a;1\.234.*input\.decimal"):
        read_text(text)
    assert read_text(text, decimal=",").rows[0][2] == 1234
    assert read_text(text, decimal=".").rows[0][2] == 1.234
    assert read_text(text.replace(";", ",")).rows[0][2] == 1.234


def test_the_whole_column_decides_the_decimal_mark():
    text = "user;item;value\n2;a;1.234\n" + "1;a;1\n" * 300 + "3;a;2,5\n"
    assert [row[2] for row in read_text(text).rows[-2:]] == [1234, 2.5]


def test_files_with_the_same_header_are_read_together():
    first, second = "May\nuser,item\n1,a\n", "June\nUser, ITEM\n2,b\n"
    assert read_text(first, second, "user,item\n").rows == [("1", "a", 1), ("2", "b", 1)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("user,item\n1,2\n", "item,user\n3,4\n"),
        ("user,item\n1,2\n", "3,4\n"),
        ("user,item\n1,2\n", "user;item\n3;4\n"),
        ("1,2\n", "item,user\n3,4\n"),
    ],
)
def test_files_with_different_headers_are_refused(first, second):
    with pytest.raises(InputError, match=r"header differs|another file has none"):
        read_text(first, second, max_bad_rows=10)


def test_a_file_of_codes_may_have_other_text_after_its_first_lines():
    rows = read_text("user,item\n" + "1,a\n" * 300 + '2,"Björk, live"\n').rows
    assert len(rows) == 301 and rows[-1] == ("2", "Björk, live", 1)
