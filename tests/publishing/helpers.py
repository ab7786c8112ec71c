import json
from datetime import date
from pathlib import Path

import duckdb

from sparkcf.publishing.publication import Publication

DAY_1, DAY_2, DAY_3 = date(2026, 3, 1), date(2026, 3, 2), date(2026, 3, 3)
ITEMS, USERS = "item_based_recommendations", "user_based_recommendations"


def recommendations(spark, users, id_type="bigint"):
    """One row a user, made in the JVM so that no test waits for a Python worker."""
    return spark.range(0, users, 1, 2).selectExpr(
        f"cast(id AS {id_type}) AS user_id", "id + 100 AS item_id", "1 AS rank"
    )


def publish(spark, output, day, users, tables=(ITEMS,), id_type="bigint", **options):
    with Publication(spark, str(output), day, **options) as publication:
        for table in tables:
            publication.stage_table(table, recommendations(spark, users, id_type))
        return publication.commit({"users": users})


def publish_files(spark, output, day, version="v", names=("first", "second"), **options):
    """Saved folders of small files, which take no Spark job."""
    files = dict.fromkeys(("same-name", f"only-in-{version}"), version.encode())
    with Publication(spark, str(output), day, **options) as publication:
        for name in names:
            publication.stage_saved(name, files, {})
        return publication.commit({"version": version})


def latest(output):
    return date.fromisoformat(json.loads(Path(output, "_latest.json").read_text())["run_date"])


def users_by_date(output, table=ITEMS):
    """What DuckDB sees through the widest glob that a reader might use."""
    if not list(Path(output, table).glob("*/*")):
        return {}
    query = "SELECT run_date, list(user_id ORDER BY user_id) FROM read_parquet(?) GROUP BY ALL"
    return dict(duckdb.execute(query, [f"{output}/{table}/**"]).fetchall())


def snapshot(folder):
    """Every file's bytes, and every folder."""
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }
