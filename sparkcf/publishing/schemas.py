"""Whether new rows belong with the ones already published."""

from collections.abc import Mapping

from pyspark.sql.types import StructType

from sparkcf.errors import OutputError

_LOSSLESS = {("int", "bigint"), ("float", "double")}
_ID_SETTINGS = {"user_id": "input.user_type", "item_id": "input.item_type"}
_ID_TYPES = {"bigint": "long", "string": "string"}


def check_same_columns(table: str, existing: Mapping[str, str], schema: StructType) -> None:
    """A folder's dates must have the very same columns, or readers could not combine them."""
    new, old = types_of(schema), {name.lower(): kind for name, kind in existing.items()}
    differing = [name for name in new | old if new.get(name) != old.get(name)]
    if not differing:
        return
    remedies = [
        f"Set {setting}={_ID_TYPES[old[name]]}"
        for name, setting in _ID_SETTINGS.items()
        if name in differing and name in new and old.get(name) in _ID_TYPES
    ]
    if any(name.endswith("_name") for name in differing):
        remedies.append("Give --items on every date or on none")
    raise OutputError(
        f"The new rows do not fit the other dates of {table}: {_describe(differing, new, old)}. "
        f"Readers could not combine the dates. {[*remedies, 'Give the same kind of input'][0]}, "
        "or choose a new output folder."
    )


def check_warehouse_table(table: str, existing: StructType, schema: StructType) -> None:
    """A warehouse table may have more columns and wider numbers, in any order."""
    new, old = types_of(schema), types_of(existing)
    differing = [
        name
        for name, kind in new.items()
        if kind != old.get(name) and (kind, old.get(name)) not in _LOSSLESS
    ]
    if differing:
        raise OutputError(
            f"The new rows do not fit the table {table}: {_describe(differing, new, old)}. "
            "Alter the table, or publish to new tables: in another database, or for a warehouse "
            "with warehouse.table_prefix."
        )


def types_of(schema: StructType) -> dict[str, str]:
    return {field.name.lower(): field.dataType.simpleString() for field in schema}


def _describe(names: list[str], new: dict[str, str], old: dict[str, str]) -> str:
    return "; ".join(
        f"{name} is {new.get(name, 'missing')} here and {old.get(name, 'missing')} there"
        for name in names
    )
