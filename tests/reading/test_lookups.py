"""Names and lists of ids."""

import pytest

from sparkcf.errors import InputError
from sparkcf.reading.lookups import read_item_column, read_item_ids, read_item_segments, read_names
from sparkcf.settings.input import InputSettings
from tests.reading.helpers import CASES, written

# Each case is a Spark job or two, and there are many.
pytestmark = [pytest.mark.system, pytest.mark.usefixtures("spark")]

NAMES = {"1": "Björk", "2": "Earth, Wind & Fire", "3": '"Weird Al" Yankovic'}
CLEAN = 'id,name\n1,Björk\n2,"Earth, Wind & Fire"\n3,"""Weird Al"" Yankovic"\n'
TSV = 'id\tname\turl\n1\tBjörk\tx\n2\tEarth, Wind & Fire\ty\n3\t"Weird Al" Yankovic\tz\n'

SAME = {
    "clean": CLEAN,
    "literal quotes": TSV,
    "windows": "\ufeff" + TSV.replace("\n", "\r\n"),
    "title": "Artists\n\n" + CLEAN,
    "other names": TSV.replace("id\tname", "Artist ID\tArtist"),
    "two unusual columns": CLEAN.replace("name", "called"),
    "movielens": '1::Björk::A|B\n2::Earth, Wind & Fire::A|B\n3::"Weird Al" Yankovic::A|C\n',
    "repeats and gaps": CLEAN + "1,Bjørk\n1,Björk\n,Nobody\n2,\n4,\n",
    "repeats first": CLEAN.replace("name\n", "name\n1,Bjørk\n2,\n"),
}


@pytest.fixture
def names(spark, tmp_path):
    def read(text, **values):
        found = read_names(spark, written(tmp_path, {"a": text}), InputSettings(**values))
        return [tuple(row.values()) for row in found.to_pylist()]

    return read


@pytest.mark.parametrize("name", SAME)
def test_one_name_for_each_id(names, name):
    assert names(SAME[name]) == list(NAMES.items())


def test_what_is_left_out_is_logged(names, caplog):
    names(SAME["repeats and gaps"])
    assert "3 rows without an id or a name, and 2 that repeat an id" in caplog.text


def test_unusual_columns_can_be_named(names):
    text = "key,url,called\n1,x,Tool\n"
    with pytest.raises(InputError, match=r"input\.names_id"):
        names(text)
    assert names(text, names_id="key", names_column="called") == [("1", "Tool")]


def test_an_unquoted_separator_in_a_name_is_reported(names):
    with pytest.raises(InputError, match="4,Crosby, Stills"):
        names(CLEAN + "4,Crosby, Stills\n")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("51\n52\n51\n", ["51", "52"]),
        ("item_id\n51\n52\n", ["51", "52"]),
        ("Artist ID\r\n51\r\n\r\n", ["51"]),
        ("abba\n51\n", ["abba", "51"]),
        ("abba\n", ["abba"]),
        ("item\n", []),
        ("artist\nEarth, Wind & Fire\nCrosby, Stills\n", ["Earth, Wind & Fire", "Crosby, Stills"]),
        ('"Earth, Wind & Fire"\nabba\n', ["Earth, Wind & Fire", "abba"]),
        ("abba\nEarth, Wind & Fire\ntool\n", ["abba", "Earth, Wind & Fire", "tool"]),
        ('"item"\n"abba"\n', ["abba"]),
        ("reason,item_id\nspam,51\nspam,52\n", ["51", "52"]),
        (",item\n0,51\n1,52\n", ["51", "52"]),
    ],
)
def test_a_list_of_ids(spark, tmp_path, text, ids):
    assert read_item_ids(spark, written(tmp_path, {"a": text})).to_pylist() == ids


@pytest.mark.parametrize("text", ["51,52,53\n", "Earth, Wind & Fire\n"])
def test_several_fields_without_a_header_are_no_list(spark, tmp_path, text):
    with pytest.raises(InputError, match=r"item column|a header or the first row"):
        read_item_ids(spark, written(tmp_path, {"a": text}))


def test_a_setting_reads_names_with_another_separator(names):
    text = (CASES / "names-other-separator/tracks.txt").read_text()
    with pytest.raises(InputError, match=r"input\.names_separator"):
        names(text)
    found = names(text, names_separator="<SEP>", names_id=2, names_column=3)
    assert len(found) == 4 and found[1] == ("SO2", "Tin, Lead and Zinc")


def test_a_table_of_items_may_have_a_group_and_no_names(spark, tmp_path):
    path, settings = written(tmp_path, {"a.csv": "id,genre\n1,pop\n2,\n"}), InputSettings()
    assert read_names(spark, path, settings, group="genre") is None
    groups = read_item_column(spark, path, settings, "genre")
    assert groups.to_pylist() == [{"item_id": "1", "value": "pop"}]
    with pytest.raises(InputError, match="one column named 'label'"):
        read_item_column(spark, path, settings, "label")


def test_an_item_may_have_several_segments(spark):
    frame = spark.sql("SELECT 7.0 AS item_id, explode(array(1, 2)) AS segment")
    assert read_item_segments(spark, frame).to_pydict() == {
        "item_id": [7, 7],
        "segment": ["1", "2"],
    }
