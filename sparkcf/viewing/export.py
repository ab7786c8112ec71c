"""Write a run as the wide CSV files that people open in a spreadsheet."""

from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.viewing import spreadsheet
from sparkcf.viewing.destination import choose_destination, write_files
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.matrices import SCORES, SIMILARITY, Matrices
from sparkcf.viewing.output import Location, OutputFolder, Run
from sparkcf.viewing.ranked import RANKED_TABLES, RankedTable
from sparkcf.viewing.tables import StoredTable


def write_export(
    output: Location, run_date: date | str | None = None, destination: Location | None = None
) -> list[Path]:
    """Write the files into the folder `destination`, and return their paths."""
    folder = OutputFolder(output)
    with folder.open_run(run_date) as run:
        target = choose_destination(folder, destination, f"_exports/{run.day}")
        items = ItemIndex(run)
        ranked = {kind: table for kind in RANKED_TABLES if (table := run.table(kind.name))}
        matrices = Matrices.of(run)
        _check_sizes(run, ranked, matrices)

        labels = spreadsheet.item_cells(items.ids.to_pylist(), items.table["name"].to_pylist())
        sheets = dict(matrices.sheets(items, labels)) if matrices else {}
        for kind, table in ranked.items():
            if table.paths:
                sheets[kind.name] = _ranked_sheet(kind, table.read(), items, labels)

    files = {f"{name}.csv": spreadsheet.as_csv(sheet) for name, sheet in sheets.items()}
    # The date may have been run again since the last export, with fewer tables.
    absent = {f"{name}.csv" for name in (SIMILARITY, SCORES, *layout.RESULTS)} - set(files)
    write_files(target, files, stale=absent if destination is None else ())
    return [target / name for name in files]


def _check_sizes(
    run: Run, ranked: dict[RankedTable, StoredTable], matrices: Matrices | None
) -> None:
    try:
        if matrices:
            matrices.check_size()
        for kind, table in ranked.items():
            lists = longest = 0
            for batch in table.batches(["rank"]):
                ranks = batch["rank"].to_numpy()
                lists += int(np.sum(ranks == 1))
                longest = max(longest, int(ranks.max(initial=0)))
            spreadsheet.check_size(f"{kind.name}.csv", lists, longest)
    except OutputError as error:
        tables = "".join(
            f"\n  {run.folder.location.rstrip('/')}/{layout.partition(kind.name, run.day)}"
            for kind in ranked
        )
        raise OutputError(
            f"{error}\nRun on fewer items (for example --set filter.top_items=1000) or users, "
            f"or read the long tables, which are Parquet:{tables}"
        ) from None


def _ranked_sheet(
    kind: RankedTable, rows: pa.Table, items: ItemIndex, labels: pa.Array
) -> pa.Table:
    def cells(ids: pa.Array, are_items: bool) -> pa.Array:
        own = spreadsheet.id_cells(ids.to_pylist())
        if not are_items:
            return own
        named = labels.take(items.rows_of(ids))
        if not named.null_count:
            return named
        # The list of items is from the date's last job, which may have had other input.
        return pc.coalesce(named.cast(pa.string()), own.cast(pa.string()))

    owners = rows[kind.key].unique().sort()
    entries = rows[kind.entry].unique()
    ranks = rows["rank"].to_numpy()
    grid = np.full((ranks.max(initial=0), len(owners)), -1)
    grid[ranks - 1, pc.index_in(rows[kind.key], owners)] = pc.index_in(rows[kind.entry], entries)

    owners_are_items = kind.key == "item_id"
    entry_cells = cells(entries, owners_are_items or kind.recommends)
    sheet = {"item" if owners_are_items else "user": cells(owners, owners_are_items)}
    for rank, column in enumerate(grid, start=1):
        sheet[f"rank {rank}"] = entry_cells.take(pa.array(column, mask=column < 0))
    return pa.table(sheet)
