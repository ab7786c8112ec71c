import subprocess
import sys
from contextlib import contextmanager

import pytest

import sparkcf
from sparkcf.cli import commands
from sparkcf.cli.accuracy import print_accuracy
from sparkcf.cli.jobs import print_tables
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import assignments, chosen_settings
from sparkcf.settings.validation import validated
from tests.tables import write_csv


@pytest.mark.parametrize("name", commands.commands)
def test_help_has_an_example(command, name):
    result = command(name, "--help")
    assert result.code == 0
    assert f"sparkcf {name}" in result.out.partition("Example")[2]


def test_later_settings_win(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        "\ufeff[user]\nshrink = 5\nneighbours = 7\n[filter]\ntop_items = 9\n", "utf-8"
    )
    flags = [
        "user.neighbours=8",
        "filter.top_items=",
        "evaluate.cutoffs=[3, 4]",
        'item.scoring="sum"',
    ]
    own = validated(Settings, chosen_settings(recipe, "textbook", assignments(flags)))
    assert (own.user.positive_only, own.user.shrink, own.user.neighbours) == (False, 5, 8)
    assert (own.filter.top_items, own.evaluate.cutoffs, own.item.scoring) == (None, (3, 4), "sum")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set item.neighbors=5", "Did you mean item.neighbours?"),
        ("--set shrink=5", "item.shrink or user.shrink"),
        ("--set item.neighbours=0", "item.neighbours cannot be '0'"),
        ("--set item.shrink=inf", "item.shrink cannot be 'inf'"),
        ("--set item.similarity=cos", "'cosine'"),
        ("--set item.similarity=pearson", "Set item.weighting"),
        ("--set recommend.n", "lacks a value"),
        ("--preset fast", "accurate"),
        ("--config missing.toml", "missing.toml"),
        ("--models als", "item, user or item,user"),
    ],
)
def test_settings_are_checked_before_spark_starts(command, monkeypatch, flags, message):
    monkeypatch.delattr("sparkcf.cli.session.spark_session")
    result = command("run", "--input", "in", "--output", "out", *flags.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert len(result.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("value", "flags", "message"),
    [
        (-1, [], "negative"),
        (1e200, [], "too large"),
        (
            -1,
            ["--set=input.kind=ratings", "--set=input.liked_from=-1", "--preset=accurate"],
            "zero or more",
        ),
    ],
)
def test_bad_data_exits_2_without_a_trace(command, tmp_path, value, flags, message):
    plays = write_csv(tmp_path / "plays.csv", [(1, "a", 2), (1, "b", value)])
    result = command("run", "--input", plays, "--output", tmp_path / "out", *flags)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "Traceback" not in result.err
    assert not (tmp_path / "out").exists()


def test_the_demo_shows_neighbours_of_one_genre_and_names_its_report(command, tmp_path):
    result = command("demo", "--output", tmp_path)
    neighbours = result.out.partition("Velvet Otter Jazz Trio")[2].partition("User 1")[0]
    assert neighbours.count("Jazz Trio") >= 8
    assert "because of" in result.out
    assert "item neighbours took" in result.err
    assert result.out.splitlines()[-1].endswith(".html")


def test_missing_java_gets_one_line(tmp_path):
    job = [sys.executable, "-m", "sparkcf", "run", "--input", "in", "--output", "out"]
    result = subprocess.run(job, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "Install Java 17" in result.stderr


@pytest.fixture
def calls(monkeypatch):
    """What `evaluate` is called with, and whether its session was to have Hive."""
    seen = {}

    @contextmanager
    def session(hive, verbose, remote):
        seen.update(hive=hive, remote=remote)
        yield

    def refuse(spark, **arguments):
        seen.update(arguments)
        raise sparkcf.CheckError("refused")

    monkeypatch.setattr("sparkcf.cli.session.spark_session", session)
    monkeypatch.setitem(vars(sparkcf), "evaluate", refuse)
    return seen


def test_repeated_flags_all_reach_the_job(command, calls):
    flags = "--input a --input table:db.b --test t --output out --lists als=d/k=v --remote sc://h"
    assert command("evaluate", *flags.split()).code == 3
    assert (calls["input"], calls["test"]) == (["a", "table:db.b"], "t")
    assert (calls["lists"], calls["hive"], calls["remote"]) == ({"als": "d/k=v"}, True, "sc://h")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--config a.toml --config b.toml", "given 2 times"),
        ("--lists als.parquet", "NAME=LOCATION"),
        ("--lists a=x --lists a=y", "used twice"),
        ("jdbc:postgresql://host/db?password=hunter2", "unexpected extra argument"),
    ],
)
def test_no_flag_is_dropped_without_a_word(command, flags, message):
    result = command("evaluate", "--input", "in", "--output", "out", *flags.split())
    assert result.code == 2
    assert message in result.err
    assert "hunter2" not in result.err


def test_the_demo_keeps_a_file_that_is_in_its_way(command, tmp_path):
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample/plays.csv").write_text("mine")
    assert command("demo", "--output", tmp_path).code == 2
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


def test_users_without_history_are_printed_apart(capsys):
    row = {"model": "[item]", "cutoff": 10, "low": None, "high": None, "users": 3}
    values = {"ndcg": 0.2, "ndcg_with_history": 0.6, "ndcg_without_history": 0.0}
    results = [row | {"metric": name, "value": value} for name, value in values.items()]
    print_accuracy({"results": results, "test_users": {"with_history": 1, "without_history": 2}})
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert [line for line in lines if "users" in line or "[item]" in line] == [
        *("All 3 test users", "[item] 10 0.2000"),
        *("Test users with history (1)", "[item] 10 0.6000"),
        *("Test users without history (2)", "[item] 10 0.0000"),
    ]


def test_catalog_output_is_printed_by_table_name(capsys):
    tables = {
        "item_neighbours": {"rows": 9, "run_id": "earlier"},
        "user_neighbours": {"rows": 1200, "run_id": "this"},
    }
    record = {"command": "run", "run_date": "2024-05-02", "run_id": "this", "tables": tables}
    print_tables("table:recs", record)
    printed = " ".join(capsys.readouterr().out.split())
    assert printed == "1,200 rows recs.user_neighbours record recs.sparkcf_runs"
