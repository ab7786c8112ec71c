"""The paths, URIs and catalog names that users give: how they are shown and handed to Spark."""

import os
import re

from sparkcf.errors import SettingsError

CATALOG_PREFIX = "table:"

_URI = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*://)(?P<rest>.*)", re.DOTALL)
# What precedes `@host`. A password may hold a slash, but `host:8020/a@b` is a port and a path.
_LOGIN = re.compile(r"[^/:\[]*:(?!\d+/).*@|[^/]*@", re.DOTALL)
# Azure writes container@account, and the container is no login.
_CONTAINER = re.compile(r"(abfs|wasb)s?://[a-z0-9$-]+@")
# A lone `?` is a wildcard of Hadoop's, also in `day=2026-01-0?/hour=1`.
_QUERY = re.compile(r"\?[\w.-]+=.*", re.DOTALL)
_WILDCARD = re.compile(r"[\\*?\[\]{}]")


def as_location(given: object, name: str) -> str:
    """An argument that must be a path, a URI or a catalog name, as text."""
    if not isinstance(given, str | os.PathLike):
        raise SettingsError(f"{name} must be a path, not a {type(given).__name__}.")
    return str(os.fspath(given))


def is_catalog(location: str) -> bool:
    return location.startswith(CATALOG_PREFIX)


def literal(path: str) -> str:
    """The pattern that matches this path alone. Spark's readers take every path for a pattern."""
    return _WILDCARD.sub(r"\\\g<0>", path)


def shown(location: str) -> str:
    """The location as a record or message may show it: of a URI, the scheme, host and path."""
    if not (uri := _URI.fullmatch(location)):
        return location
    rest = _QUERY.sub("", uri["rest"])
    if not _CONTAINER.match(location) and (login := _LOGIN.match(rest)):
        rest = rest[login.end() :]
    return uri["scheme"] + rest


def refuse_credentials(location: str) -> None:
    """Refuse a URI that may hold a secret, because Spark prints paths in its log and its UI."""
    if shown(location) != location:
        raise SettingsError(
            f"The address of {shown(location)} has a login or a query in it, which Spark would "
            "print in its log. Take it out, and give credentials in Spark's settings, such as "
            "spark.hadoop.fs.s3a.access.key, or in the environment."
        )
