"""The `input.*` settings and the conditions made of them, without Spark."""

from datetime import date

import pytest

from sparkcf.errors import SettingsError
from sparkcf.reading.partitions import on_keys_alone
from sparkcf.settings.input import InputSettings
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import as_json, assignments, chosen_settings
from sparkcf.settings.validation import flattened, validated


def test_settings_arrive_as_text_or_as_toml_values():
    given = {"since": date(2024, 1, 1), "until": 20240131, "window_days": "7", "separator": "tab"}
    settings = validated(InputSettings, given | {"missing": 99})
    assert (settings.since, settings.window_days, settings.separator) == ("2024-01-01", 7, "\t")
    assert settings.missing == ("99",)
    assert settings.period(date(2024, 2, 1)) == (1706227200, 1706745600)
    assert settings.days(date(2024, 2, 1)) == (date(2024, 1, 26), date(2024, 1, 31))


def test_weights_come_from_a_recipe_and_flags_and_survive_a_saved_run(tmp_path):
    (recipe := tmp_path / "a.toml").write_text('[input.event_weights]\nplay = 1\n"page.view" = 0.5')
    flags = assignments(["input.event_weights.skip=-1"])
    settings = validated(Settings, chosen_settings(recipe, None, flags))
    assert settings.input.event_weights == {"play": 1, "page.view": 0.5, "skip": -1}
    assert settings.input.value_kind == "events"
    saved = flattened(as_json(settings))
    assert validated(Settings, saved) == settings
    assert validated(Settings, saved | assignments(["input.event_weights="])) == Settings()


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"since": "last week"}, "since"),
        ({"since": "2024-02-01", "until": "2024-01-31"}, "until"),
        ({"time_zone": "Mars"}, "time_zone"),
        ({"time_format": "dd/MM/yyyy"}, "time_format"),
        ({"encoding": "ansi-x"}, "encoding"),
        ({"separator": '"'}, "separator"),
        ({"kind": "ratings", "half_life_days": 3}, "half_life_days"),
        ({"time": "none", "window_days": 3}, "time"),
        ({"layout": "wide", "item": "artist"}, "layout"),
        ({"event_weights": {"skip": "nan"}}, "event_weights.skip"),
        ({"event_weights": {"skip": 1}, "kind": "ratings"}, "event_weights"),
        ({"event_weights.skip": "much"}, "event_weights.skip"),
        ({"event_weights": "1"}, "event_weights.NAME"),
    ],
)
def test_a_bad_setting_is_named(values, key):
    with pytest.raises(SettingsError, match=rf"input\.{key}\b"):
        validated(Settings, {"input": values})


@pytest.mark.parametrize(
    ("where", "parts"),
    [
        ("dt >= '2024-01-01' AND event = 'a and dt'", ["dt >= '2024-01-01'"]),
        ("n > 1 and dt between 'a' and 'b'", ["dt between 'a' and 'b'"]),
        ("(dt = 1 OR dt = 2) AND n > 1", ["(dt = 1 OR dt = 2)"]),
        ("year(dt) = 2024", ["year(dt) = 2024"]),
        ("dt = 1 AND n > 1 OR n = 0", []),
        ("dt = date", []),
    ],
)
def test_only_what_a_filter_says_of_partition_columns_chooses_folders(where, parts):
    assert [part[1:-1].strip() for part in on_keys_alone(where, ["dt"])] == parts
