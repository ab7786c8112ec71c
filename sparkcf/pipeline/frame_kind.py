"""Carries the kind of a DataFrame's values into the settings of a job that reads it."""

from collections.abc import Mapping
from typing import Any

from sparkcf.errors import InputError
from sparkcf.reading.kinds import is_frame, kind_of
from sparkcf.reading.request import Locations, each_location


def with_kind_of(input: Locations, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `given` settings, with `input.kind` as the input's DataFrames say, unless it is set."""
    if "input.kind" in given:
        return dict(given)
    kinds = {kind_of(own, None) for own in each_location(input) if is_frame(own)}
    if len(kinds) > 1:
        raise InputError(
            f"The input's DataFrames hold {' and '.join(sorted(kinds))}. Give frames of one kind, "
            "or set input.kind to read them all as that."
        )
    return dict(given) if kinds <= {"counts"} else {**given, "input.kind": kinds.pop()}
