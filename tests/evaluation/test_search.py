from dataclasses import replace

import pytest

from sparkcf.evaluation.metrics import Estimate
from sparkcf.evaluation.search import Outcome, search
from sparkcf.settings.models import ItemSettings

OWN = ItemSettings()
FEW, MANY = replace(OWN, neighbours=50), replace(OWN, neighbours=200)
INTRICATE = replace(OWN, neighbours=25, shrink=10.0, scoring="sum")


def test_the_search_climbs_to_the_best_settings():
    def score(own):
        tried.append(own)
        return (
            -abs(own.neighbours - 100)
            - abs(own.shrink - 30)
            + (own.weighting == "bm25")
            + (own.similarity == "jaccard")
        )

    tried = []
    search([OWN], score)
    assert max(tried.copy(), key=score) == replace(
        OWN, neighbours=100, shrink=30, weighting="bm25", similarity="jaccard"
    )


@pytest.mark.parametrize("minimise", [False, True])
@pytest.mark.parametrize(
    ("margin", "kept"), [(0.005, INTRICATE), (0.015, MANY), (0.025, FEW), (0.2, OWN)]
)
def test_the_simplest_settings_within_the_interval_are_kept(minimise, margin, kept):
    gains = {OWN: 0.0, MANY: 0.09, FEW: 0.08, INTRICATE: 0.1}
    values = {own: 0.5 - gain if minimise else 0.5 + gain for own, gain in gains.items()}
    outcome = Outcome(
        {own: Estimate(v, v - margin, v + margin) for own, v in values.items()}, minimise
    )
    assert (outcome.best, outcome.kept) == (INTRICATE, kept)


def test_steps_start_from_what_auto_chose():
    automatic = ItemSettings(scoring="learned", walk="auto")
    chosen = replace(automatic, walk=0.4)
    scores = {automatic: 1, replace(chosen, walk=0.6): 2}
    tried = []
    search([automatic], lambda own: tried.append(own) or scores.get(own, 0), lambda _: chosen)
    assert {own for own in tried if own.walk == "auto"} == {automatic}
    assert tried[-1].walk == 0.6
