import subprocess
import sys

import pytest
from click.testing import CliRunner

from sparkcf.cli import viewing
from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.viewing.show import show_likes
from tests.viewing.published import DAY_BEFORE, SCRIPT, publish, with_rows


def show(out, *arguments, **runner):
    """The printed lines, with runs of spaces closed up."""
    result = CliRunner(**runner).invoke(
        viewing.show, [str(out), *arguments], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("query", ["The Beatles", "the beatles ", "1"])
def test_an_item_is_found_by_name_or_id(out, query):
    lines = show(out, "--item", query)
    assert lines[0] == "The Beatles (id 1, 40 listeners), run of 2024-05-02"
    assert lines[3:5] == ["1 Björk 2 0.7500 26", f"2 {SCRIPT} 4 0.5000 8"]


def test_markup_and_control_characters_stay_text(out):
    assert r"3 [red]:smile:\x1b[2J 8 0.1250 1" in show(out, "--item", "1")
    with pytest.raises(InputError) as error:
        show(out, "--item", "smile")
    assert r"\x1b[2J" in str(error.value)


def test_a_terminal_without_unicode_gets_escapes(out):
    assert r"Bj\xf6rk" in show(out, "--item", "1", charset="ascii")[3]


def test_a_shared_name_shows_both_items(out):
    headings = [line for line in show(out, "--item", "Nirvana") if "run of" in line]
    assert [heading.split(", run")[0] for heading in headings] == [
        "Nirvana (id 6, 7 listeners)",
        "Nirvana (id 5, 1 listener)",
    ]


def test_a_name_that_is_another_items_id_shows_both(tmp_path):
    tables = with_rows(layout.ITEM_NEIGHBOURS, [(9, 311, 0.5, 1, 1)])
    publish(tmp_path, items=[(9, "311", 2), (311, "Tool", 2)], tables=tables)
    lines = show(tmp_path, "--item", "311")
    assert lines[0] == '2 items match "311".'
    assert "It has no neighbours." in lines
    assert "1 Tool 311 0.5000 1" in lines


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("beatles", "The Beatles"),
        ("beatels", "The Beatles"),
        ("bjork", "Björk"),
        ("Nirvanna", "Nirvana"),
    ],
)
def test_a_near_miss_gets_suggestions(out, query, meant):
    with pytest.raises(InputError, match=f"Did you mean:\n  {meant} "):
        show(out, "--item", query)


def test_a_name_like_no_other_gets_no_suggestions(out):
    with pytest.raises(InputError, match="No name comes close"):
        show(out, "--item", "qqqqqq")


def test_string_ids_are_their_own_names(tmp_path):
    tables = with_rows(layout.ITEM_NEIGHBOURS, [("007", "7", 0.5, 1, 1), ("7", "007", 0.5, 1, 1)])
    publish(tmp_path, items=[("007", None, 2), ("7", None, 2)], tables=tables)
    lines = show(tmp_path, "--item", "007")
    assert (lines[0], lines[3]) == ("007 (2 listeners), run of 2024-05-02", "1 7 0.5000 1")
    with pytest.raises(InputError, match="the run has no names"):
        show(tmp_path, "--item", "Tool")


def test_a_user_gets_history_and_reasons_by_name(out):
    rows = [line for line in show(out, "--user", "10") if line[:1].isalnum()]
    assert rows == [
        "User 10, run of 2024-05-02",
        "History: 2 items, largest value first",
        "item id value",
        "Björk 2 1,200",
        "The Beatles 1 5",
        "Item-based recommendations",
        "rank item id score because of",
        f"1 {SCRIPT} 4 0.9000 The Beatles",
        "2 +44 3 popular (backfill)",
        "User-based recommendations",
        "rank item id score because of",
        "1 +44 3 1.5000 similar users",
        "Most similar users",
        "rank user similarity shared items",
        "1 20 0.6250 2",
    ]


def test_a_user_without_history_is_shown(out):
    assert {"No history.", "1 The Beatles 1 popular (backfill)", "None."} <= set(
        show(out, "--user", "30")
    )


def test_absent_tables_and_histories_are_left_out(tmp_path):
    tables = with_rows(layout.USER_RECOMMENDATIONS, [(10, 3, 1.5, 1, "model")])
    lines = show(publish(tmp_path, tables=tables, histories=None), "--user", "10")
    assert "The history was not kept (output.history = false)." in lines
    assert "User-based recommendations" in lines
    assert "Item-based recommendations" not in lines


@pytest.mark.parametrize("user", ["11", "010", "ten"])
def test_an_unknown_user_is_an_error(out, user):
    with pytest.raises(InputError, match=f'no user "{user}"'):
        show(out, "--user", user)


def test_limit_and_run_date(out):
    publish(out, DAY_BEFORE)
    lines = show(out, "--item", "1", "--limit", "1", "--run-date", "2024-05-01")
    assert lines[0].endswith("run of 2024-05-01")
    assert lines[3:5] == ["1 Björk 2 0.7500 26", "... and 2 more (--limit 3 shows all)"]


@pytest.mark.parametrize("arguments", [[], ["--item", "1", "--user", "10"]])
def test_exactly_one_of_item_and_user_is_needed(out, arguments):
    result = CliRunner().invoke(viewing.show, [str(out), *arguments])
    assert result.exit_code == 2
    assert "one of --item, --user and --likes" in result.output


def test_show_imports_nothing_slow(out):
    program = """
import sys
from sparkcf.cli.viewing import show
for query in (["--item", "Björk"], ["--user", "10"]):
    show([sys.argv[1], *query], standalone_mode=False)
print({"pyspark", "numba", "pandas", "pydantic", "matplotlib"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program, out], text=True)
    assert printed.splitlines()[-1] == "set()"


def test_a_liked_name_must_be_one_items(out):
    with pytest.raises(InputError, match=r"Give the id of one:\n  Nirvana \(id 6"):
        show_likes(out, ["Björk", "nirvana"])
    with pytest.raises(InputError, match="Did you mean"):
        show_likes(out, ["Beatles"])
