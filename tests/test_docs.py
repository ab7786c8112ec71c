"""Keeps the manual in step with the code."""

import re
import shlex

import pytest

import sparkcf
from sparkcf.cli.synthetic import Shape, generate
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import chosen_settings
from sparkcf.settings.validation import declared, validated
from tests import reference, settings_reference


def test_the_settings_page_is_current():
    stale = "run: python -m tests.settings_reference"
    assert settings_reference.PAGE.read_text(encoding="utf-8") == settings_reference.page(), stale


def test_links_and_named_settings_exist(project):
    keys = {key for key, _ in declared(Settings)}
    sections = "|".join({key.split(".")[0] for key in keys})
    for path in [project / "README.md", *project.glob("docs/*.md")]:
        text = path.read_text(encoding="utf-8")
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
            assert (path.parent / link).exists(), f"{path.name} links to {link}"
        assert set(re.findall(rf"`((?:{sections})\.[a-z_]+)[` ]", text)) <= keys, path.name


def test_recipes_are_valid(project):
    recipes = [validated(Settings, chosen_settings(path)) for path in project.glob("conf/*.toml")]
    assert len(recipes) == 3


@pytest.fixture
def lastfm_lookalike(tmp_path):
    """Generated files in the place and shape of those that `sparkcf fetch` brings."""
    folder = tmp_path / "data/lastfm-2k"
    folder.mkdir(parents=True)
    plays = generate(Shape(users=120, items=80, draws=15, groups=2), seed=1).to_pandas()
    plays.set_axis(["userID", "artistID", "weight"], axis=1).to_csv(
        folder / "user_artists.dat", sep="\t", index=False
    )
    names = ["Depeche Mode" if n == 72 else f"Band {n}" for n in range(80)]
    (folder / "artists.dat").write_text(
        "id\tname\n" + "".join(f"{n}\t{name}\n" for n, name in enumerate(names))
    )
    return tmp_path


def examples(page, language, folder):
    """With absolute paths, because the shared JVM cannot change its working directory."""
    code = "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    return re.sub(r"""(?<=[ "])(?=data/|out\b|saved/)""", f"{folder}/", code)


def test_the_readme_commands_run(project, command, lastfm_lookalike):
    lines = examples(project / "README.md", "sh", lastfm_lookalike).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("sparkcf ")]
    assert len(commands) >= 4
    for _, *arguments in commands:
        if arguments[0] != "fetch":
            assert command(*arguments).code == 0, arguments
    assert list(lastfm_lookalike.glob("out/_reports/*.html"))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(project, spark, lastfm_lookalike, capsys, page):
    exec(examples(project / page, "python", lastfm_lookalike), {"spark": spark})
    assert "neighbour_id" in capsys.readouterr().out


def test_the_serving_example_runs(project, spark, lastfm_lookalike, capsys):
    plays = lastfm_lookalike / "data/lastfm-2k/user_artists.dat"
    sparkcf.run(spark, plays, lastfm_lookalike / "out", models="item")
    exec(examples(project / "docs/serving.md", "python", lastfm_lookalike), {})
    assert capsys.readouterr().out.count("Neighbour(") == 3


def test_the_worked_example_has_the_right_candidates(project):
    page = (project / "docs/architecture.md").read_text("utf-8")
    plays = {"ann": "AB", "bob": "ABC", "cat": "AC", "dan": "AD"}
    near = reference.item_neighbours({u: dict.fromkeys(own, 1) for u, own in plays.items()})
    rows = re.findall(r"\| \d \| (\w) \| (\w) \| ([\d.]+) \| (\d) \|", page)
    expected = [(i, j, f"{s:.3g}", str(n)) for i, j, s, n, _ in reference.neighbour_rows(near)]
    assert sorted(rows) == sorted(expected)
