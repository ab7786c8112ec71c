"""The formulas of docs/methods.md, pair by pair on dictionaries. Shares no code with sparkcf."""

import math
import random
import statistics
from collections import Counter, defaultdict
from functools import cmp_to_key
from itertools import permutations

import numpy as np

NOISE = 1e-12


def random_rows(seed, users=30, items=20, rows=260, values=(0, 1, 1, 2, 3, 5, 40)):
    """Few distinct values and skewed items, so that ties, repeats and constant users are common."""
    rng = random.Random(seed)
    return [
        (
            rng.randrange(users) * 3 - 9,
            int(items * rng.random() ** 2) * 7,
            float(rng.choice(values)),
        )
        for _ in range(rows)
    ]


def merged(rows, kind="counts"):
    """{user: {item: value}}."""
    given = defaultdict(lambda: defaultdict(list))
    for user, item, value in rows:
        given[user][item].append(value)
    if kind == "ratings":
        return {u: {i: statistics.fmean(v) for i, v in own.items()} for u, own in given.items()}
    return {u: {i: sum(v) for i, v in own.items() if sum(v)} for u, own in given.items()}


def flipped(vectors):
    result = defaultdict(dict)
    for owner, vector in vectors.items():
        for feature, value in vector.items():
            result[feature][owner] = value
    return dict(result)


def best(scores, k):
    def order(a, b):
        if math.isclose(scores[a], scores[b], rel_tol=NOISE, abs_tol=NOISE):
            return -1 if a < b else 1
        return -1 if scores[a] > scores[b] else 1

    return sorted(scores, key=cmp_to_key(order))[:k]


def weight(value, vector, weighting, holding, documents, relative_length):
    total, length = sum(vector.values()), len(vector)
    rarity = math.log(1 + (max(documents - holding, 0) + 0.5) / (holding + 0.5))
    return {
        "binary": lambda: 1.0,
        "raw": lambda: value,
        "log": lambda: math.log(1 + value),
        "share": lambda: (value / total) ** 0.25,
        "balanced": lambda: (value / total) ** 0.25 * length**0.125,
        "tfidf": lambda: math.log(1 + value) * rarity,
        "bm25": lambda: rarity * value * 2.2 / (value + 1.2 * (0.25 + 0.75 * relative_length)),
    }[weighting]()


def for_items(plays, train, weighting):
    totals = {item: sum(own.values()) for item, own in flipped(train).items()}
    mean = statistics.fmean(totals.values()) or 1
    known = {u: {i: v for i, v in own.items() if i in totals} for u, own in plays.items()}
    return {
        u: {
            i: weight(v, own, weighting, len(own), len(totals), totals[i] / mean)
            for i, v in own.items()
        }
        for u, own in known.items()
    }


def for_users(plays, train, weighting, normalise):
    listeners = Counter(item for own in train.values() for item in own)
    lengths = [sum(own.values()) for own in train.values() if own]
    mean = statistics.fmean(lengths) or 1
    return {
        u: normalised(
            {
                i: weight(
                    v,
                    own,
                    weighting,
                    listeners[i],
                    len(lengths),
                    sum(own.values()) / mean,
                )
                for i, v in own.items()
            },
            normalise,
        )
        for u, own in plays.items()
    }


def scale(vector, normalise):
    if normalise == "none" or not vector:
        return 0, 1
    deviation = statistics.stdev(vector.values()) if len(vector) > 1 else 0
    return statistics.mean(vector.values()), deviation if normalise == "zscore" else 1


def normalised(vector, normalise):
    centre, unit = scale(vector, normalise)
    return {key: (value - centre) / (unit or 1) for key, value in vector.items()}


def similarity(name, a, b, shrink=0.0, asymmetry=0.25):
    """None where it is undefined."""
    shared = sorted(a.keys() & b.keys())
    if name == "pearson":
        x, y = [a[f] for f in shared], [b[f] for f in shared]
        constant = any(math.isclose(min(side), max(side), rel_tol=NOISE) for side in (x, y))
        return None if constant else statistics.correlation(x, y)
    if name == "jaccard":
        return len(shared) / (len(a.keys() | b.keys()) + shrink)
    own = asymmetry if name == "asymmetric" else 0.5
    squares_a, squares_b = (sum(v * v for v in side.values()) for side in (a, b))
    divisor = squares_a**own * squares_b ** (1 - own) + shrink
    return sum(a[f] * b[f] for f in shared) / divisor if divisor else None


