"""The usual names of columns. Of several in one table, that of the earliest group is taken."""

import re

_PEOPLE = ("customer", "listener", "member", "account", "visitor", "profile", "person", "reviewer")
_THINGS = (
    *("artist", "track", "song", "album", "movie"),
    *("film", "product", "book", "video", "content"),
)
_ACTS = ("event", "order", "purchase", "invoice", "review", "rating", "click", "transaction")

Names = tuple[frozenset[str], ...]


def _groups(*groups: tuple[str, ...] | list[str]) -> Names:
    return tuple(map(frozenset, groups))


def _with(suffix: str, words: tuple[str, ...]) -> list[str]:
    return [word + suffix for word in words]


USER = _groups(
    ["userid"],
    ["user", "uid"],
    _with("id", _PEOPLE),
    ["username", *_PEOPLE],
)
ITEM = _groups(
    ["itemid"],
    ["item", "iid"],
    [*_with("id", _THINGS), "sku", "isbn", "asin"],
    [*_THINGS, *_with("name", _THINGS), "itemname"],
)
VALUE = _groups(
    ["value"],
    [
        *("weight", "count", "plays", "playcount", "numplays", "nplays", "totalplays", "rating"),
        *("listens", "listencount", "scrobbles", "streams", "views", "clicks", "quantity", "cnt"),
    ],
    ["score", "relevance", *_with("rating", _THINGS)],
)
TIME = _groups(
    ["timestamp", "ts", "datetime", "eventtime", "playedat", "listenedat", "ratedat", "uts"],
    [*_with("ts", _ACTS), *_with("time", _ACTS), *_with("timestamp", _ACTS), "occurredat"],
    ["time", "date", "playdate", "createdat", "unixtime", "epoch", "timestampms"],
    _with("date", _ACTS),
    ["day", "dt", "ds"],
)
EVENT = _groups(
    ["event", "eventtype", "eventname"],
    [
        word + end
        for word in ("action", "interaction", "behavior", "activity")
        for end in ("", "type")
    ],
)
# In a table about items or users alone, a bare "id" is clear.
LISTED_USER = (*USER, frozenset(["id", "users"]))
LISTED_ITEM = (*ITEM[:-1], frozenset(["id"]), ITEM[-1] | {"items", "artists"})
NAME = _groups(
    ["name", "itemname"],
    ["title", "label", "displayname", *_with("name", _THINGS), *_with("title", _THINGS)],
    _THINGS,
)

SEGMENT = _groups(["segment", "segmentid"])

_ALL = frozenset().union(*LISTED_USER, *LISTED_ITEM, *VALUE, *TIME, *NAME)


def plain_name(name: str) -> str:
    """`User ID`, `user_id`, `userID` and RecBole's `user_id:token` are one name."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name).casefold()


def is_column_name(text: str) -> bool:
    return plain_name(text) in _ALL


def is_among(name: str, names: Names) -> bool:
    return any(plain_name(name) in group for group in names)
