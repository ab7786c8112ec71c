"""The kernels against the brute-force reference, on generated data and without Spark."""

import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkcf.kernels.repeats import merge_repeats
from sparkcf.kernels.scores import Candidates, top_scores
from sparkcf.kernels.screen import Screen
from sparkcf.kernels.selection import ranks
from sparkcf.kernels.sparse import Csr, grouped, one_per_row
from sparkcf.kernels.sums import ColumnSums
from sparkcf.kernels.top_k import Formula, Target, top_k
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.comparison import Comparison, Search
from sparkcf.models.user.vectors import UserVectors
from sparkcf.settings.models import ItemSettings, UserSettings
from tests import reference
from tests.tables import assert_rows

SIZE = 9
WEIGHTINGS = ["binary", "raw", "log", "share", "balanced", "tfidf", "bm25"]
seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)
positions = st.integers(0, SIZE - 1)
plays = st.lists(
    st.tuples(positions, positions, st.sampled_from([1.0, 1.0, 2.0, 3.0, 0.1, 500.0])),
    min_size=12,
    max_size=60,
).map(reference.merged)
sizes = st.integers(1, SIZE)


def matrix_of(vectors, height=SIZE):
    entries = sorted((r, c, v) for r, own in vectors.items() for c, v in own.items())
    rows, columns, values = np.array(entries).reshape(-1, 3).T
    return grouped(rows.astype(np.int32), height, columns.astype(np.int32), values.copy())


def catalogue_of(matrix):
    totals = np.bincount(matrix.indices, matrix.data, SIZE)
    users = np.count_nonzero(matrix.lengths)
    return Catalogue(None, Corpus(matrix.column_counts(SIZE), totals, users), 0.0, None)


def rows_of(matrix, support):
    columns = matrix.row_numbers(), matrix.indices, matrix.data, support, matrix.places() + 1
    return list(zip(*(column.tolist() for column in columns), strict=True))


