"""The errors that sparkcf raises on purpose. The command prints them without a stack trace."""


class SparkcfError(Exception):
    """Something that the user can mend. The message names the cause and the remedy."""

    exit_code = 2


class SettingsError(SparkcfError, ValueError):
    """A setting is unknown, out of range or at odds with another."""


class InputError(SparkcfError, ValueError):
    """The data cannot be read or used as it is."""


class OutputError(SparkcfError):
    """Publishing was refused or failed, and what was published before is whole."""


class CheckError(OutputError):
    """A `check.*` setting found the input suspect, so nothing was published."""

    exit_code = 3


class TryAgainError(OutputError):
    """The same job may succeed later: a lock is held, or a warehouse cannot be reached."""

    exit_code = 75


class SetupError(SparkcfError):
    """The driver or an executor lacks Java or a package."""
