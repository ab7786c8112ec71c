"""What becomes of each row. Column expressions give it a status, and the one pass counts them."""

from enum import IntEnum, auto


class Status(IntEnum):
    # Rows that reach the matrix.
    GOOD = 0
    ZERO = auto()  # a count of zero: filtered, but it shows that the user exists
    FURTHER_CELL = auto()  # of a row of a wide table, which is counted with its first cell
    # Lines that are not rows.
    BLANK = auto()  # or a title
    HEADER = auto()
    NOT_PLAIN = auto()  # where only plain lines were expected, so the input is read again
    # Filtered rows.
    AFTER_RUN_DATE = auto()
    OUTSIDE_WINDOW = auto()
    UNWANTED = auto()
    MISSING = auto()
    # Bad rows.
    OPEN_QUOTE = auto()
    FIELD_COUNT = auto()
    NOT_JSON = auto()
    NO_USER = auto()
    NO_ITEM = auto()
    INEXACT_ID = auto()
    NOT_LONG = auto()
    LONG_ID = auto()
    NO_EVENT = auto()
    NO_VALUE = auto()
    NOT_A_NUMBER = auto()
    UNKNOWN_MARK = auto()
    NEGATIVE = auto()
    NO_TIME = auto()
    TOTALS = auto()
    # Faults, which cast doubt on a whole file. No allowance for bad rows covers them.
    ENCODING = auto()
    OTHER_HEADER = auto()
    CUT_QUOTE = auto()
    NO_WEIGHT = auto()


LONGEST_ID = 4096  # bytes
CARRIED = f"status <= {Status.FURTHER_CELL}"
NOT_ROWS = (Status.FURTHER_CELL, Status.BLANK, Status.HEADER)

FILTERED = {
    Status.ZERO: "have a count of zero, which means not played. If 0 is a rating, set "
    "input.kind=ratings",
    Status.AFTER_RUN_DATE: "are after the run date",
    Status.OUTSIDE_WINDOW: "are outside the time window",
    Status.UNWANTED: "do not meet input.where",
    Status.MISSING: "have a value from input.missing",
}
# For each kind of bad row: the reason, and the setting that would read such rows.
BAD = {
    Status.OPEN_QUOTE: ("a quote is not closed", "If it is plain text, set input.quotes=literal."),
    Status.FIELD_COUNT: ("the wrong number of fields", "Check input.separator and input.quotes."),
    Status.NOT_JSON: ("not a JSON object in UTF-8", "If it is delimited, set input.format=csv."),
    Status.NO_USER: (
        "no user id",
        "Check input.user, or leave such rows out with input.where={user} IS NOT NULL.",
    ),
    Status.NO_ITEM: (
        "no item id",
        "Check input.item, or leave such rows out with input.where={item} IS NOT NULL.",
    ),
    Status.INEXACT_ID: (
        "an id is not an exact 64-bit integer",
        "Check input.user and input.item, or store the ids as text.",
    ),
    Status.NOT_LONG: (
        "an id is no integer",
        "To keep such ids, set input.user_type or input.item_type to string.",
    ),
    Status.LONG_ID: (f"an id is over {LONGEST_ID:,} bytes", "Check input.user and input.item."),
    Status.NO_EVENT: ("no event type", "Check input.event."),
    Status.NO_VALUE: (
        "the value is missing or not a number",
        "To leave out rows without a value, set input.missing=NA. To count 1 a row, set "
        "input.value=none.",
    ),
    Status.NOT_A_NUMBER: (
        "the value is not a finite number",
        'Check input.value and input.decimal. List what means "no value" in input.missing.',
    ),
    Status.UNKNOWN_MARK: (
        "a decimal mark or a thousands mark",
        "Set input.decimal to '.' or ','.",
    ),
    Status.NEGATIVE: (
        "a negative count",
        "To net returns against purchases, set input.kind=events. For ratings, set "
        "input.kind=ratings.",
    ),
    Status.NO_TIME: (
        "no time that can be read",
        "Set input.time_format to a pattern such as %d/%m/%Y, or to seconds or milliseconds.",
    ),
    Status.TOTALS: ("a row of totals", "Delete the row of totals."),
}
FAULTS = {
    Status.ENCODING: "the text is not {encoding}. {encoding_remedy} The bytes are",
    Status.OTHER_HEADER: "a header has its columns in another order, or another file has none. "
    "Give all files the same header, or list them as separate inputs. The line is",
    Status.CUT_QUOTE: "Spark cut the file inside a quoted field. Set input.multiline=true, or "
    "close the quote in",
    Status.NO_WEIGHT: "input.event_weights has no weight for {unweighted}. Give each type one, as "
    "in input.event_weights.{an_unweighted}=1, or leave it out with input.where. Such a row is",
}
