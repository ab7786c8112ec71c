"""The errors that Spark raises, and what to tell the user of them."""

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

# Spark Connect's errors are PySparkExceptions too.
JVM_ERRORS = (Py4JJavaError, PySparkException)


def reason(error: BaseException) -> str:
    """One line for the user, from the innermost cause and without Java's stack trace."""
    text = str(error)
    if isinstance(error, Py4JJavaError):
        cause = error.java_exception
        while (inner := cause.getCause()) is not None:
            cause = inner
        text = cause.getMessage() or cause.toString()
    return text.strip().partition("\n")[0]
