"""The four published tables share one shape: for each key, a ranked list of entries."""

from dataclasses import dataclass

from sparkcf.publishing import layout


@dataclass(frozen=True)
class RankedTable:
    name: str
    title: str
    model: str
    key: str
    entry: str
    value: str

    @property
    def recommends(self) -> bool:
        return self.value == "score"


_NEIGHBOURS = ("neighbour_id", "similarity")
_RECOMMENDATIONS = ("user_id", "item_id", "score")

ITEM_NEIGHBOURS = RankedTable(
    layout.ITEM_NEIGHBOURS, "Item neighbours", "item", "item_id", *_NEIGHBOURS
)
USER_NEIGHBOURS = RankedTable(
    layout.USER_NEIGHBOURS, "User neighbours", "user", "user_id", *_NEIGHBOURS
)
RANKED_TABLES = (
    ITEM_NEIGHBOURS,
    USER_NEIGHBOURS,
    RankedTable(layout.ITEM_RECOMMENDATIONS, "Item-based lists", "item", *_RECOMMENDATIONS),
    RankedTable(layout.USER_RECOMMENDATIONS, "User-based lists", "user", *_RECOMMENDATIONS),
)
