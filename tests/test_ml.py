import gc
import math
import re

import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import StringIndexer
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

import sparkcf
from sparkcf.ml import ItemKNN, ItemKNNModel, UserKNN, UserKNNModel
from tests import reference
from tests.tables import frame

ROWS = reference.random_rows(8, values=(1, 2, 3, 4, 5))
TEXT_ROWS = [(f"{user:03}", f"é{item}", value) for user, item, value in ROWS]
NAMES = {"userCol": "who", "itemCol": "what", "ratingCol": "plays", "implicitPrefs": True}


@pytest.fixture(scope="module")
def plays(spark):
    return frame(spark, TEXT_ROWS, ["who", "what", "plays"])


@pytest.fixture(scope="module")
def model(plays):
    fitted = ItemKNN(**NAMES).fit(plays)
    yield fitted
    fitted.unpersist()


@pytest.fixture(scope="module")
def scores():
    """The reference's score for each user and item."""
    merged = reference.merged(TEXT_ROWS, "counts")
    return reference.item_scores(merged, merged)


def lists_of(nested):
    return {user: [tuple(entry) for entry in own] for user, own in nested.collect()}


def test_lists_are_the_plain_models_in_the_shape_of_als(model, scores):
    merged = reference.merged(TEXT_ROWS, "counts")
    expected = {}
    rows = reference.recommendation_rows(scores, merged, merged, n=4)
    for user, item, score, *_ in sorted(rows, key=lambda row: row[3]):
        expected.setdefault(user, []).append((item, pytest.approx(score or 0)))
    nested = model.recommendForAllUsers(4)
    shape = "struct<who:string,recommendations:array<struct<what:string,rating:float>>>"
    assert nested.schema.simpleString() == shape
    assert lists_of(nested) == expected


def test_a_subset_has_each_known_user_once(spark, model):
    user = TEXT_ROWS[0][0]
    asked = frame(spark, [(user,), (user,), ("stranger",), (str(int(user)),)], ["who"])
    ((found, entries),) = model.recommendForUserSubset(asked, 2).collect()
    assert (found, len(entries)) == (user, 2)


def test_transform_keeps_every_row_and_column(spark, model, scores):
    user, seen, _ = TEXT_ROWS[0]
    played = {item for who, item, _ in TEXT_ROWS if who == user}
    item = max(set(scores[user]) - played, key=scores[user].get)
    pairs = [(user, item), (user, item), (user, seen), ("new", item), (user, "new"), (None, item)]
    asked = frame(spark, [(n, *pair) for n, pair in enumerate(pairs)], ["user_id", "who", "what"])
    scored = model.transform(asked)
    assert scored.dtypes == [*asked.dtypes, ("prediction", "float")]
    found = [row.prediction for row in sorted(scored.collect())]
    assert found[:2] == pytest.approx([scores[user][item]] * 2)
    assert list(map(math.isnan, found)) == [False] * 3 + [True] * 3

    dropped = model.transform(asked, {model.coldStartStrategy: "drop", model.predictionCol: "p"})
    assert sorted((row.user_id, row.p) for row in dropped.collect()) == list(enumerate(found[:3]))


def test_parameters_behave_as_in_spark():
    estimator = UserKNN(userCol="who", neighbours=5).setItemCol("what")
    other = estimator.copy({estimator.neighbours: 7})
    assert (other.getUserCol(), other.getItemCol(), other.getNeighbours()) == ("who", "what", 7)
    assert (estimator.getNeighbours(), estimator.getRatingCol()) == (5, "rating")
    assert "coldStartStrategy: " in estimator.explainParams()


@pytest.mark.parametrize("name", ["rank", "maxIter", "regParam", "alpha"])
def test_what_only_als_has_is_refused_by_name(name):
    with pytest.raises(sparkcf.SettingsError, match=f"no {name}: ALS .* neighbours"):
        ItemKNN(**{name: 10})
    with pytest.raises(AttributeError, match=f"no {name}: ALS"):
        getattr(ItemKNN(), name)


