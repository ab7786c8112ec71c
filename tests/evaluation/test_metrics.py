import numpy as np
import pytest
from sklearn.metrics import average_precision_score, ndcg_score, precision_score, recall_score

import sparkcf
from sparkcf.evaluation.metrics import measure_lists, measure_ratings
from sparkcf.kernels.sparse import Csr, indptr_of
from tests.tables import frame


def rows(lists):
    columns = np.array([item for own in lists for item in own], np.int32)
    return Csr(indptr_of(np.array([len(own) for own in lists])), columns)


def test_one_relevant_item_in_the_top_ten():
    measures = measure_lists(rows([range(10)]), rows([[6]]), [10])
    found = [
        measures.estimate(metric, 10).value for metric in ("precision", "recall", "mrr", "map")
    ]
    assert found == pytest.approx([0.1, 1, 1 / 7, 1 / 7])


def test_shuffled_rows_and_an_unserved_user(spark):
    lists = frame(spark, [(1, "c", 3), (1, "a", 1), (1, "b", 2)], ["user_id", "item_id", "rank"])
    results = sparkcf.ranking_metrics(lists, frame(spark, [(1, "c"), (2, "a")]), [3])
    found = results.set_index("metric")
    # nDCG is 0.5 for the first user and 0 for the second.
    assert found.value[["ndcg", "hit_rate", "served", "unserved"]].tolist() == [0.25, 0.5, 0.5, 0.5]
    assert set(found.users) == {2}


@pytest.mark.parametrize("k", [1, 5, 20])
def test_against_scikit_learn(k):
    random = np.random.default_rng(k)
    scores, relevant = random.random((40, 20)), random.random((40, 20)) < 0.2
    relevant[:, 0] = True
    order = np.argsort(-scores)
    measures = measure_lists(rows(order), rows([np.flatnonzero(own) for own in relevant]), [k, 20])
    listed = np.argsort(order) < k
    found = [
        measures.estimate(*key).value
        for key in [("ndcg", k), ("precision", k), ("recall", k), ("map", 20)]
    ]
    assert found == pytest.approx(
        [
            ndcg_score(relevant, scores, k=k),
            precision_score(relevant, listed, average="samples"),
            recall_score(relevant, listed, average="samples"),
            average_precision_score(relevant, scores, average="samples"),
        ]
    )


def test_intervals_coverage_and_novelty():
    surprisal = np.array([1.0, 2.0, 3.0, 4.0])
    parts = [
        measure_lists(rows([[0], [n]] * 25), rows([[0], [3]] * 25), [1], surprisal) for n in (1, 2)
    ]
    found = {
        row["metric"]: row for row in (parts[0] + parts[1]).with_coverage(surprisal > 0).results()
    }
    margin = 1.959964 * np.std([0, 1] * 50, ddof=1) / 10
    assert (found["hit_rate"]["low"], found["hit_rate"]["high"]) == pytest.approx(
        (0.5 - margin, 0.5 + margin)
    )
    assert (found["coverage"]["value"], found["novelty"]["value"]) == (0.75, 1.75)


def test_rating_errors_count_only_predicted_pairs():
    measures = measure_ratings(np.array([4, 1, np.nan, np.nan]), np.array([1.0, 5, 3, 3]))
    found = {row["metric"]: row["value"] for row in measures.results()}
    assert found == pytest.approx({"rmse": 12.5**0.5, "mae": 3.5, "predicted": 0.5})
