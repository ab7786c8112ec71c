"""Write one offline HTML page about a run and its evaluation."""

from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sparkcf import __version__
from sparkcf.errors import SetupError
from sparkcf.publishing import layout
from sparkcf.viewing import sections
from sparkcf.viewing.destination import choose_destination, replacing
from sparkcf.viewing.output import Location, OutputFolder

_EXTRA = ("jinja2", "matplotlib")


def write_report(
    output: Location,
    run_date: date | str | None = None,
    destination: Location | None = None,
    evaluation: Location | None = None,
) -> Path:
    """Return the page's path. `evaluation` is the output folder of `sparkcf evaluate`."""
    if missing := [package for package in _EXTRA if find_spec(package) is None]:
        raise SetupError(
            f"The report needs {' and '.join(missing)}. Install the extra with "
            "`pip install 'sparkcf[report]'`, or `pip install '.[report]'` in a checkout."
        )
    folder = OutputFolder(output)
    only_evaluated = not folder.dates() and bool(folder.dates(evaluation=True))
    day = folder.choose_date(run_date, evaluation=only_evaluated)
    path = choose_destination(folder, destination, f"_reports/{day}.html")

    page: dict[str, Any] = {"day": day, "version": __version__, "run": None, "evaluation": None}
    evaluated = folder if evaluation is None else OutputFolder(evaluation)
    evaluation_dates = evaluated.dates(evaluation=True)
    if evaluation_dates or evaluation is not None:
        in_time = max((other for other in evaluation_dates if other <= day), default=None)
        chosen = evaluated.choose_date(in_time, evaluation=True)
        record = evaluated.read_json(layout.record_path(chosen, evaluation=True))
        page["evaluation"] = sections.evaluation_section(record, chosen)
    if not only_evaluated:
        with folder.open_run(day) as run:
            page["run"] = sections.run_sections(run)

    html = _render(page)
    with replacing(path) as file:
        file.write(html.encode())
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
