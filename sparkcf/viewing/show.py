"""Print an item's neighbours, or the recommendations of a real or a made-up user."""

import os
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from sparkcf.errors import InputError
from sparkcf.models.packing import unpack
from sparkcf.models.store import SavedModel, open_model
from sparkcf.publishing import layout
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.output import Location, OutputFolder, Run
from sparkcf.viewing.tables import Id, Row
from sparkcf.viewing.terminal import Terminal, printable

DEFAULT_LIMIT = 20
SIMILAR_USERS = 5

_NEIGHBOUR_COLUMNS = ["rank", "neighbour_id", "similarity", "support"]
_RECOMMENDATION_COLUMNS = ["rank", "item_id", "score", "source"]


def show_item(
    output: Location,
    name_or_id: Id,
    run_date: date | str | None = None,
    limit: int = DEFAULT_LIMIT,
) -> None:
    """Print the neighbours of every item with that name or id."""
    with OutputFolder(output).open_run(run_date) as run:
        table = run.table(layout.ITEM_NEIGHBOURS)
        if table is None:
            raise InputError(
                f"The run of {run.day} has no {layout.ITEM_NEIGHBOURS} table. Look in the output "
                "of a `sparkcf run` whose --models includes item."
            )
        items = ItemIndex(run)
        found = {
            row: table.lookup("item_id", items.id_at(row), _NEIGHBOUR_COLUMNS)
            for row in items.find(name_or_id)
        }
    if not found:
        raise InputError(_unknown_item(run, items, str(name_or_id)))

    terminal = Terminal()
    if len(found) > 1:
        terminal.line(f'{len(found)} items match "{name_or_id}".')
        terminal.line()
    for row, neighbours in found.items():
        terminal.heading(f"{_describe(items, row)}, run of {run.day}")
        if neighbours:
            terminal.table(
                [">rank", "neighbour", ">id", ">similarity", ">shared listeners"],
                (
                    (n["rank"], *_name_and_id(items, n["neighbour_id"]), *_likeness(n))
                    for n in neighbours[:limit]
                ),
            )
            _mention_rest(terminal, len(neighbours), limit)
        else:
            terminal.line("It has no neighbours.")
        terminal.line()


def show_user(
    output: Location, user_id: Id, run_date: date | str | None = None, limit: int = DEFAULT_LIMIT
) -> None:
    """Print a user's history, both lists of recommendations, and the most similar users."""
    with OutputFolder(output).open_run(run_date) as run:
        items = ItemIndex(run)
        histories = run.histories()
        history = histories.lookup("user_id", user_id, ["items", "values"]) if histories else None
        item_based = _rows_of(
            run, layout.ITEM_RECOMMENDATIONS, user_id, [*_RECOMMENDATION_COLUMNS, "because_item_id"]
        )
        user_based = _rows_of(run, layout.USER_RECOMMENDATIONS, user_id, _RECOMMENDATION_COLUMNS)
        similar = _rows_of(run, layout.USER_NEIGHBOURS, user_id, _NEIGHBOUR_COLUMNS)
    if not (history or item_based or user_based or similar):
        raise InputError(
            f'The run of {run.day} has no user "{printable(user_id)}". Give the id exactly as in '
            "the input; a filter or a list of target users may have left this user out."
        )

    terminal = Terminal()
    terminal.heading(f"User {user_id}, run of {run.day}")
    terminal.line()
    if history is None:
        terminal.line("The history was not kept (output.history = false).")
    else:
        _print_history(terminal, items, history, limit)
    for title, rows in (("Item-based", item_based), ("User-based", user_based)):
        if rows is not None:
            terminal.line()
            terminal.heading(f"{title} recommendations")
            _print_recommendations(terminal, items, rows, limit)
    if similar:
        terminal.line()
        terminal.heading("Most similar users")
        terminal.table(
            [">rank", ">user", ">similarity", ">shared items"],
            (
                (n["rank"], n["neighbour_id"], *_likeness(n))
                for n in similar[: min(limit, SIMILAR_USERS)]
            ),
        )
    terminal.line()