@seeded
@given(
    plays,
    st.sampled_from(["cosine", "asymmetric", "jaccard", "pearson", "rp3beta"]),
    st.sampled_from(WEIGHTINGS),
    st.sampled_from([0.0, 2.5]),
    st.integers(1, 2),
    sizes,
    sizes,
)
def test_item_neighbours(train, similarity, weighting, shrink, min_support, k, blocks):
    if similarity == "pearson" and weighting == "binary":
        weighting = "raw"
    options = dict(similarity=similarity, weighting=weighting, shrink=shrink)  # noqa: C408
    options |= {"min_support": min_support, "neighbours": k}
    matrix, items = matrix_of(train), np.arange(SIZE)
    comparison = Comparison.of(ItemSettings(**options), catalogue_of(matrix))
    permitted = items % 3 != blocks % 4
    found = comparison.nearest(
        items,
        items >= 0,
        lambda: [comparison.entries(matrix)],
        comparison.masses(matrix).totals,
        Search(k, k, permitted, matrix.nnz // blocks + 1),
    )
    published = reference.item_neighbours(train, permitted=set(items[permitted]), **options)
    assert_rows(
        rows_of(found.publishable.matrix, found.publishable.support),
        reference.neighbour_rows(published),
    )
    expected = reference.neighbour_rows(reference.item_neighbours(train, **options))
    scored = rows_of(found.scored.matrix, found.scored.matrix.indices)
    assert_rows([row[:3] + row[4:] for row in scored], [row[:3] + row[4:] for row in expected])


@seeded
@given(
    plays,
    st.sampled_from(["pearson", "cosine", "asymmetric", "jaccard"]),
    st.sampled_from(WEIGHTINGS[1:]),
    st.sampled_from([0.0, 50.0]),
    st.booleans(),
    sizes,
    sizes,
)
def test_user_neighbours(train, similarity, weighting, shrink, positive_only, k, blocks):
    options = {"similarity": similarity, "shrink": shrink, "positive_only": positive_only}
    options |= {"weighting": weighting, "neighbours": k}
    options["normalise"] = "zscore" if weighting == "raw" else "none"
    matrix = matrix_of(train)
    vectors = UserVectors.of(UserSettings(**options), catalogue_of(matrix))
    entries, masses = vectors.compared(matrix)
    measure = vectors.similarity
    targets = [
        Target(
            entries.take(run).transposed(SIZE),
            run,
            measure.sizes(masses[run]),
            one_per_row(np.array([run.tolist().index(u) if u in run else -1 for u in range(SIZE)])),
        )
        for run in np.array_split(np.arange(SIZE), blocks)
    ]
    top = top_k(entries, targets, measure.formula(masses, entries.lengths, True), k)
    expected = reference.neighbour_rows(reference.user_neighbours(train, train, **options))
    assert_rows(rows_of(top.matrix(), top.filled(top.support)), expected)


@pytest.mark.parametrize("seed", range(8))
def test_skipping_stripes_loses_no_score(seed):
    """Wide enough for many stripes, with padded pieces, sums of either sign and many ties."""
    random, width, k = np.random.default_rng(seed), 1500, [1, 10, 400, 1500][seed % 4]
    values = [1, 1, 2] if seed < 4 else [-2, -1, 1, 3]

    def sparse(height, columns, density):
        dense = random.choice(values, (height, columns)) * (
            random.random((height, columns)) < density
        )
        return dense, matrix_of(
            {r: {c: v for c, v in enumerate(row) if v} for r, row in enumerate(dense)}, height
        )

    densities = np.where(np.arange(60) < 6, np.linspace(1, -7, 60), 0.06)
    (queries, by_query), (weights, by_target) = sparse(6, 60, 0.3), sparse(width, 60, densities)
    divisors, barred = random.integers(1, 4, width), random.integers(0, width, 6)
    blocks = [
        Candidates.of(by_target.take(run).transposed(60), run, divisors[run])
        for run in np.split(random.permutation(width), [1100])
    ]
    screen = Screen.without_rules(width, one_per_row(barred))
    found = top_scores(by_query, blocks, screen, k, signed=seed >= 4).matrix()
    for row, scores in enumerate(queries @ weights.T / divisors):
        positive = {i: s for i, s in enumerate(scores) if s > 0 and i != barred[row]}
        assert found.between(row, row + 1).indices.tolist() == reference.best(positive, k)


@pytest.mark.parametrize(("k", "shrink"), [(1, 50.0), (3, 50.0), (3, 1.0), (10, 5.0)])
def test_taking_the_greatest_overlaps_first_loses_no_neighbour(k, shrink):
    random, height, width = np.random.default_rng(k), 120, 30
    train = reference.merged(
        (user, item, float(random.integers(1, 6)))
        for user in range(height)
        for item in random.choice(width, random.integers(2, 25), replace=False).tolist()
    )
    matrix, users = matrix_of(train, height), np.arange(height)
    target = Target(matrix.transposed(width), users, np.ones(height), one_per_row(users))
    top = top_k(matrix, [target], Formula(damping=shrink, correlation=True, min_support=2), k)
    expected = reference.user_neighbours(train, train, neighbours=k, shrink=shrink)
    assert_rows(rows_of(top.matrix(), top.filled(top.support)), reference.neighbour_rows(expected))


@seeded
@given(st.lists(st.sampled_from([-3e5, -1e-3, 0.0, 0.1 + 0.2, 0.3, 0.3 + 1e-9, 1.0, 7e8])))
def test_noise_is_a_tie_and_ties_go_to_the_lower_id(scores):
    labels = np.arange(len(scores), dtype=np.int32)[::-1].copy()
    row = Csr(np.array([0, len(scores)]), labels, np.array(scores, float))
    in_order = labels[np.argsort(ranks(row, signed=True))].tolist()
    assert in_order == reference.best(dict(zip(labels.tolist(), scores, strict=True)), None)


def test_a_constant_side_has_no_correlation_however_large_its_values():
    matrix = matrix_of(
        {0: dict.fromkeys(range(7), 1e8 + 0.1), 1: {i: i * 0.1 for i in range(7)}}, 2
    )
    target = Target(matrix.transposed(7), np.arange(2), np.ones(2), one_per_row(np.arange(2)))
    formula = Formula(correlation=True, min_support=2, positive_only=False)
    assert top_k(matrix, [target], formula, 1).found.tolist() == [0, 0]


@pytest.mark.parametrize("weighting", ["tfidf", "bm25"])
@pytest.mark.parametrize("compared", ["items", "users"])
def test_a_user_with_every_item_gets_no_negative_weight(weighting, compared):
    matrix = matrix_of({0: dict.fromkeys(range(SIZE), 2.0), 1: {0: 1.0}, 2: {0: 9.0}})
    assert weighted(matrix, weighting, catalogue_of(matrix).corpus, compared).data.min() > 0


@seeded
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(-2, 5), positions)))
def test_of_repeated_ratings_the_latest_wins(rows):
    rows = sorted(rows, key=lambda row: row[:2])
    users, items, values, times = np.array(rows, np.int32).reshape(-1, 4).T.copy()
    merged = merge_repeats(grouped(users, 3, items, values * 1.0), times * 1.0, ratings=True).plays
    given_at = defaultdict(lambda: defaultdict(list))
    for user, item, value, time in rows:
        given_at[user, item][time].append(value)
    expected = [(*pair, float(np.mean(own[max(own)]))) for pair, own in given_at.items()]
    assert_rows([row[:3] for row in rows_of(merged, merged.indices)], expected)


@seeded
@given(st.lists(st.floats(1e-3, 1e6), max_size=40), st.integers(0, 40))
def test_sums_do_not_depend_on_where_blocks_are_cut(values, cut):
    first, second = (
        ColumnSums.of(np.zeros(len(part), np.int32), np.array(part, float), 1)
        for part in (values[:cut], values[cut:])
    )
    assert (second + first).totals[0] == math.fsum(values)


@pytest.mark.parametrize("seed", range(5))
def test_transposing_in_a_given_order_matches_a_dense_transpose(seed):
    random = np.random.default_rng(seed)
    dense = random.random((9, 7)) * (random.random((9, 7)) < 0.3)
    order = random.permutation(9)
    rows, columns = np.nonzero(dense)
    matrix = grouped(rows, 9, columns.astype(np.int32), dense[rows, columns])
    turned, expected = matrix.transposed(7, order), dense[order].T
    assert np.array_equal([turned.row_numbers(), turned.indices], np.nonzero(expected))
    assert np.array_equal(turned.data, expected[expected != 0])


@pytest.mark.parametrize("length", [63, 64, 65, 129, 5000])
def test_long_runs_of_ties_are_ordered_by_id(length):
    random = np.random.default_rng(length)
    labels, scores = random.permutation(length).astype(np.int32), random.integers(1, 4, length) / 3
    rank = ranks(Csr(np.array([0, length]), labels, scores * (1 + random.random(length) * 1e-14)))
    assert np.array_equal(np.argsort(rank), np.lexsort((labels, -scores)))
