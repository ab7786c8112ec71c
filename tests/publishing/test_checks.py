import json
import re

import pytest

from sparkcf.errors import CheckError
from sparkcf.publishing import layout
from sparkcf.publishing.arrow_folder import ArrowFolder
from sparkcf.publishing.checks import check_input, previous_rows
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import assignments
from sparkcf.settings.validation import validated
from tests.publishing.helpers import DAY_1, DAY_2, DAY_3

LATE = {"rows_by_day": {"2026-03-01": 70, "2026-03-02": 0}, "last_day": "2026-03-02"}


def verdicts(rows, previous=None, window=None, flags=()):
    settings = validated(Settings, assignments(flags)).check
    checks = check_input(settings, {"rows_used": rows, **(window or {})}, previous)
    return {check["name"]: check["status"] for check in checks}


def test_a_first_night_and_a_fall_of_exactly_the_limit_pass():
    assert verdicts(1) == {"min_rows": "off", "max_drop": "skipped", "last_day": "skipped"}
    window = LATE | {"last_day": "2026-03-01"}
    assert set(verdicts(500, (DAY_1, 1000), window, ["check.min_rows=500"]).values()) == {"passed"}


@pytest.mark.parametrize(
    ("night", "flags", "figures"),
    [
        ((70, (DAY_1, 1000)), [], "70 rows, against 1,000 on 2026-03-01: a fall of 93.0%"),
        ((0, (DAY_1, 1000)), [], "a fall of 100.0%"),
        ((70,), ["check.min_rows=71"], "70 rows, and check.min_rows asks for 71"),
        ((70, None, LATE), [], "2026-03-02, has 0 rows.*2026-03-01, with 70"),
        ((70, (DAY_1, 1000), LATE), ["check.min_rows=71"], "(?s)71.*1,000.*has 0 rows"),
    ],
)
def test_a_refusal_gives_the_figures_and_a_way_on_that_works(night, flags, figures):
    with pytest.raises(CheckError, match=figures) as refusal:
        verdicts(*night, flags=flags)
    way_on = re.findall(r"--set (\S+)", str(refusal.value))
    assert "failed" not in verdicts(*night, flags=flags + way_on).values()


def test_the_comparison_is_with_the_same_models_run_on_the_date_before(tmp_path):
    def run(rows, command="run"):
        return {"command": command, "input": {"rows_used": rows}}

    both = {"saved": {"_models/item": {"run_id": "a"}}, "earlier_runs": {"a": run(900)}}
    for day, record in {DAY_1: run(40) | both, DAY_2: run(7, "recommend"), DAY_3: run(1)}.items():
        path = tmp_path / layout.record_path(day)
        path.parent.mkdir(parents=True)
        empty = {"format_version": 2, "run_id": "b", "tables": {}, "saved": {}, "earlier_runs": {}}
        path.write_text(json.dumps(empty | record))
    folder = ArrowFolder(tmp_path)
    assert previous_rows(folder, DAY_3, "run", ["item"]) == (DAY_1, 900)
    assert previous_rows(folder, DAY_3, "run", ["user"]) == (DAY_1, 40)
    assert previous_rows(folder, DAY_1, "run", ["item"]) is None
