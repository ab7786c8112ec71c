"""The published examples, on the real files."""

import pytest

import sparkcf
from tests.germany import NEIGHBOURS, USERS
from tests.tables import published

USER_8 = "289 288 55 679 498 455 227 257 706 190 792 1857 906 1400 486 295 202 420 542 704"


def in_order(rows, owner):
    return [row[1] for row in sorted(rows, key=lambda row: row[2]) if row[0] == owner]


def test_germany(spark, real_data, tmp_path, project):
    sparkcf.run(
        spark,
        real_data / "lastfm-germany/lastfm-matrix-germany.csv",
        tmp_path,
        config=project / "conf/germany_item_based.toml",
        settings={"recommend.n": 285},
    )
    neighbours = published(tmp_path, "item_neighbours", ["item_id", "neighbour_id", "rank"])
    assert {artist: in_order(neighbours, artist)[:2] for artist in NEIGHBOURS} == NEIGHBOURS
    rows = published(
        tmp_path, "item_based_recommendations", ["user_id", "item_id", "rank", "score"]
    )
    scores = {(user, item): score for user, item, _, score in rows}
    for user, (expected, first_three) in USERS.items():
        found = [scores.get((user, artist), 0) for artist in list(NEIGHBOURS)[:3]]
        assert found == pytest.approx(expected, abs=5e-8)
        assert in_order(rows, user)[:3] == first_three


def test_pearson_user_8(spark, real_data, tmp_path):
    sparkcf.run(
        spark,
        real_data / "lastfm-2k-pearson/train.csv",
        tmp_path,
        history=real_data / "lastfm-2k-pearson/known.csv",
        models="user",
        preset="textbook",
        settings={"input.kind": "ratings", "user.normalise": "none"},
    )
    rows = published(
        tmp_path, "user_based_recommendations", ["user_id", "item_id", "rank", "score"]
    )
    assert in_order(rows, 8) == list(map(int, USER_8.split()))
    assert max(row[3] for row in rows if row[0] == 8) == pytest.approx(54.200494, abs=5e-7)


def test_filtered_shape(spark, real_data, tmp_path, project):
    counts = sparkcf.run(
        spark,
        real_data / "lastfm-2k/user_artists.dat",
        tmp_path,
        items=real_data / "lastfm-2k/artists.dat",
        models="user",
        config=project / "conf/lastfm_pearson_ubcf.toml",
    )["input"]
    assert (counts["users"], counts["items"], counts["entries"]) == (1723, 1000, 53_731)
    assert (counts["rows_used"], counts["rows_filtered"]) == (53_731, 92_834 - 53_731)
    names = published(tmp_path, "user_based_recommendations", ["item_id", "item_name"])
    assert (289, "Britney Spears") in names


def test_accuracy_on_the_holdout(spark, real_data):
    results = sparkcf.evaluate(
        spark,
        real_data / "lastfm-2k-holdout/train.csv",
        test=real_data / "lastfm-2k-holdout/test.csv",
        compare=["accurate"],
        settings={"recommend.backfill": False, "evaluate.cutoffs": [10]},
    )["results"]
    ndcg = {row["model"]: row["value"] for row in results if row["metric"] == "ndcg"}
    print(ndcg)
    defaults = [ndcg[model] for model in ("popular", "user", "item")]
    assert defaults == pytest.approx([0.078, 0.135, 0.159], abs=0.005)
    assert ndcg["item (accurate)"] >= 0.252
    assert ndcg["user (accurate)"] >= 0.203


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "preset", "cutoff", "to_beat"),
    [
        ("gowalla", "accurate", 20, {"recall": 0.1830, "ndcg": 0.1554}),  # LightGCN
        ("amazon-beauty", "next", 10, {"hit_rate": 0.060, "ndcg": 0.039}),  # past SASRec+
    ],
)
def test_the_presets_beat_published_neural_models(spark, real_data, name, preset, cutoff, to_beat):
    train, test = (real_data / name / f"{part}.parquet" for part in ("train", "test"))
    options = {"models": "item", "preset": preset, "settings": {"evaluate.cutoffs": [cutoff]}}
    results = sparkcf.evaluate(spark, train, test=test, **options)["results"]
    measured = {row["metric"]: row["value"] for row in results if row["model"] == "item"}
    assert all(measured[metric] >= least for metric, least in to_beat.items()), measured
