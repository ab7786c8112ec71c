import numpy as np
import pytest
from sklearn.metrics import average_precision_score, ndcg_score, precision_score, recall_score

import sparkcf
from sparkcf.evaluation.metrics import measure_lists, measure_ratings, pooled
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


def test_nested_lists_and_a_test_value_of_zero(spark):
    """Every test row is relevant, whatever its other columns are called or hold."""
    lists = spark.sql(
        "SELECT 1 AS userId, array(named_struct('movieId', 7, 'rating', 2.0), "
        "named_struct('movieId', 8, 'rating', 1.0)) AS recommendations"
    )
    for name in ("value", "rating"):
        test = frame(spark, [(1, 7.0, 0), (1, 8.0, 5)], ["userId", "movieId", name])
        found = sparkcf.ranking_metrics(lists, test, [2]).set_index("metric")
        assert found.value["precision"] == 1


def test_lists_that_cannot_be_measured_say_why(spark, caplog):
    test, columns = frame(spark, [(1, "7")]), ["user_id", "item_id", "rank", "run_date"]
    for lists, message in [
        (test, "none puts a list in order"),
        (frame(spark, [(1, "7", 1), (1, "8", None)], columns), "user '1' and item '8'"),
        (frame(spark, [(1, "7", 1, "a"), (1, "7", 2, "b")], columns), "several dates"),
        (3, "DataFrame"),
    ]:
        with pytest.raises(sparkcf.InputError, match=message):
            sparkcf.ranking_metrics(lists, test)
    sparkcf.ranking_metrics(frame(spark, [(1, "007", 1)], columns), test)
    assert "'007', and the data such as '7'" in caplog.text


def test_more_folds_of_the_same_users_do_not_narrow_the_interval():
    fold = measure_lists(rows([[0], [1]] * 10), rows([[0]] * 20), [1])
    assert list(pooled([fold] * 4).results()) == list(fold.results())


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
