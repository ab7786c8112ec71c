"""sparkcf keeps to Spark's public interfaces, and labels every job that it starts."""

import re

import sparkcf
from sparkcf import ItemKNN, UserKNN, read_interactions
from tests import reference
from tests.tables import write_csv

_PRIVATE = re.compile(
    r"\._(jvm|jsc|jdf|jc|jspark\w+|sc|gateway|ensure_initialized)\b|pyspark\.(sql\.pandas|java_gateway|daemon|worker)"
)


def test_only_two_modules_reach_into_the_jvm(project):
    reaching = {
        path.name
        for path in (project / "sparkcf").rglob("*.py")
        if _PRIVATE.search(path.read_text("utf-8"))
    }
    assert reaching == {"file_system.py", "database.py"}


def test_every_job_has_a_description_and_the_callers_is_restored(spark, tmp_path):
    context = spark.sparkContext
    path = write_csv(tmp_path / "plays.csv", reference.random_rows(0))
    context.setJobGroup("described", "the caller's own")
    try:
        sparkcf.run(spark, path, tmp_path / "out")
        plays = read_interactions(spark, path)
        for knn in (ItemKNN(), UserKNN()):
            with knn.fit(plays) as model:
                model.recommend(plays, users=[0], deny=plays.select("item_id").limit(1))
        assert context.getLocalProperty("spark.job.description") == "the caller's own"
    finally:
        for key in ("spark.job.description", "spark.jobGroup.id", "spark.job.interruptOnCancel"):
            context.setLocalProperty(key, None)
    store = context._jsc.sc().statusStore()
    jobs = map(store.job, context.statusTracker().getJobIdsForGroup("described"))
    labels = {(job.description().get(), job.name()) for job in jobs}
    assert len(labels) > 5
    assert not [label for label in labels if not label[0].startswith("sparkcf: ")]
