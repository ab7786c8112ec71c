import subprocess
import sys

import pytest

from sparkcf.cli import commands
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
        ("--preset fast", "textbook or accurate"),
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
        (-1, ["--set", "input.kind=ratings", "--preset", "accurate"], "zero or more"),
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
