"""`pyspark.ml` estimators with the interface of Spark's ALS. docs/spark-ml.md is the manual.

They are a thin layer over `sparkcf.ItemKNN` and `sparkcf.UserKNN`. ALS keeps a vector for each
user. A neighbourhood model scores from the user's history instead, so these models keep that.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)
from pyspark.sql import DataFrame

from sparkcf.errors import InputError, SettingsError
from sparkcf.models import estimators
from sparkcf.models.item.model import ItemModel
from sparkcf.models.ml_stage import Columns, FittedStage, replacing
from sparkcf.models.user.model import UserModel
from sparkcf.publishing.locations import as_location

_TEXT, _FLAG = TypeConverters.toString, TypeConverters.toBoolean
# Each parameter's type, default and description. One whose default is None starts unset.
_PARAMS: dict[str, tuple[Callable[[Any], Any], Any, str]] = {
    "userCol": (_TEXT, "user", "column of user ids: whole numbers or text"),
    "itemCol": (_TEXT, "item", "column of item ids: whole numbers or text"),
    "ratingCol": (_TEXT, "rating", "column of ratings or counts; with '' each row counts 1"),
    "timeCol": (_TEXT, None, "column of times, which the preset next needs"),
    "predictionCol": (_TEXT, "prediction", "column that transform adds"),
    "implicitPrefs": (_FLAG, None, "whether the values are counts; as in ALS, unset means ratings"),
    "coldStartStrategy": (_TEXT, "nan", "for an unknown user or item in transform: nan or drop"),
    "allowSeen": (_FLAG, False, "also recommend the items that a user has in the training data"),
    "backfill": (_FLAG, True, "fill short lists with popular items, at a rating of 0"),
    "preset": (_TEXT, None, "a preset of sparkcf, such as accurate"),
    "neighbours": (TypeConverters.toInt, None, "the model's setting of this name"),
    "similarity": (_TEXT, None, "the model's setting of this name"),
    "weighting": (_TEXT, None, "the model's setting of this name"),
    "scoring": (_TEXT, None, "the model's setting of this name"),
    "shrink": (TypeConverters.toFloat, None, "the model's setting of this name"),
    "settings": (dict, None, "any other keywords of sparkcf.ItemKNN or UserKNN, as a dictionary"),
}
_MODEL_SETTINGS = ("preset", "neighbours", "similarity", "weighting", "scoring", "shrink")
_ALS_ONLY = (
    *("rank", "maxIter", "regParam", "alpha", "nonnegative", "seed", "blockSize"),
    *("numUserBlocks", "numItemBlocks", "checkpointInterval"),
    *("intermediateStorageLevel", "finalStorageLevel"),
)


def _refusal(stage: object, names: list[str]) -> str:
    return (
        f"{type(stage).__name__} has no {', '.join(names)}: ALS needs that to fit factors, and a "
        "neighbourhood model has none. Leave it out. What can be tuned here is "
        f"{', '.join(_MODEL_SETTINGS)}."
    )


class _KNNParams(Params):
    """The parameters that estimators and models share, each with a getter and a setter."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        for name, (converter, default, description) in _PARAMS.items():
            setattr(self, name, param := Param(self, name, description, converter))
            if default is not None:
                self.set(param, default)
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Sets parameters by name. None puts one back to its default."""
        if als_only := [name for name in params if name in _ALS_ONLY]:
            raise SettingsError(_refusal(self, als_only))
        for name, value in params.items():
            if name not in _PARAMS:
                raise SettingsError(
                    f"{type(self).__name__} has no parameter {name}. It has {', '.join(_PARAMS)}. "
                    f"Give any other setting of the model as settings={{{name!r}: ...}}."
                )
            self.clear(self.getParam(name))
            if (value := _PARAMS[name][1] if value is None else value) is not None:
                self.set(self.getParam(name), value)
        return self

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else _PARAMS[name][1]

    def _columns(self) -> Columns:
        return Columns(*map(self._value, ("userCol", "itemCol", "ratingCol", "timeCol")))

    def _drops_unknown(self) -> bool:
        strategy = self._value("coldStartStrategy").lower()
        if strategy not in ("nan", "drop"):
            raise SettingsError(f"coldStartStrategy cannot be {strategy!r}. Give nan or drop.")
        return strategy == "drop"

    def __getattr__(self, attribute: str) -> Any:
        """getUserCol, setUserCol and so on, and a clear error for what only ALS has."""
        verb, name = attribute[:3], attribute[3:4].lower() + attribute[4:]
        if verb == "get" and name in _PARAMS:
            return lambda: self._value(name)
        if verb == "set" and name in _PARAMS:
            return lambda value: self.setParams(**{name: value})
        own = name if verb in ("get", "set") else attribute
        if own in (*_ALS_ONLY, "userFactors", "itemFactors"):
            raise AttributeError(_refusal(self, [own]))
        if attribute in ("recommendForAllItems", "recommendForItemSubset"):
            raise AttributeError(
                f"{type(self).__name__} has no {attribute}. To find the best users for some items, "
                "transform the cross join of those items with the users, and rank the predictions."
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {attribute!r}")


class _KNNModel(_KNNParams, Model, DefaultParamsReadable, DefaultParamsWritable):
    """A fitted stage. It keeps the model and the training rows on the executors' disks."""

    plain_model: ClassVar[Any]
    fitted: FittedStage

    def _transform(self, dataset: DataFrame) -> DataFrame:
        prediction = self._value("predictionCol")
        return self.fitted.scored(dataset, self._columns(), prediction, self._drops_unknown())

    def recommendForAllUsers(self, numItems: int) -> DataFrame:
        """A row for each training user: the user, and `recommendations`, the best first."""
        return self._lists(None, numItems)

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int) -> DataFrame:
        """The same for the users in `dataset`. As in ALS, an unknown user gets no row."""
        return self._lists(dataset, numItems)

    def _lists(self, users: DataFrame | None, n: int) -> DataFrame:
        backfill, allow_seen = self._value("backfill"), self._value("allowSeen")
        return self.fitted.nested_lists(users, self._columns(), n, backfill, allow_seen)

    def unpersist(self) -> None:
        """Frees the executors' disks. Later results are computed again from the training data."""
        self.fitted.unpersist()

    def write(self) -> "_ModelWriter":
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> "_ModelReader":
        return _ModelReader(cls)