def item_neighbours(
    train, neighbours=10, weighting="binary", shrink=0.0, min_support=1, permitted=None, **options
):
    """{item: [(neighbour, similarity, support)]}, in order of rank."""
    name, alpha = options.get("similarity", "cosine"), options.get("alpha", 0.5)
    by_user = for_items(train, train, weighting)
    vectors, result = flipped(by_user), {}
    for item, a in vectors.items():
        scores, support = {}, {}
        for other, b in vectors.items():
            shared = a.keys() & b.keys()
            n = support[other] = len(shared)
            if (
                other == item
                or n < min_support
                or (permitted is not None and other not in permitted)
            ):
                continue
            if name == "rp3beta":
                steps = [b[u] / sum(b.values()) * a[u] / sum(by_user[u].values()) for u in shared]
                s = sum(step**alpha for step in steps) / len(a) ** options.get("beta", 0.3)
            else:
                s = similarity(name, a, b, shrink) or 0
            s *= n / (n + shrink) if name in ("rp3beta", "pearson") else 1
            if s > NOISE:
                scores[other] = s
        result[item] = [(j, scores[j], support[j]) for j in best(scores, neighbours)]
    return result


def item_scores(train, history, scoring="average", **options):
    """{user: {item: score}}, seen items included."""
    if scoring == "learned":
        return learned_scores(train, history, **options)
    near = item_neighbours(train, **options)
    return {
        user: {
            item: sum(x.get(j, 0) * s for j, s, _ in own)
            / (sum(s for _, s, _ in own) if scoring == "average" else 1)
            for item, own in near.items()
            if own
        }
        for user, x in for_items(history, train, options.get("weighting", "binary")).items()
    }


def learned_scores(train, history, candidates=300, ridge=30.0, walk=0.0, **options):
    weighting, per_listener = (
        options.get("learned_weighting", "log"),
        options.get("candidates_per_listener"),
    )
    near = item_neighbours(train, **options | {"neighbours": candidates})
    inputs, items, listeners = for_items(train, train, weighting), sorted(near), flipped(train)
    mean = statistics.fmean(v for own in inputs.values() for v in own.values())
    x = np.array([[own.get(i, 0) / mean for i in items] for own in inputs.values()])
    gram, weights = x.T @ x, defaultdict(Counter)
    for item, own in listeners.items():
        most = int(10 + per_listener * len(own)) if per_listener else None
        if len(own) >= 2 and near[item]:
            n = [items.index(j) for j, _, _ in near[item][:most]]
            system = gram[np.ix_(n, n)] + np.diag(ridge + 1.5 * gram[n, n])
            for j, w in zip(n, np.linalg.solve(system, gram[n, items.index(item)]), strict=True):
                weights[item][items[j]] += (1 - walk) * float(w)
        steps = Counter()
        for user in own:
            steps.update({i: 1 / len(own) / len(train[user]) for i in train[user] if i != item})
        for other in best(steps, 200):
            weights[other][item] += walk * steps[other]
    offset, power = options.get("popularity_offset", 0), options.get("popularity_penalty", 0.2)
    return {
        user: {
            i: sum(own.get(j, 0) / mean * v for j, v in w.items())
            / (len(listeners[i]) + offset) ** power
            for i, w in weights.items()
        }
        for user, own in for_items(history, train, weighting).items()
    }