def test_mistakes_are_named(spark, plays, model, tmp_path):
    with pytest.raises(sparkcf.InputError, match="no column user, only who, what, plays"):
        ItemKNN().fit(plays)
    with pytest.raises(sparkcf.SettingsError, match="nan or drop"):
        ItemKNN(**NAMES, coldStartStrategy="skip").fit(plays)
    with pytest.raises(sparkcf.InputError, match="already has a column plays"):
        model.transform(plays, {model.predictionCol: "plays"})
    counts = frame(spark, [*ROWS, (1000, 100, 900.0)], ["user", "item", "rating"])
    with pytest.raises(sparkcf.SettingsError, match="implicitPrefs=True"):
        ItemKNN().fit(counts)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(sparkcf.OutputError, match="other than a saved model"):
        model.write().overwrite().save(str(tmp_path))
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.system
def test_an_als_program_needs_only_a_new_import_and_constructor(spark, project, tmp_path):
    page = (project / "docs/spark-ml.md").read_text("utf-8")
    diff = re.search(r"```diff\n(.*?)```", page, re.DOTALL)[1].replace("saved/", f"{tmp_path}/")
    changed = [line for line in diff.splitlines() if line.startswith("+")]
    assert [line.split()[1] for line in changed] == ["from", "als"]
    ratings = frame(spark, ROWS, ["userId", "movieId", "rating"])
    ratings = ratings.selectExpr("int(userId)", "int(movieId)", "rating")
    shapes = []
    for left_out in "+-":  # ALS first, so that sparkcf overwrites its saved model
        lines = [line[2:] for line in diff.splitlines() if not line.startswith(left_out)]
        exec("\n".join(lines), names := {"ratings": ratings})
        assert 0 < names["rmse"] < 4
        assert {len(row.recommendations) for row in names["some"].collect()} == {5}
        results = [names[name] for name in ("predictions", "everyone", "some")]
        shapes.append([(result.dtypes, result.count()) for result in results])
    assert isinstance(names["loaded"], ItemKNNModel)
    assert shapes[0] == shapes[1]


@pytest.mark.system
def test_a_saved_pipeline_scores_without_its_training_data(spark, plays, tmp_path):
    source, saved = str(tmp_path / "plays"), str(tmp_path / "pipeline")
    plays.write.parquet(source)
    indexer = StringIndexer(inputCol="what", outputCol="number")  # gives doubles
    knn = UserKNN(**NAMES | {"itemCol": "number"}, preset="accurate", settings={"exponent": 2})
    Pipeline(stages=[indexer, knn]).save(f"{saved}-unfitted")
    fitted = Pipeline.load(f"{saved}-unfitted").fit(spark.read.parquet(source))
    assert fitted.stages[1].fitted.model.settings.exponent == 2
    expected = sorted(fitted.transform(plays).collect())
    assert len({row.prediction for row in expected}) > 10
    fitted.write().overwrite().save(saved)
    fitted.stages[1].unpersist()
    (tmp_path / "plays").rename(tmp_path / "gone")

    loaded = PipelineModel.load(saved)
    assert isinstance(loaded.stages[1], UserKNNModel)
    assert sorted(loaded.transform(plays).collect()) == expected


@pytest.mark.system
def test_a_loaded_model_can_overwrite_its_own_folder(model, tmp_path):
    model.save(path := str(tmp_path / "model"))
    with pytest.raises(sparkcf.OutputError, match="overwrite"):
        model.save(path)
    ItemKNNModel.load(path).setBackfill(False).write().overwrite().save(path)
    expected = model.copy().setBackfill(False).recommendForAllUsers(3)
    assert lists_of(ItemKNNModel.load(path).recommendForAllUsers(3)) == lists_of(expected)
    assert [own.name for own in tmp_path.iterdir()] == ["model"]


@pytest.mark.system
def test_cross_validation_in_parallel(spark, tmp_path):
    ratings = frame(spark, ROWS, ["user", "item", "rating"])
    knn = ItemKNN(coldStartStrategy="drop")
    evaluator = RegressionEvaluator(labelCol="rating")
    grid = ParamGridBuilder().addGrid(knn.neighbours, [1, 20]).build()
    validator = CrossValidator(
        estimator=knn,
        estimatorParamMaps=grid,
        evaluator=evaluator,
        numFolds=2,
        parallelism=2,
        collectSubModels=True,
    )
    found = validator.fit(ratings)
    assert len(set(found.avgMetrics)) == 2
    best = grid[found.avgMetrics.index(min(found.avgMetrics))][knn.neighbours]
    assert found.bestModel.fitted.model.settings.neighbours == best

    fitted = [own.fitted.history for own in found.subModels[0]]
    found.subModels = None
    found.save(str(tmp_path / "best"))
    loaded = CrossValidatorModel.load(str(tmp_path / "best"))
    errors = [evaluator.evaluate(own.transform(ratings)) for own in (found, loaded)]
    assert errors[0] == pytest.approx(errors[1])
    gc.collect()
    knn.fit(ratings).unpersist()
    assert not any(history.is_cached for history in fitted)


def test_a_saved_model_serves_the_same_lists_without_spark(model, tmp_path):
    model.save(str(tmp_path / "saved"))
    recommender = sparkcf.Recommender.load(tmp_path / "saved")
    histories = reference.merged(TEXT_ROWS, "counts")
    for user, expected in lists_of(model.recommendForAllUsers(4)).items():
        served = recommender.recommend(histories[user], n=4)
        assert [(row.item_id, pytest.approx(row.score or 0)) for row in served] == expected
