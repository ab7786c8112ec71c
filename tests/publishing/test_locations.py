import pytest

from sparkcf.errors import SettingsError
from sparkcf.publishing.locations import refuse_credentials, shown
from sparkcf.publishing.records import shown_settings


@pytest.mark.parametrize(
    "location",
    [
        "s3a://KEY:hunter2@bucket/out",
        "s3a://KEY:hun/ter2@bucket/out",
        "ftp://hunter2@bucket/out",
        "abfss://me:hunter2@bucket/out",
        "https://bucket/out?sv=1&sig=hunter2",
    ],
)
def test_a_secret_in_an_address_is_refused_and_never_shown(location):
    assert shown(location).endswith("://bucket/out")
    with pytest.raises(SettingsError) as refusal:
        refuse_credentials(location)
    assert "ter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "location",
    [
        "abfss://lake@account.dfs.core.windows.net/out",
        "hdfs://namenode:8020/user/me@example.org/out",
        "s3a://bucket/day=2026-01-0?/hour=1/10:00@a.csv",
        "file:///data/a@b",
        "odd:name@here?x=1",
    ],
)
def test_other_addresses_stay_as_they_are(location):
    assert shown(location) == location


def test_a_record_holds_only_settings_known_to_be_plain():
    warehouse = {"jdbc_url": "jdbc:postgresql://db/music?apiKey=hunter2", "added_later": "hunter2"}
    settings = {"warehouse": warehouse, "recommend": {"n": 5, "deny": "s3a://a:hunter2@b/c"}}
    recorded = shown_settings(settings)
    assert "hunter2" not in str(recorded)
    assert recorded["warehouse"]["jdbc_url"] == "jdbc:postgresql://db/music"
    assert recorded["recommend"] == {"n": 5, "deny": "s3a://b/c"}
