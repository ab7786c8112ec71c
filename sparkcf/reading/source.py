"""One or more inputs that are read as one, and the verdict on them after the pass."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, reduce
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.listing import readable_path
from sparkcf.reading.request import explained
from sparkcf.reading.revising import revised
from sparkcf.reading.rows import Rows
from sparkcf.reading.status import BAD, FAULTS, FILTERED, Status
from sparkcf.reading.tally import QUARTER_HOUR, Tally
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings

ID_ROLES = ("user", "item")
_ARROW_TYPES = {"tinyint": pa.int8(), "smallint": pa.int16(), "int": pa.int32()}


@dataclass(frozen=True)
class Source:
    """Opened inputs. `checked` takes them through the pass."""

    parts: tuple[Rows, ...]
    name: str
    settings: InputSettings
    may_be_empty: bool = False
    # Known only of a table in storage: a caller's DataFrame may have UDFs over large rows.
    small_rows: bool = False
    published_id_types: Mapping[str, str] = field(default_factory=dict)
    tallies: tuple[Tally, ...] = ()  # one for each part, once it is checked

    @property
    def has_time(self) -> bool:
        return all(part.keeps_time for part in self.parts)

    @property
    def layout(self) -> str:
        return "long" if all(part.layout == "long" for part in self.parts) else "wide"

    @cached_property
    def tally(self) -> Tally:
        return sum(self.tallies, Tally())

    @cached_property
    def scanned_types(self) -> dict[str, str]:
        """The SQL type in which the pass sees the ids of every part."""
        found = {role: {p.id_type(role).simpleString() for p in self.parts} for role in ID_ROLES}
        common = {True: "bigint", False: "string"}
        return {
            role: min(kinds)
            if len(kinds) == 1 and min(kinds) in _ARROW_TYPES
            else common[all(kind.endswith("int") for kind in kinds)]
            for role, kinds in found.items()
        }

    def checked(self, run_pass: Callable[[int, Rows], Tally]) -> "Source":
        """Take each part through `run_pass`, and raise InputError if the rows cannot be used.

        `run_pass` is given a part's number. It is called again for a part if what it found
        shows that the part must be read in another way, such as with decimal commas.
        """
        parts, tallies = [], []
        for number, part in enumerate(self.parts):
            with explained(part.request.name, only_of_the_data=True):
                while better := revised(part, tally := run_pass(number, part)):
                    part = better
                _refuse_faults(part, tally)
            parts.append(part)
            tallies.append(tally)
        source = replace(self, parts=tuple(parts), tallies=tuple(tallies))
        source._judge()
        return source

    def has_integer_ids(self, role: str) -> bool:
        """Whether ids that the pass saw as text are to be read as the integers that they spell."""
        is_open = all(
            role in part.untyped or isinstance(part.id_type(role), T.IntegralType)
            for part in self.parts
        )
        is_text = self.scanned_types[role] == "string"
        is_asked = is_open or self._wanted_type(role) == "long"
        return is_text and is_asked and (role, "text") not in self.tally.ids

    def id_type(self, role: str) -> pa.DataType:
        """The type of the user or item ids: as set, or as published before, or as they all look."""
        wanted, scanned = self._wanted_type(role), self.scanned_types[role]
        if wanted == "long" and (text := self.tally.ids.get((role, "text"))) is not None:
            raise InputError(
                f"{self.name} has the {role} id {text!r}, but the output's {role} ids are "
                f"integers. To leave such rows out, set input.{role}_type=long and allow for them "
                f"with input.max_bad_rows. To keep them, set input.{role}_type=string and publish "
                "to a new output."
            )
        if wanted == "string" or (scanned == "string" and not self.has_integer_ids(role)):
            return pa.string()
        is_set = getattr(self.settings, f"{role}_type")
        return pa.int64() if is_set else _ARROW_TYPES.get(scanned, pa.int64())

    @property
    def has_guessed_ids(self) -> bool:
        """Whether position alone said which column holds the users and which the items."""
        by_position = (not p.table.has_header or p.layout != "long" for p in self.parts)
        return any(by_position) and self.settings.user is None

    def described_ids(self, users: int, items: int) -> str:
        """Counts and examples, by which a reader of the log sees if users and items are swapped."""
        return " and ".join(
            f"{count:,} {role}s such as {self.tally.ids.get((role, 'any'))!r}"
            for role, count in zip(ID_ROLES, (users, items), strict=True)
        )

    def rows_by_day(self) -> dict[str, int]:
        zone, days = ZoneInfo(self.settings.time_zone), Counter[str]()
        for quarter, rows in sorted(self.tally.quarter_hours.items()):
            seconds = min(max(quarter * QUARTER_HOUR, -6e10), 2.5e11)  # the years that Python has
            days[datetime.fromtimestamp(seconds, zone).date().isoformat()] += rows
        return dict(days)

    def rejected_rows(self) -> DataFrame:
        """Every bad row as file, reason and row. This reads the input again."""
        return reduce(lambda a, b: a.union(b), (part.rejected() for part in self._with_bad_rows()))

    def _wanted_type(self, role: str) -> str | None:
        return getattr(self.settings, f"{role}_type") or self.published_id_types.get(role)

    def _with_bad_rows(self) -> list[Rows]:
        return [part for part, own in zip(self.parts, self.tallies, strict=True) if own.rejected]

    def _judge(self) -> None:
        tally, name = self.tally, self.name
        if tally.rejected:
            self._judge_bad_rows()
        left_out = [
            f"{tally.statuses[s]:,} {why}" for s, why in FILTERED.items() if tally.statuses[s]
        ]
        if not (tally.used or tally.statuses[Status.ZERO] or self.may_be_empty):
            if tally.filtered or self.settings.has_window or self.settings.where:
                raise InputError(
                    f"{name}: no row is in the chosen period and filters"
                    f"{' (' + '; '.join(left_out) + ')' if left_out else ''}. Check the run date, "
                    "input.since, input.until, input.window_days and input.where."
                )
            raise InputError(f"{name} has no {'good ' if tally.read else ''}rows.")
        for status, why in FILTERED.items():
            if count := tally.statuses[status]:
                say = log.warning if status in (Status.ZERO, Status.AFTER_RUN_DATE) else log.info
                say(
                    "%s: left out %s of %s rows that %s", name, f"{count:,}", f"{tally.read:,}", why
                )
        if tally.events and (len(tally.events) > 1 or not self.settings.where):
            log.warning(
                "%s: events of every type count alike: %s. Weigh them with input.event_weights, "
                "choose some with input.where, or set input.event=none",
                *(name, ", ".join(map(repr, sorted(tally.events)))),
            )

    def _judge_bad_rows(self) -> None:
        tally, settings = self.tally, self.settings
        count = f"{self.name}: {tally.rejected:,} of {tally.read:,} rows cannot be used"
        statuses = sorted((s for s in BAD if tally.statuses[s]), key=lambda s: -tally.statuses[s])
        allowed = max(settings.max_bad_rows, int(settings.max_bad_fraction * tally.read))
        if tally.rejected <= allowed:
            reasons = "; ".join(f"{BAD[s][0]}: {tally.statuses[s]:,}" for s in statuses)
            log.warning("%s and are left out (%s)", count, reasons)
            return
        part, remedy = self._with_bad_rows()[0], "Mend or remove them."
        if part.request.settable == "input":
            names = {role: sql.column(part.table.fields[n].name) for role, n in part.roles.items()}
            remedy = " ".join(
                BAD[s][1].format_map({"user": "", "item": ""} | names) for s in statuses
            )
            # An allowance would throw away most of the data, unless those rows have no id to use.
            if 2 * (tally.rejected - tally.statuses[Status.NO_USER]) <= tally.read and tally.used:
                remedy += (
                    " Or mend them, or raise input.max_bad_rows or input.max_bad_fraction to go "
                    f"on without them (now {allowed:,} rows)."
                )
        elif Status.FIELD_COUNT in statuses or Status.OPEN_QUOTE in statuses:
            remedy = f"Quote a field that holds the separator. {part.request.remedy('separator')}"
        raise InputError(f"{count}, such as\n{''.join(self._example_lines())}{remedy}")

    def _example_lines(self) -> Iterator[str]:
        for part in self._with_bad_rows():
            for examples in part.examples().values():
                yield from (f"  {file}: {reason}: {row!r}\n" for file, reason, row in examples)


def _refuse_faults(part: Rows, tally: Tally) -> None:
    request = part.request
    if fault := next((status for status in FAULTS if tally.statuses[status]), None):
        file, _, row = part.examples()[fault][0]
        problem = FAULTS[fault].format(
            encoding=request.settings.encoding,
            encoding_remedy=request.remedy("encoding"),
            unweighted=", ".join(map(repr, sorted(tally.events))),
            an_unweighted=min(tally.events, default=""),
        )
        raise InputError(f"{file}: {problem}: {row!r}")
    if keys := tally.files_without_header:
        lines = part.verdicts.where(F.xxhash64("file") == min(keys))
        file, row = lines.select("file", "row").take(1)[0]
        raise InputError(
            f"{readable_path(file)}: its header differs from that of another file. "
            f"{part.table.listing()} This one begins {row[:100]!r}. Give all files the same "
            "columns in the same order, or list them as separate inputs."
        )
    for role in part.untyped:
        if rounded := tally.ids.get((role, "rounded")):
            raise InputError(
                f"{request.name} has the {role} id {rounded!r}, a long id that a spreadsheet has "
                "rounded. Export it again with that column as text."
            )
