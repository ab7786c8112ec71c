"""One user's whole list in a single call, since calls cost more than the arithmetic does."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import kernel
from sparkcf.kernels.lists import Fillers, backfill, find_reasons
from sparkcf.kernels.scores import Candidates, Workspace, offer_scores
from sparkcf.kernels.screen import ItemRules, Screen
from sparkcf.kernels.selection import Pool, Top
from sparkcf.kernels.sparse import Csr, CsrArrays, empty


class ListMaker(NamedTuple):
    """A whole model with scratch arrays for lists of one length. It serves one call at a time."""

    candidates: Candidates
    weights: CsrArrays
    row_of_item: np.ndarray
    fillers: Fillers
    screen: Screen  # of its user's rows, only the indptr arrays are used
    workspace: Workspace
    top: Top
    reasons: np.ndarray
    played: np.ndarray
    indptr: np.ndarray
    order: np.ndarray  # [0]
    scales: np.ndarray  # [1.0]

    @classmethod
    def of(
        cls,
        candidates: Candidates,
        weights: Csr,
        row_of_item: np.ndarray,
        rules: ItemRules,
        fillers: Fillers,
        signed: bool,
    ) -> "ListMaker":
        width, top = len(row_of_item), Top.nothing(1, 1, signed)
        return cls(
            candidates,
            CsrArrays.of(weights),
            row_of_item,
            fillers,
            Screen.of(rules, width, empty(1), empty(1)),
            Workspace.of(candidates, top),
            top,
            reasons=np.empty((1, 1), np.int32),
            played=np.zeros(width),
            indptr=np.zeros(2, np.int64),
            order=np.zeros(1, np.int64),
            scales=np.ones(1),
        )

    def for_length(self, n: int) -> "ListMaker":
        top = Top.nothing(1, n, signed=self.top.noise > 0)
        workspace = self.workspace._replace(pool=Pool.serving(top))
        return self._replace(top=top, workspace=workspace, reasons=np.empty((1, n), np.int32))


@kernel
def make_list(
    maker: ListMaker,
    items: np.ndarray,
    values: np.ndarray,
    excluded: np.ndarray,
    segments: np.ndarray,
) -> int:
    """Leave the list in `maker.top` and `maker.reasons`. Returns its length."""
    rules, no_items, no_segments, is_excluded, is_member, cursors, on_list = maker.screen
    maker.indptr[1], no_items.indptr[1], no_segments.indptr[1] = (
        len(items),
        len(excluded),
        len(segments),
    )
    inputs, top = CsrArrays(maker.indptr, items, values), maker.top
    screen = Screen(
        rules,
        CsrArrays(no_items.indptr, excluded, no_items.data),
        CsrArrays(no_segments.indptr, segments, no_segments.data),
        is_excluded,
        is_member,
        cursors,
        on_list,
    )
    top.found[0] = 0
    for place in range(maker.reasons.shape[1]):
        maker.reasons[0, place] = -1
    offer_scores(maker.order, inputs, maker.scales, maker.candidates, screen, maker.workspace, top)
    find_reasons(inputs, top, maker.weights, maker.row_of_item, maker.played, maker.reasons)
    backfill(top, maker.fillers, screen)
    return top.found[0]
