"""The warehouse settings, and what is shown of a JDBC URL."""

import pytest

from sparkcf.errors import OutputError, SettingsError, TryAgainError
from sparkcf.publishing.jdbc_errors import Cause, explained, masked
from sparkcf.settings.validation import validated
from sparkcf.settings.warehouse import WarehouseSettings, shown_text, shown_url

MUSIC = "jdbc:postgresql://db:5432/music"
KEY = "-----BEGIN PRIVATE KEY-----\nhunter2/x+y==\n-----END PRIVATE KEY-----"
TAKEN = {
    MUSIC: MUSIC,
    f"{MUSIC}?user=me@example.org&sslmode=require": MUSIC,
    f"{MUSIC}?password = hunter2": MUSIC,
    f"{MUSIC}?sslkey={KEY}": MUSIC,
    "jdbc:postgresql://a:1,[::1]:2/music?passwd=hunter2": "jdbc:postgresql://a:1,[::1]:2/music",
    "jdbc:sqlserver://db;PWD={hunter2;}": "jdbc:sqlserver://db",
    "jdbc:snowflake://a.example.org/?apiKey=hunter2": "jdbc:snowflake://a.example.org/",
    "jdbc:db2://db:50000/music:password=hunter2;": "jdbc:db2://db:50000/music",
    "jdbc:teradata://db/hunter2=1,USER=me": "jdbc:teradata://db",
    "jdbc:mariadb://db/music&passwd=hunter2": "jdbc:mariadb://db",
    "jdbc:mysql://(host=db,password=hunter2)/music": "jdbc:mysql:",
    "jdbc:oracle:thin:@//db:1521/music": "jdbc:oracle:thin:@//db:1521/music",
    "jdbc:oracle:thin:me/hunter2==@db:1521/music": "jdbc:oracle:",
}
REFUSED = [
    "jdbc:mysql://me:hunter2@db/music",
    "jdbc:mysql://me/hunter2?@db/music",
    "jdbc:oracle:thin:me/hunter2@db:1521/music",
    "jdbc:postgresql://db?password=hunter2",
    "jdbc:postgresql://db:5432;password=hunter2/music",
    "postgresql://me:hunter2@db/music",
]


@pytest.mark.parametrize(("url", "shown"), TAKEN.items())
def test_only_scheme_host_and_database_are_shown(url, shown):
    settings = validated(WarehouseSettings, {"jdbc_url": url})
    assert (settings.jdbc_url, shown_url(url)) == (url, shown)
    assert "hunter2" not in repr(settings) + shown_text(f"Cannot use '{url}'.\nTry another.")


@pytest.mark.parametrize("url", REFUSED)
def test_a_url_that_a_driver_would_log_is_refused_and_not_repeated(url):
    with pytest.raises(SettingsError, match=r"warehouse\.jdbc_url") as refusal:
        validated(WarehouseSettings, {"jdbc_url": url})
    assert "hunter2" not in str(refusal.value) + shown_url(url)


def test_text_with_nothing_to_hide_is_unchanged():
    text = f"Cannot publish to {MUSIC}\nCheck the warehouse.jdbc_* settings."
    assert shown_text(text) == text


@pytest.mark.parametrize(
    ("properties", "message", "shown"),
    [
        ("?apiKey=hunter2", f"Cannot parse {MUSIC}?apiKey=hunter2", f"Cannot parse {MUSIC}***"),
        ("?sslmode=hun%74er2", "Invalid sslmode: hunter2", "Invalid sslmode: ***"),
        ("?role=hunter2hunter3", 'No role "HUNTER2HUN"', 'No role "***"'),
        ("?key=ab&hunter2", "Unknown: hunter2, ab", "Unknown: ***, ***"),
        ("?password=x1", "password tiger! failed", "password *** failed"),
    ],
)
def test_a_drivers_message_loses_the_properties_and_the_password(properties, message, shown):
    assert masked(message, MUSIC + properties, "tiger!") == shown


@pytest.mark.parametrize(
    ("causes", "kind"),
    [
        ([Cause("SparkException", "task failed"), Cause("E", "I/O", "08006")], TryAgainError),
        ([Cause("E", "deadlock", "40001")], TryAgainError),
        ([Cause("E", "starting up", "57P03")], TryAgainError),
        ([Cause("E", "too many connections", "08004", 1040)], TryAgainError),
        ([Cause("E", "no password was provided", "08004")], OutputError),
        ([Cause("E", "SSL", "08006"), Cause("javax.net.ssl.SSLException", "PKIX")], OutputError),
        ([Cause("E", "no such schema", "3F000")], OutputError),
    ],
)
def test_only_a_passing_failure_says_try_again(causes, kind):
    assert type(explained(causes, MUSIC, None)) is kind


@pytest.mark.parametrize(
    "values", [{"jdbc_user": "me"}, {"table_prefix": "a; DROP"}, {"catalog_database": "a`b"}]
)
def test_bad_settings_are_named(values):
    with pytest.raises(SettingsError, match=next(iter(values))):
        validated(WarehouseSettings, values)