def show_likes(
    output: Location,
    names_or_ids: Sequence[Id],
    run_date: date | str | None = None,
    limit: int = DEFAULT_LIMIT,
    segments: Sequence[str] = (),
) -> None:
    """Print what the saved item model recommends to someone who likes these items, in this order.

    `segments` are that user's, for a run with `recommend.item_segments`.
    """
    # It loads pandas and the kernels, which the other lookups do without.
    from sparkcf.serving import Recommender

    with OutputFolder(output).open_run(run_date) as run:
        items = ItemIndex(run)
        liked = [_one_item(run, items, str(name_or_id)) for name_or_id in names_or_ids]
        saved = open_model(output, "item", run.day)
        if saved.description["job"].get("recommend.item_segments") and not segments:
            raise InputError("This run recommends by segment. Name the user's with --segment.")
        history = dict.fromkeys(map(items.id_at, liked), _value_of_a_like(saved))
        recommender = Recommender.load(os.fspath(output), run.day)
        rows = recommender.recommend(history, limit, segments=segments or None)

    terminal = Terminal()
    terminal.heading(f"Someone who likes these, by the item model of {run.day}")
    for row in liked:
        terminal.line(_describe(items, row))
    terminal.line()
    _print_recommendations(terminal, items, [row._asdict() for row in rows], limit)
    terminal.line()


def _one_item(run: Run, items: ItemIndex, text: str) -> int:
    """The row of the item with that id, or else of the only item with that name."""
    if (row := items.row_of(text)) is not None:
        return row
    rows = items.find(text)
    if not rows:
        raise InputError(_unknown_item(run, items, text))
    if len(rows) > 1:
        lines = [f'{len(rows)} items are named "{text}". Give the id of one:']
        lines += [f"  {_describe(items, row)}" for row in rows]
        raise InputError("\n".join(map(printable, lines)))
    return rows[0]


def _value_of_a_like(saved: SavedModel[Any]) -> float:
    """One play, or with ratings the top of their scale: a rating of 1 would be a dislike."""
    if saved.description["kind"] != "ratings":
        return 1.0
    if "scale" in saved.description:
        return saved.description["scale"][1]
    # Release 0.1.0 stored no scale. The best mean rating of an item stands for its top.
    totals, listeners = (saved.items[name].to_numpy() for name in ("total", "listeners"))
    return float(np.max(totals / np.maximum(listeners, 1)))


def _rows_of(run: Run, name: str, user_id: Id, columns: list[str]) -> list[Row] | None:
    table = run.table(name)
    return table.lookup("user_id", user_id, columns) if table else None


def _print_history(terminal: Terminal, items: ItemIndex, history: list[Row], limit: int) -> None:
    if not history or not history[0]["items"]:
        terminal.line("No history.")
        return
    rows, values = unpack(history[0]["items"], history[0]["values"])
    terminal.heading(f"History: {_count(len(rows), 'item')}, largest value first")
    terminal.table(
        ["item", ">id", ">value"],
        (
            (*_name_and_id(items, items.id_at(rows[i])), f"{round(float(values[i]), 4):,.15g}")
            for i in np.argsort(-values, kind="stable")[:limit]
        ),
    )
    _mention_rest(terminal, len(rows), limit)


def _print_recommendations(
    terminal: Terminal, items: ItemIndex, rows: list[Row], limit: int
) -> None:
    def reason(row: Row) -> str:
        if row["source"] == "popular":
            return "popular (backfill)"
        if "because_item_id" not in row:
            return "similar users"
        because = row["because_item_id"]
        return "" if because is None else items.name_of(because)

    if not rows:
        terminal.line("None.")
        return
    terminal.table(
        [">rank", "item", ">id", ">score", "because of"],
        (
            (row["rank"], *_name_and_id(items, row["item_id"]), _decimal(row["score"]), reason(row))
            for row in rows[:limit]
        ),
    )
    _mention_rest(terminal, len(rows), limit)


def _unknown_item(run: Run, items: ItemIndex, text: str) -> str:
    lines = [f'The run of {run.day} has no item with the name or id "{text}".']
    if suggestions := items.suggest(text):
        lines += ["Did you mean:", *(f"  {_describe(items, row)}" for row in suggestions)]
    elif items.table["name"].null_count == len(items):
        lines.append("Give an id: the run has no names. `sparkcf run --items FILE` adds them.")
    else:
        lines.append("No name comes close. Try a part of the name, or the id.")
    return "\n".join(map(printable, lines))


def _describe(items: ItemIndex, row: int) -> str:
    name, item_id = _name_and_id(items, items.id_at(row))
    listeners = _count(items.listeners_at(row), "listener")
    return f"{name} (id {item_id}, {listeners})" if item_id else f"{name} ({listeners})"


def _name_and_id(items: ItemIndex, item_id: Id) -> tuple[str, str]:
    name = items.name_of(item_id)
    return name, "" if name == str(item_id) else str(item_id)


def _likeness(neighbour: Row) -> tuple[str, str]:
    return _decimal(neighbour["similarity"]), f"{neighbour['support']:,}"


def _decimal(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _mention_rest(terminal: Terminal, total: int, limit: int) -> None:
    if total > limit:
        terminal.line(f"... and {total - limit:,} more (--limit {total} shows all)")
