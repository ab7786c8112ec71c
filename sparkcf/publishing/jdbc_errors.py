"""What a JDBC failure means for a scheduler, and how much of its message may be shown."""

import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.settings.warehouse import PASSWORD_VARIABLE, shown_url

# SQLSTATE classes: no connection (08, but 08004 is a server that refuses this client), a deadlock
# (40), and PostgreSQL's two timeouts, too many connections, and shutting down or starting up.
_PASSING_STATES = re.compile(r"08(?!004)|40|55P03|57014|53300|57P0[123]")
# MariaDB and MySQL: too many connections (three kinds), two timeouts, a killed connection.
_PASSING_CODES = {1040, 1203, 1226, 1205, 1969, 1927}
_WORD = re.compile(r"[^\W_]+")
_PROPERTY_NAME = re.compile(r"(?<=[?&;])[A-Za-z_.]+ *=(?=[^&;=])")
_SHORTEST_FRAGMENT = 4


@dataclass(frozen=True)
class Cause:
    """One link in the chain of a Java exception."""

    java_class: str
    message: str
    sql_state: str = ""
    vendor_code: int = 0


def explained(causes: list[Cause], url: str, password: str | None) -> OutputError:
    """The error to raise for a chain of causes, which starts with the outermost."""
    # Of a failed batch, the outer message quotes the whole statement and the inner gives the fault.
    told = next((cause for cause in reversed(causes) if cause.sql_state), causes[-1])
    said = masked(told.message or told.java_class, url, password).strip().partition("\n")[0]
    where = shown_url(url)
    if _will_pass(causes):
        return TryAgainError(
            f"The warehouse is out of reach or busy: {where}\n{said}\n"
            "Run again later. If it never answers, check the host and port in warehouse.jdbc_url."
        )
    if any("ClassNotFound" in c.java_class or "No suitable driver" in c.message for c in causes):
        remedy = (
            "Spark lacks the JDBC driver. Give its jar in warehouse.jdbc_jar or to "
            "spark-submit --jars, and its class in warehouse.jdbc_driver."
        )
    else:
        remedy = f"Check the warehouse.jdbc_* settings, {PASSWORD_VARIABLE} and this user's rights."
    return OutputError(f"Cannot publish to {where}\n{said}\n{remedy}")


def masked(message: str, url: str, password: str | None) -> str:
    """A driver's message without the password, and without the URL's properties.

    Drivers quote pieces of a URL, decoded or cut short, so it is checked word by word.
    """
    hidden = url.removeprefix(shown_url(url))
    for secret in filter(None, (hidden, password)):
        message = message.replace(secret, "***")
    # A property's name is left out of the search, or "password" could appear in no message.
    values = _PROPERTY_NAME.sub(" ", hidden)
    values = f"{values} {unquote_plus(values)}".lower()
    words = set(_WORD.findall(values))
    long_words = [word for word in words if len(word) >= _SHORTEST_FRAGMENT]

    def shown(found: re.Match[str]) -> str:
        word = found[0].lower()
        is_piece = len(word) >= _SHORTEST_FRAGMENT and word in values
        return (
            "***" if word in words or is_piece or any(w in word for w in long_words) else found[0]
        )

    return _WORD.sub(shown, message)


def _will_pass(causes: list[Cause]) -> bool:
    if any(cause.java_class.startswith(("javax.net.ssl.", "java.security.")) for cause in causes):
        return False  # a certificate that is not trusted also counts as a failure to connect
    return any(
        _PASSING_STATES.match(cause.sql_state) or cause.vendor_code in _PASSING_CODES
        for cause in causes
    )
