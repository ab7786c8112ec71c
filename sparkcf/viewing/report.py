"""Write one offline HTML page about a run and its evaluation."""

import shlex
from contextlib import nullcontext
from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sparkcf import __version__
from sparkcf.errors import SetupError
from sparkcf.publishing.records import choose_date, read_record
from sparkcf.viewing.destination import choose_destination, write_signed
from sparkcf.viewing.evaluation_section import evaluation_section
from sparkcf.viewing.output import Location, OutputFolder
from sparkcf.viewing.run_settings import shown_location
from sparkcf.viewing.sections import run_sections

_EXTRA = ("jinja2", "matplotlib")
_SIGNATURE = b"<title>sparkcf report, "  # by which a page is known to be ours, and may be replaced


def write_report(
    output: Location,
    run_date: date | str | None = None,
    destination: Location | None = None,
    evaluation: Location | None = None,
) -> Path:
    """Write the page and return its path. `evaluation` is the --output of `sparkcf evaluate`."""
    if missing := [package for package in _EXTRA if find_spec(package) is None]:
        raise SetupError(
            f"The report needs {' and '.join(missing)}. Run `pip install {' '.join(missing)}`."
        )
    folder = OutputFolder(output)
    only_evaluated = not folder.dates() and bool(folder.dates(evaluation=True))
    day = choose_date(folder, run_date, evaluation=only_evaluated)
    path = choose_destination(folder, destination, f"_reports/{day}.html")

    page: dict[str, Any] = {"day": day, "version": __version__, "run": None, "evaluation": None}
    page["output"] = shlex.quote(folder.location)
    evaluated = folder if evaluation is None else OutputFolder(evaluation)
    evaluation_dates = evaluated.dates(evaluation=True)
    with nullcontext() if only_evaluated else folder.open_run(day) as run:
        if evaluation_dates or evaluation is not None:
            in_time = max((other for other in evaluation_dates if other <= day), default=None)
            chosen = choose_date(evaluated, in_time, evaluation=True)
            record = read_record(evaluated, chosen, evaluation=True)
            page["evaluation"] = evaluation_section(record, chosen, run)
        if run:
            page["run"] = run_sections(run)
    write_signed(path, _render(page).encode(), _SIGNATURE)
    return path


def _render(page: dict[str, Any]) -> str:
    import jinja2

    from sparkcf.viewing import charts

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparkcf.viewing"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["charts"] = charts
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["location"] = shown_location
    environment.filters["number"] = "{:,.0f}".format
    environment.filters["share_of"] = _share
    environment.filters["moment"] = lambda iso: (
        f"{datetime.fromisoformat(iso):%Y-%m-%d %H:%M:%S %Z}"
    )
    return environment.get_template("report.html").render(page)


def _share(part: float, whole: float) -> str:
    if not whole:
        return "n/a"
    share = part / whole
    return f"{100 * share:.2g}%" if 1e-6 <= share < 0.01 else f"{share:.1%}"
