"""`Recommender` against the batch job, and the rules that a run hands on."""

import random
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import sparkcf
from sparkcf import InputError, ItemKNN, ItemModel, Recommender, read_interactions
from tests import reference
from tests.tables import assert_rows, frame, published, write_csv

RELEASE = Path(__file__).parent / "releases/0.1.0"
LISTS = "item_based_recommendations"
COLUMNS = ["user_id", "item_id", "score", "rank", "source", "because_item_id", "item_name"]
ROWS = [
    (user, item, float(1 + number % 5), 1_700_000_000 + random.Random(number).randrange(9))
    for number, (user, item) in enumerate(
        sorted({row[:2] for row in reference.random_rows(12, items=40, rows=330)})
    )
]
ITEMS = sorted({row[1] for row in ROWS})
SEGMENTS = {user: ["eu", "us"][: user % 3 + user % 2] for user, *_ in ROWS}
RUNS = {
    "defaults": (None, {"output.neighbours": 3, "output.one_row_per_key": True}),
    "accurate on ratings": ("accurate", {"input.kind": "ratings"}),
    "next": ("next", {}),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    items = [(item, f"track {item}", f"artist {item % 5}") for item in ITEMS]
    regions = [(item, ["eu", "us"][item % 2]) for item in ITEMS[2:]]
    users = [(user, name) for user, own in SEGMENTS.items() for name in own]
    return {
        "plays": write_csv(folder / "plays.csv", ROWS, ["user", "item", "value", "timestamp"]),
        "items": write_csv(folder / "items.csv", items, ["id", "name", "act"]),
        "deny": write_csv(folder / "deny.csv", [[7], [28]], ["item"]),
        "item_segments": write_csv(folder / "regions.csv", regions, ["item", "segment"]),
        "user_segments": write_csv(folder / "users.csv", users, ["user", "segment"]),
    }


@pytest.fixture(scope="module", params=RUNS)
def output(request, spark, files, tmp_path_factory):
    preset, settings = RUNS[request.param]
    rules = {key: files[key] for key in ("deny", "item_segments", "user_segments")}
    rules |= {"n": 6, "group": "act", "max_per_group": 2}
    folder = tmp_path_factory.mktemp("out")
    options = {"models": "item", "items": files["items"], "preset": preset}
    sparkcf.run(spark, files["plays"], folder, settings=settings | {"recommend": rules}, **options)
    return folder


def served(recommender, user):
    own = [row for row in ROWS if row[0] == user]
    history, times = {row[1]: row[2] for row in own}, [row[3] for row in own]
    rows = recommender.recommend(history, n=6, times=times, segments=SEGMENTS[user])
    return [(user, *row) for row in rows]


def test_a_history_gets_the_batch_jobs_rows_to_the_bit_from_any_thread(output):
    recommender = Recommender.load(output)
    with ThreadPoolExecutor(4) as pool:
        rounds = list(pool.map(lambda user: served(recommender, user), [*SEGMENTS] * 20))
    expected = published(output, LISTS, COLUMNS)
    assert sorted({row for rows in rounds for row in rows}, key=repr) == expected
    assert sum(map(len, rounds)) == 20 * len(expected) > 0
    assert not {7, 28} & {row[1] for row in expected}


def test_similar_gives_the_published_neighbours(output):
    recommender = Recommender.load(output)
    columns = ["item_id", "neighbour_id", "similarity", "support", "rank", "neighbour_name"]
    rows = [(item, *row) for item in ITEMS for row in recommender.similar(str(item), n=1000)]
    assert sorted(rows, key=repr) == published(output, "item_neighbours", columns)


@pytest.mark.parametrize("output", ["defaults"], indirect=True)
class TestOneRun:
    def test_python_and_the_command_keep_the_runs_rules(self, spark, files, output, tmp_path):
        sparkcf.recommend(spark, output, files["plays"], tmp_path)
        assert published(tmp_path, LISTS) == published(output, LISTS)
        with ItemModel.load(spark, output) as model:
            lists = model.recommend(read_interactions(spark, files["plays"]))
            assert_rows(lists, published(output, LISTS, COLUMNS[:-1]))

    def test_fewer_neighbours_are_published_than_are_scored(self, output):
        train = reference.merged(row[:3] for row in ROWS)
        assert max(published(output, "item_neighbours", ["rank"])) == (3,)
        scores = reference.item_scores(train, train, neighbours=10)
        for user, item, score in published(output, LISTS, COLUMNS[:3]):
            assert score is None or score == pytest.approx(scores[user][item])

    @pytest.mark.parametrize("table", [LISTS, "item_neighbours"])
    def test_one_row_for_each_key_holds_the_whole_list(self, output, table):
        expected = defaultdict(list)
        rows = pq.read_table(next((output / table).iterdir()), partitioning=None).to_pylist()
        for row in rows:
            key = ("user_id",) if table == LISTS else ("item_id", "item_name")
            expected[tuple(row.pop(name) for name in key)].append(row)
        assert {row[:-1]: row[-1] for row in published(output, f"{table}_by_key")} == expected

    @pytest.mark.parametrize(
        ("history", "options", "message"),
        [
            ({0: -1}, {}, "cannot be negative"),
            ({0: float("nan")}, {}, "finite"),
            ({0: "many"}, {}, "must be a number"),
            ({1.5: 1}, {}, "neither text nor"),
            ("abba", {}, "Give a list"),
            ({0: 1}, {"times": [1, 2]}, "one time for each"),
            ({0: 1}, {"segments": None}, "Pass the user's"),
        ],
    )
    def test_a_bad_history_is_refused(self, output, history, options, message):
        with pytest.raises(InputError, match=message):
            Recommender.load(output).recommend(history, **{"segments": ["eu"]} | options)


def test_ids_match_in_any_type_and_unknown_ones_change_nothing():
    recommender = Recommender.load(RELEASE / "accurate")
    expected = recommender.recommend({101: 5, 104: 1})
    assert recommender.recommend({"101": 2, 101: 3, 104.0: 1, "new": 9, 108: 0}) == expected
    first, *rest = (row.item_id for row in expected)
    assert [row[0] for row in recommender.recommend({101: 5, 104: 1}, 9, blocked=[first])] == rest
    assert {row.source for row in recommender.recommend({})} == {"popular"}


@pytest.mark.parametrize("run", ["defaults", "accurate"])
def test_a_model_of_the_first_release_serves_its_stored_rows(run):
    recommender, lines = Recommender.load(RELEASE / run), (RELEASE / "plays.csv").read_text()
    histories = reference.merged(map(int, line.split(",")) for line in lines.split()[1:])
    rows = [
        (user, *row) for user, own in histories.items() for row in recommender.recommend(own, 5)
    ]
    assert_rows(rows, published(RELEASE / run, LISTS, COLUMNS))


def test_it_needs_neither_pyspark_nor_java():
    program = (
        "import sys; sys.modules['pyspark'] = sys.modules['py4j'] = None; import sparkcf; "
        "print(len(sparkcf.Recommender.load(sys.argv[1]).recommend([101])))"
    )
    arguments = [sys.executable, "-c", program, RELEASE / "defaults"]
    assert subprocess.check_output(arguments, text=True) == "10\n"


def test_an_item_that_nets_to_nothing_is_no_evidence_and_never_served(spark, tmp_path):
    rows = [(user, item, value - 2.0) for user, item, value, _ in ROWS]
    plays = frame(spark, rows)
    with ItemKNN(weighting="raw").fit(plays, "events") as model:
        expected = model.recommend(plays, n=5).collect()
        model.save(tmp_path / "model")
    recommender, histories = Recommender.load(tmp_path / "model"), reference.merged(rows, "ratings")
    served = [
        (u, *row[:5]) for u, own in histories.items() for row in recommender.recommend(own, 5)
    ]
    assert_rows(served, expected)
    assert not [row for row in served if row[1] in histories[row[0]]]
    assert min(histories[row[0]][row[5]] for row in served if row[5] is not None) > 0


def test_a_frame_where_a_path_belongs_is_refused_in_one_line(spark, tmp_path):
    plays = frame(spark, [(1, 2, 1.0)])
    for call in (
        lambda: Recommender.load(pd.DataFrame()),
        lambda: ItemModel.load(spark, plays),
        lambda: sparkcf.run(spark, plays, plays),
        lambda: sparkcf.recommend(spark, plays, plays, tmp_path),
    ):
        with pytest.raises(sparkcf.SettingsError, match="must be a path, not a DataFrame"):
            call()
