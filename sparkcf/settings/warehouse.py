"""The `warehouse.*` settings, and how much of a JDBC URL may be shown."""

import re
from dataclasses import asdict, dataclass

from sparkcf.errors import SettingsError
from sparkcf.settings.field import setting

PASSWORD_VARIABLE = "SPARKCF_JDBC_PASSWORD"

# Drivers take secrets under names of their own, so this says what may be shown, not what may not.
_HOST = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
_SHOWN = re.compile(
    rf"jdbc(?::[\w-]+)+:@?//{_HOST}(?:,{_HOST})*(?:/[\w.$%+-]*(?=$|[?;:])|(?=$|[/?;]))"
)
_SCHEME = re.compile(r"jdbc:[\w-]+:")
# As in //user:secret@host and Oracle's user/secret@host, but not in ?user=me@example.org.
_LOGIN_BEFORE_HOST = re.compile(r"(?!jdbc(:\w+)+:@)[^=]*@")
_POSTGRESQL = re.compile(rf"jdbc:postgresql://{_HOST}(,{_HOST})*/[\w.$%+-]*(\?.*)?", re.DOTALL)


def shown_url(url: str) -> str:
    """The scheme, host and database of a JDBC URL: all of it that may be recorded or printed.

    Of a URL in any other form only the scheme is shown.
    """
    shown = None if _LOGIN_BEFORE_HOST.match(url) else _SHOWN.match(url)
    found = shown or _SCHEME.match(url)
    return found[0] if found else "jdbc:"


def shown_text(text: str) -> str:
    """Text that may quote a JDBC URL, cut where the first one goes on past `shown_url`.

    All the rest goes, because a secret may hold quotes, spaces and line breaks.
    """
    for found in re.finditer(r"(?i)jdbc:\w.*", text):
        if (shown := shown_url(found[0])) != found[0]:
            return f"{text[: found.start()]}{shown}..."
    return text


@dataclass(frozen=True, repr=False)
class WarehouseSettings:
    catalog_database: str | None = setting(
        None,
        "Also publish to this database of Spark's catalog: `name` or `catalog.name`.",
        pattern=r"^\w+(\.\w+)*$",
    )
    jdbc_url: str | None = setting(
        None,
        f"Also publish to this JDBC database. The password comes from {PASSWORD_VARIABLE}. "
        "Only the URL's scheme, host and database are recorded or printed.",
    )
    jdbc_user: str | None = setting(None, "The database user.")
    jdbc_schema: str | None = setting(None, "The tables' schema, if not the user's default.")
    jdbc_jar: str | None = setting(None, "The JDBC driver's jar, if Spark does not have it.")
    jdbc_driver: str | None = setting(
        None, "The JDBC driver's class. Known for PostgreSQL and MariaDB."
    )
    jdbc_connections: int = setting(4, "The most connections that load rows at once.", ge=1)
    table_prefix: str = setting(
        "",
        "Put before each table's name in the warehouse: lower-case letters, digits and `_`.",
        pattern=r"^[a-z0-9_]*$",
        max_length=32,
    )

    def __post_init__(self) -> None:
        url = self.jdbc_url
        if url is None:
            for name in ("jdbc_user", "jdbc_schema", "jdbc_jar", "jdbc_driver"):
                if getattr(self, name) is not None:
                    raise SettingsError(f"warehouse.{name} needs warehouse.jdbc_url as well.")
        # A driver writes a URL that it cannot parse to its own log, so none of these reaches one.
        elif _LOGIN_BEFORE_HOST.match(url):
            raise SettingsError(
                "warehouse.jdbc_url has a login before the host. Give the user in "
                f"warehouse.jdbc_user, and the password in the variable {PASSWORD_VARIABLE}."
            )
        elif not _SCHEME.match(url) or (
            url.startswith("jdbc:postgresql://") and not _POSTGRESQL.fullmatch(url)
        ):
            raise SettingsError(
                "warehouse.jdbc_url must look like jdbc:postgresql://host:5432/database"
            )

    def __repr__(self) -> str:
        shown = asdict(self) | {"jdbc_url": self.jdbc_url and shown_url(self.jdbc_url)}
        return f"WarehouseSettings({', '.join(f'{k}={v!r}' for k, v in shown.items())})"
