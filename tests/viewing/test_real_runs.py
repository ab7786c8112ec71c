"""The commands on what the pipeline itself publishes."""

import re

import numpy as np
import pandas as pd
import pytest

import sparkcf
from sparkcf.viewing.export import write_export
from sparkcf.viewing.report import write_report
from sparkcf.viewing.show import show_item, show_likes, show_user
from tests.germany import NEIGHBOURS, USERS


def exported(out):
    return {path.stem: pd.read_csv(path, index_col=0) for path in write_export(out)}


@pytest.fixture(scope="module")
def germany(spark, real_data, tmp_path_factory):
    (source,) = (real_data / "lastfm-germany").glob("*.csv")
    out = tmp_path_factory.mktemp("germany") / "out"
    sparkcf.run(spark, source, out, models="item")
    return out, pd.read_csv(source, index_col=0), exported(out)


def test_the_lists_hold_the_published_values(germany):
    _, _, sheets = germany
    for artist, neighbours in NEIGHBOURS.items():
        assert sheets["item_neighbours"].loc[artist].tolist()[:2] == neighbours
    for user, (_, first) in USERS.items():
        assert sheets["item_based_recommendations"].loc[user].tolist()[:3] == first


def test_the_scores_hold_the_published_values_and_are_empty_where_played(germany):
    _, plays, sheets = germany
    scores = sheets["item_based_scores"]
    for user, (published, _) in USERS.items():
        found = scores.loc[user, ["a perfect circle", "abba", "ac/dc"]].tolist()
        assert found == pytest.approx(published, abs=1e-7)
    assert np.array_equal(scores.loc[plays.index, plays.columns].isna(), plays == 1)


def test_the_similarities_are_every_cosine(germany):
    _, plays, sheets = germany
    unit = plays / np.sqrt(plays.sum())
    found = sheets["item_similarity"].loc[plays.columns, plays.columns]
    np.testing.assert_allclose(found, unit.T @ unit, atol=1e-12)


def test_show_and_report_read_the_run(germany, capsys):
    out, _, _ = germany
    show_item(out, "ABBA")
    assert capsys.readouterr().out.splitlines()[3].split()[:2] == ["1", "madonna"]
    show_user(out, 33)
    assert "1 peter fox " in " ".join(capsys.readouterr().out.split())
    assert "<dd>15,189</dd>" in write_report(out).read_text("utf-8")


def test_a_run_for_other_users_with_other_ids(spark, tmp_path, capsys, caplog):
    plays, history, names = (tmp_path / f"{name}.csv" for name in ("plays", "history", "names"))
    plays.write_text("user_id,item_id,value\n1,7,1\n1,10,1\n2,7,1\n2,11,1\n")
    history.write_text("user_id,item_id,value\n=1+1,7,16777217\n=1+1,007,1\n")
    names.write_text("id,name\n10,+44\n")
    out = tmp_path / "out"
    sparkcf.run(
        spark,
        plays,
        out,
        models="item",
        history=history,
        items=names,
        settings={"filter.top_items": 2},
    )

    sheets = exported(out)
    assert "item_similarity.csv is left out" in caplog.text
    assert sheets["item_based_scores"].fillna("").to_dict("index") == {
        "'=1+1": {"'7": "", "'+44": 1}
    }
    assert sheets["item_neighbours"]["rank 1"].to_dict() == {"'7": "'+44", "'+44": "'7"}
    show_user(out, "=1+1")
    printed = " ".join(capsys.readouterr().out.split())
    assert "7 16,777,217" in printed
    assert "1 +44 10 1.0000 7" in printed
    page = write_report(out).read_text("utf-8")
    assert '"names":["7","+44",' in page
    assert '"similarities":[[0.71],[0.71],' in page


def test_someone_who_likes_a_users_items_gets_that_users_list(germany, capsys):
    out, plays, sheets = germany
    show_likes(out, plays.columns[plays.loc[33] == 1].tolist(), limit=5)
    rows = capsys.readouterr().out.strip().splitlines()[-5:]
    expected = sheets["item_based_recommendations"].loc[33].tolist()[:5]
    assert [re.split(" {2,}", row.strip())[1] for row in rows] == expected


def test_with_ratings_a_like_is_the_top_rating(spark, tmp_path, capsys):
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("user_id,item_id,rating\n1,a,5\n1,b,4\n2,c,5\n3,c,4\n3,a,1\n")
    sparkcf.run(spark, ratings, tmp_path / "out", models="item", settings={"input.kind": "ratings"})
    show_likes(tmp_path / "out", ["a"], limit=1)
    rank, item, _, because = capsys.readouterr().out.strip().splitlines()[-1].split()
    assert (rank, item, because) == ("1", "b", "a")
