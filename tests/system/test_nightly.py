"""A week of the job in docs/nightly.md, with its recipe and its SQL, and PostgreSQL besides."""

import json
import random
import re
from datetime import UTC, date, datetime, time, timedelta

import pytest

from sparkcf.publishing import layout
from sparkcf.settings.warehouse import PASSWORD_VARIABLE
from tests.publishing.helpers import ITEMS, snapshot
from tests.system.processes import ROOT, free_port

pytestmark = pytest.mark.system

MON, TUE, WED, THU, FRI, SAT, SUN = (date(2026, 3, 2) + timedelta(days) for days in range(7))
LAST_YEAR = date(2025, 3, 2)
CREATE_EVENTS, CREATE_PURCHASED, READ_LATEST = re.findall(
    r"```sql\n(.*?);\n```", (ROOT / "docs/nightly.md").read_text("utf-8"), re.DOTALL
)


def days_events(day):
    """Odd users view odd items and even users even ones. All return the item `promotion`."""
    draw = random.Random(day.toordinal()).randrange
    for user in range(600):
        for _ in range(2):
            item = 2 * draw(12) + user % 2
            if (user, item) != (1, 1):
                yield f"u{user}", f"i{item}", "view", False
        yield f"u{user}", "promotion", "view", False
        yield f"u{user}", "promotion", "return", False
        yield f"u{user}", "scraped", "view", True


class Shop:
    """The events, the job and the places where it publishes."""

    def __init__(self, spark, command, postgres, output):
        self.spark, self.command, self.postgres, self.output = spark, command, postgres, output

    def load(self, day, events):
        noon = datetime.combine(day, time(12), UTC)
        rows = [(user, item, kind, noon, is_bot, day) for user, item, kind, is_bot in events]
        schema = self.spark.table("shop.events").schema
        self.spark.createDataFrame(rows, schema).coalesce(1).write.insertInto("shop.events")

    def run(self, day, *settings):
        settings = (
            "input.window_days=3",
            "output.keep_dates=3",
            f"warehouse.jdbc_url={self.postgres.url}?apiKey=hunter2",
            f"warehouse.jdbc_user={self.postgres.user}",
            f"warehouse.jdbc_jar={self.postgres.jar}",
            "warehouse.jdbc_schema=nightly",
            *settings,
        )
        words = ["run", "--config", ROOT / "conf/nightly.toml", "--models", "item"]
        words += ["--input", "table:shop.events", "--output", self.output, "--run-date", day]
        result = self.command(*words, *(word for own in settings for word in ("--set", own)))
        assert "hunter2" not in result.out + result.err
        return result

    def dates(self, table):
        """The dates in a table or view, on which the catalog and PostgreSQL must agree."""
        query = "SELECT run_date, count(*) FROM {}.{} GROUP BY 1 ORDER BY 1"
        catalog = self.spark.sql(query.format("recommendations", table)).collect()
        assert self.postgres.sql(query.format("nightly", table)) == [f"{d}|{n}" for d, n in catalog]
        return [day for day, _ in catalog]

    def assert_published(self, *days):
        assert self.dates(ITEMS) == list(days)
        assert self.dates(f"{ITEMS}_latest") == [days[-1]]
        assert json.loads((self.output / "_latest.json").read_text())["run_date"] == str(days[-1])
        for folder in (ITEMS, layout.RUNS, layout.HISTORY, f"{layout.MODELS}/item"):
            names = sorted(path.name for path in (self.output / folder).glob("run_date=*"))
            assert names == [f"run_date={day}" for day in days]


@pytest.fixture
def shop(spark, command, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, postgres.password)
    postgres.sql("CREATE SCHEMA nightly")
    for statement in ("CREATE DATABASE shop", CREATE_EVENTS, CREATE_PURCHASED):
        spark.sql(statement)
    yield Shop(spark, command, postgres, tmp_path / "out")
    postgres.sql("DROP SCHEMA nightly CASCADE")
    for database in ("shop", "recommendations"):
        spark.sql(f"DROP DATABASE IF EXISTS {database} CASCADE")


def test_a_week_with_bad_nights(spark, shop):
    # Long before the window: a purchase to block, and two rows that would stop a run.
    old = [("u1", "i1", "purchase"), (None, "i1", "view"), ("u2", "i2", "retired_type")]
    shop.load(LAST_YEAR, [(*event, False) for event in old])

    for day in (MON, TUE):
        shop.load(day, days_events(day))
        assert shop.run(day).code == 0
    shop.assert_published(MON, TUE)
    listed = [row.item_id for row in spark.sql(READ_LATEST).collect()]
    assert all(int(item[1:]) % 2 for item in listed[:5])
    assert not {"i1", "promotion", "scraped"} & set(listed)
    neighbours = spark.table("recommendations.item_neighbours_latest")
    assert {row.neighbour_id for row in neighbours.collect()} == {f"i{n}" for n in range(24)}

    # Wednesday's events are late, and the job is run again when they have come.
    before = snapshot(shop.output)
    refused = shop.run(WED)
    assert refused.code == 3 and f"last day, {WED}, has 0 rows" in refused.err
    assert snapshot(shop.output) == before
    shop.assert_published(MON, TUE)
    shop.load(WED, days_events(WED))
    assert shop.run(WED).code == 0

    # On Thursday a wrong filter loses nine users in ten, and nobody runs the date again.
    shop.load(THU, days_events(THU))
    refused = shop.run(THU, "input.where=user_id LIKE '%7'")
    assert refused.code == 3 and f"on {WED}" in refused.err and "check.max_drop" in refused.err

    # On Friday the database is down at first.
    shop.load(FRI, days_events(FRI))
    down = f"warehouse.jdbc_url=jdbc:postgresql://127.0.0.1:{free_port()}/postgres"
    assert shop.run(FRI, down).code == 75
    shop.assert_published(MON, TUE, WED)
    assert shop.run(FRI).code == 0
    shop.assert_published(TUE, WED, FRI)

    # On Saturday the shop logs a new type of event. Thursday's backfill does not see it.
    shop.load(SAT, [*days_events(SAT), ("u1", "i3", "wish", False)])
    refused = shop.run(SAT)
    assert refused.code == 2 and "wish" in refused.err
    assert shop.run(THU).code == 0
    shop.assert_published(WED, THU, FRI)

    shop.load(SUN, days_events(SUN))
    assert shop.run(SUN, "input.event_weights.wish=2").code == 0
    shop.assert_published(THU, FRI, SUN)
    assert shop.command("report", shop.output).code == 0
    assert not any(b"hunter2" in content for content in snapshot(shop.output).values() if content)