def played_next(times, neighbours, shrink, window, decay):
    """{item: [(follower, similarity, support)]} from {user: {item: time}}."""
    sums, support, listeners = defaultdict(Counter), defaultdict(Counter), flipped(times)
    for own in times.values():
        moments = sorted(own.values())
        places = {
            item: statistics.fmean(n for n, other in enumerate(moments) if other == time)
            for item, time in own.items()
            if moments.count(time) <= window
        }
        for (j, first), (i, second) in permutations(places.items(), 2):
            if abs(second - first) <= window:
                direction = 1 if second > first else 0.5 if second < first else 0.75
                sums[j][i] += direction * decay ** (max(abs(second - first), 1) - 1)
                support[j][i] += 1
    result = {}
    for j, own in sums.items():
        divisor = (len(listeners[j]) + shrink) ** 0.5
        scores = {i: s / divisor / (len(listeners[i]) + shrink) ** 0.1 for i, s in own.items()}
        result[j] = [(i, scores[i], support[j][i]) for i in best(scores, neighbours)]
    return result


def recent_scores(followers, times, window, recency):
    result = {}
    for user, own in times.items():
        latest_first, result[user] = sorted(own.values(), reverse=True), Counter()
        for j, time in own.items():
            places = [n for n, other in enumerate(latest_first) if other == time]
            if places[0] < window:
                weight = statistics.fmean(recency**place for place in places)
                result[user].update({i: weight * s for i, s, _ in followers.get(j, [])})
    return result


def likes(ratings, liked_from):
    return {u: {i: v for i, v in own.items() if v >= liked_from} for u, own in ratings.items()}


def baseline(train):
    """The function (user, item) -> mean + item's bias + user's bias."""
    mean = statistics.fmean(v for own in train.values() for v in own.values())
    by_item = {
        i: sum(v - mean for v in own.values()) / (len(own) + 5) for i, own in flipped(train).items()
    }
    by_user = {
        u: sum(v - mean - by_item[i] for i, v in own.items()) / (len(own) + 5)
        for u, own in train.items()
    }
    return lambda user, item: mean + by_item.get(item, 0) + by_user.get(user, 0)


def user_neighbours(
    train, history, neighbours=50, shrink=50.0, min_overlap=2, positive_only=True, **options
):
    name = options.get("similarity", "pearson")
    how = options.get("weighting", "raw"), options.get("normalise", "zscore")
    others, result = for_users(train, train, *how), {}
    for user, a in for_users(history, train, *how).items():
        scores, support = {}, {}
        for other, b in others.items():
            n = support[other] = len(a.keys() & b.keys())
            r = similarity(name, a, b) if other != user and n >= min_overlap else None
            if r is not None and (r * n / (n + shrink) > NOISE or not positive_only):
                scores[other] = r * n / (n + shrink)
        result[user] = [(v, scores[v], support[v]) for v in best(scores, neighbours)]
    return result


def user_scores(train, history, exponent=1.0, scoring="sum", **options):
    z = for_users(train, train, options.get("weighting", "raw"), options.get("normalise", "zscore"))
    result = {}
    for user, near in user_neighbours(train, history, **options).items():
        weights = {v: math.copysign(abs(s) ** exponent, s) for v, s, _ in near}
        divisor = sum(map(abs, weights.values())) if scoring == "average" else 1
        result[user] = {
            item: sum(w * z[v].get(item, 0) for v, w in weights.items()) / (divisor or 1)
            for item in flipped(train)
        }
    return result


def neighbour_rows(near):
    return [
        (owner, other, s, support, rank)
        for owner, own in near.items()
        for rank, (other, s, support) in enumerate(own, 1)
    ]


def recommendation_rows(
    scores, train, history, n=20, backfill=True, barred=lambda u, i: False, groups=None, most=0
):
    popular = best(Counter(item for own in train.values() for item in own), None)
    rows = []
    for user, own in scores.items():
        free = [i for i in popular if i not in history[user] and not barred(user, i)]
        chosen = best({i: own[i] for i in free if own.get(i, 0) > NOISE}, None)
        listed = [(item, own[item], "model") for item in chosen]
        listed += [(item, None, "popular") for item in free if backfill and item not in chosen]
        of_group = [(groups or {}).get(item) for item, _, _ in listed]
        listed = [
            row
            for place, (row, group) in enumerate(zip(listed, of_group, strict=True))
            if group is None or of_group[:place].count(group) < most
        ]
        rows += [(user, i, s, rank, source) for rank, (i, s, source) in enumerate(listed[:n], 1)]
    return rows
