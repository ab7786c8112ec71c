"""Saving and finding models. Their tables are opaque to the store, so these are tiny stand-ins."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from sparkcf.errors import InputError, OutputError
from sparkcf.models.saving import find_saved, save_model, stage_model
from sparkcf.models.store import SavedModel, open_model
from sparkcf.publishing import layout
from sparkcf.publishing.publication import Publication
from tests.publishing.helpers import DAY_1, snapshot

RELEASE = Path(__file__).parents[1] / "releases/0.1.0"


def model(spark, rows, family="item", tables=("weights",)):
    frames = dict.fromkeys(tables, spark.range(0, rows, 1, 1))
    return SavedModel({"family": family, "rows": rows}, pa.table({"item_id": [7]}), frames)


@pytest.mark.parametrize("folder", ["defaults", "accurate", "saved-item-model"])
def test_format_1_opens_without_spark(folder):
    saved = open_model(RELEASE / folder, "item")
    assert (saved.description["format_version"], len(saved.items)) == (1, 30)
    assert len(saved.tables["neighbours"]) == 300 <= len(saved.tables["weights"])


def test_the_store_never_imports_pyspark():
    program = "import sys, sparkcf.models.store; sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_runs_models_are_those_that_its_record_names(spark, tmp_path):
    output = tmp_path / "out[1]"
    with Publication(spark, str(output), DAY_1) as publication:
        publication.stage_table(layout.ITEM_NEIGHBOURS, spark.range(0, 5, 1, 1))
        stage_model(publication, model(spark, 2, tables=("weights", "neighbours")), DAY_1)
        publication.commit({})
    stray = output / layout.partition(layout.MODEL_OF["user"], DAY_1)
    shutil.copytree(RELEASE / "saved-user-model", stray)
    shutil.copytree(RELEASE / "defaults", tmp_path / "out1")

    (found,) = find_saved(spark, str(output), None, None).values()
    assert {name: table.count() for name, table in found.tables.items()} == {
        "weights": 2,
        "neighbours": 5,
    }
    opened = open_model(output.as_uri(), "item", DAY_1)
    assert (opened.items, len(opened.tables["neighbours"])) == (found.items, 5)
    with pytest.raises(InputError, match="no user model"):
        open_model(output, "user")

    shutil.rmtree(output / layout.ITEM_NEIGHBOURS)
    with pytest.raises(InputError, match="Cannot read"):
        opened.tables["neighbours"]


def test_a_path_that_hadoop_cannot_read_gets_a_remedy(spark, tmp_path):
    folder = shutil.copytree(RELEASE / "saved-user-model", tmp_path / "10:00[1]")
    with pytest.raises(InputError, match="Rename the folder"):
        find_saved(spark, str(folder), None, None)
    renamed = folder.rename(tmp_path / "10:00")
    assert find_saved(spark, str(renamed), None, None)["user"].tables["plays"].count() == 289


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / layout.MODEL_FILE).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade sparkcf"):
        open_model(tmp_path, "item")


def test_a_model_replaces_another_even_its_own_source(spark, tmp_path):
    folder = shutil.copytree(RELEASE / "saved-user-model", tmp_path / "model{a}")
    with pytest.raises(OutputError, match="exists"):
        save_model(spark, model(spark, 3), str(folder))
    save_model(spark, model(spark, 3), str(folder), overwrite=True)
    loaded = find_saved(spark, str(folder), ["item"], None)["item"]
    save_model(spark, loaded, str(folder), overwrite=True)
    assert len(open_model(folder, "item").tables["weights"]) == 3
    assert {path.name for path in folder.iterdir()} == {"items.parquet", "model.json", "weights"}


@pytest.mark.parametrize(
    "folder", ["defaults", "defaults/_models/user/run_date=2026-01-01", "saved-user-model", "."]
)
def test_nothing_else_is_overwritten(spark, tmp_path, folder):
    release = shutil.copytree(RELEASE, tmp_path / "release")
    (release / "saved-user-model/plays/notes.txt").touch()
    before = snapshot(release)
    with pytest.raises(OutputError, match="another folder"):
        save_model(spark, model(spark, 1), str(release / folder), overwrite=True)
    assert snapshot(release) == before