class _ModelWriter(DefaultParamsWriter):
    """Writes Spark's usual metadata, with the model and the training rows beside it."""

    instance: _KNNModel

    def save(self, path: str) -> None:
        # Spark's own overwrite deletes first, whatever the folder holds.
        with replacing(
            self.sparkSession, as_location(path, "path"), self.shouldOverwrite
        ) as folder:
            self.saveImpl(folder)

    def saveImpl(self, path: str) -> None:
        self.instance.fitted.save(path)
        super().saveImpl(path)


class _ModelReader(DefaultParamsReader):
    cls: type[_KNNModel]

    def load(self, path: str) -> _KNNModel:
        model = super().load(as_location(path, "path"))
        if not isinstance(model, self.cls):
            raise InputError(f"{path} holds a {type(model).__name__}. Load it with that class.")
        model.fitted = FittedStage.load(
            self.sparkSession, as_location(path, "path"), model.plain_model
        )
        return model


class _KNN(_KNNParams, Estimator, DefaultParamsReadable, DefaultParamsWritable):
    """Fits sparkcf's own estimator on the columns that the parameters name."""

    plain_estimator: ClassVar[Any]
    model_class: ClassVar[type[_KNNModel]]

    def _fit(self, dataset: DataFrame) -> Any:
        self._drops_unknown()  # a mistake should not wait for the fit
        given = {name: self._value(name) for name in _PARAMS if self.isDefined(name)}
        options = given.get("settings", {}) | {n: given[n] for n in _MODEL_SETTINGS if n in given}
        estimator, model = self.plain_estimator(**options), self.model_class(**given)
        implicit = given.get("implicitPrefs")
        model.fitted = FittedStage.fit(estimator, dataset, self._columns(), implicit)
        return model


class ItemKNNModel(_KNNModel):
    """What `ItemKNN.fit` returns, in place of ALSModel."""

    plain_model = ItemModel


class UserKNNModel(_KNNModel):
    """What `UserKNN.fit` returns, in place of ALSModel."""

    plain_model = UserModel


class ItemKNN(_KNN):
    """Item-based recommendations, e.g. ItemKNN(userCol="userId", itemCol="movieId")."""

    plain_estimator, model_class = estimators.ItemKNN, ItemKNNModel


class UserKNN(_KNN):
    """User-based recommendations, e.g. UserKNN(userCol="userId", itemCol="movieId")."""

    plain_estimator, model_class = estimators.UserKNN, UserKNNModel
