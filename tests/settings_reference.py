"""Writes docs/settings.md from the code: python -m tests.settings_reference"""

import json
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args, get_origin

from sparkcf.settings.job import Settings
from sparkcf.settings.presets import PRESETS
from sparkcf.settings.validation import declared

PAGE = Path(__file__).parent.parent / "docs/settings.md"
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
INTRODUCTION = """\
# Settings

Later wins: the defaults, `--preset NAME`, `--config FILE.toml`, then each `--set key=value`.
Settings are checked before Spark starts. An unknown key is an error, with a suggestion.

```toml
# recipe.toml
[item]
neighbours = 100
scoring = "sum"

[recommend]
n = 10
```

`--set key=` with nothing after it unsets a setting whose default is "unset". A list is written
`--set evaluate.cutoffs=5,10`. Paths are relative to the working directory. Master, memory and
Spark's other settings belong to `spark-submit` or `spark-defaults.conf`.

## Presets

| preset | sets |
| --- | --- |
"""


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def row(key, entry):
    allowed = [f"`{choice}`" for choice in choices(entry.type)]
    allowed += [
        f"{sign} {entry.metadata[n]:,.12g}" for n, sign in BOUNDS.items() if n in entry.metadata
    ]
    default = "unset" if entry.default is None else f"`{json.dumps(entry.default)}`"
    description = entry.metadata["description"].replace("|", "\\|")
    return f"| `{key}` | {default} | {', '.join(allowed)} | {description} |\n"


def page():
    text = INTRODUCTION
    for name, preset in PRESETS.items():
        pairs = ", ".join(f"`{key} = {json.dumps(value)}`" for key, value in preset.items())
        text += f"| `{name}` | {pairs} |\n"
    for section, entries in groupby(declared(Settings), lambda pair: pair[0].split(".")[0]):
        text += (
            f"\n## {section}\n\n| key | default | allowed | meaning |\n| --- | --- | --- | --- |\n"
        )
        text += "".join(row(*pair) for pair in entries)
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
