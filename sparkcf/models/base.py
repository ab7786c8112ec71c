"""The part of the Python API that both fitted models share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from math import isfinite
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import SettingsError
from sparkcf.matrix.inputs import pivoted
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.pair_table import pair_table
from sparkcf.models.pairs import PairValues
from sparkcf.models.ratings import Baseline
from sparkcf.models.recommending import recommendation_table
from sparkcf.models.rule_files import count_listed, rules_from
from sparkcf.models.rules import ListRequest, Lists, Rules
from sparkcf.models.saving import find_saved, save_model
from sparkcf.models.store import SavedModel
from sparkcf.publishing.locations import as_location
from sparkcf.reading.arguments import Ids, item_ids_of, user_frame_of
from sparkcf.reading.kinds import require_frame
from sparkcf.reading.lookups import read_item_column, read_item_segments
from sparkcf.reading.opening import open_pairs, open_user_segments
from sparkcf.runtime.progress import described, log
from sparkcf.settings.input import InputSettings
from sparkcf.settings.job import EngineSettings, RecommendSettings
from sparkcf.settings.validation import validated


class Model(ABC):
    """A fitted model. It keeps blocks on the executors' disks until `unpersist`."""

    family: ClassVar[str]

    def __init__(
        self, spark: SparkSession, catalogue: Catalogue, kind: str, engine: EngineSettings
    ) -> None:
        self.spark, self.catalogue, self.kind, self.engine = spark, catalogue, kind, engine
        self.rules = Rules()  # what `recommend` starts from
        self.columns: dict[str, str] = {}  # the caller's own column names, as given to `fit`
        self._job: dict[str, Any] = {}  # the settings of the run that a loaded model came from
        self._releases: list[Callable[[], object]] = []
        self._histories: list[tuple[DataFrame, InteractionMatrix]] = []

    def recommend(
        self,
        plays: DataFrame,
        n: int | None = None,
        *,
        backfill: bool | None = None,
        allow_seen: bool | None = None,
        deny: Ids | None = None,
        allow: Ids | None = None,
        blocks: DataFrame | None = None,
        users: Ids | None = None,
        groups: DataFrame | None = None,
        max_per_group: int | None = None,
        user_segments: DataFrame | None = None,
        item_segments: DataFrame | None = None,
    ) -> DataFrame:
        """The best n items for each user of `plays`, or of `users` where that is given.

        `deny`, `allow` and `users` are lists of ids or DataFrames of one column. `blocks` has
        user_id and item_id, `groups` has item_id and group, and the segment tables have user_id or
        item_id, and segment. All of them apply before the lists are cut. An argument that is left
        out has its default or, in a model loaded from a run's output, that run's setting.
        """
        plain = {"n": n, "backfill": backfill, "allow_seen": allow_seen}
        plain = {key: value for key, value in plain.items() if value is not None}
        checked = validated(RecommendSettings, plain)
        given: dict[str, Any] = {key: getattr(checked, key) for key in plain}
        with described(self.spark, "reading the rules"):
            given |= self._item_rules(deny, allow, groups, max_per_group, item_segments)
            rules = replace(self.rules, **given)
            if (rules.groups is None) != (rules.max_per_group is None):
                raise SettingsError("groups and max_per_group go together. Give both.")
            count_listed(rules, self.catalogue.ids)
            sides = self._user_rules(blocks, user_segments)
        history = self.history(plays, wanted=user_frame_of(self.spark, users), **sides)
        return self.recommendation_table(history, rules)

    def score(self, plays: DataFrame, pairs: DataFrame) -> DataFrame:
        """user_id, item_id and score for each distinct pair, whether the user has the item or not.

        The score is null for an item that the model does not know, or a user without plays.
        """
        history = self.history(plays, test=pairs, wanted=pairs)
        return pair_table(self.scores(history), history, "score")

    def predict(self, plays: DataFrame, pairs: DataFrame) -> DataFrame:
        """user_id, item_id and prediction, a rating, for each distinct pair."""
        history = self.history(plays, test=pairs, wanted=pairs)
        return pair_table(self.predictions(history), history, "prediction")

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the model to a folder, as Parquet and a small JSON file.

        The folder must be new or, with `overwrite`, hold a saved model.
        """
        with described(self.spark, f"saving the {self.family} model"):
            save_model(self.spark, self.saved(), as_location(path, "path"), overwrite)

    @classmethod
    def load(
        cls, spark: SparkSession, path: str | Path, run_date: date | str | None = None
    ) -> Self:
        """From `save`'s folder, or from a run's output: its latest complete date, or `run_date`.

        A run's model keeps to that run's rules, whose files are read again, as `recommend` does.
        """
        with described(spark, f"loading the {cls.family} model"):
            saved = find_saved(spark, as_location(path, "path"), [cls.family], run_date)[cls.family]
            model = cls.restored(saved, EngineSettings())
            model.columns = saved.description.get("columns", {})
            if job := saved.description["job"]:
                groups = Rules.stored_in(saved.items, job).groups
                model._job, model.rules = job, rules_from(spark, _run_rules(job), groups)
            else:
                model.rules = Rules(backfill=saved.description.get("backfill", True))
        return model

    def unpersist(self) -> None:
        """Free the executors' disks. DataFrames from this model then recompute from the input."""
        while self._releases:
            self._releases.pop()()
        self._histories.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unpersist()

    # The rest serves the jobs and the two models, and is not part of the documented API.

    @abstractmethod
    def lists(self, history: InteractionMatrix, request: ListRequest) -> TaskResults[Lists]: ...

    @abstractmethod
    def scores(self, history: InteractionMatrix) -> TaskResults[PairValues]: ...

    @abstractmethod
    def predictions(self, history: InteractionMatrix) -> TaskResults[PairValues]: ...

    @classmethod
    @abstractmethod
    def restored(cls, saved: SavedModel[DataFrame], engine: EngineSettings) -> Self:
        """The model that `saved` was made of."""

    @property
    def uses_order(self) -> bool:
        return False

    def saved(self, names: pa.Array | None = None) -> SavedModel[DataFrame]:
        """The model in the form that is stored. `names` has one for each of its items."""
        items, description = self.catalogue.stored(names)
        description |= {"family": self.family, "kind": self.kind, "text_users": False}
        description |= {"columns": self.columns, "backfill": self.rules.backfill, "job": self._job}
        return SavedModel(description, self.rules.added_to(items), {})

    def top_lists(self, history: InteractionMatrix, rules: Rules) -> TaskResults[Lists]:
        """Each wanted user's recommendations, still inside the tasks that compute them."""
        if unserved := history.stats.counts["users_without_segment"]:
            log.warning("%s users are in no segment, and so get no items", f"{unserved:,}")
        request = ListRequest.of(rules, self.catalogue, history.item_ids, history.segment_ids)
        return self.lists(history, request)

    def recommendation_table(
        self, history: InteractionMatrix, rules: Rules, names: pa.Array | None = None
    ) -> DataFrame:
        lists, with_reasons = self.top_lists(history, rules), self.family == "item"
        return recommendation_table(lists, history, self.catalogue.ids, names, with_reasons)

    def baseline(self, history: InteractionMatrix) -> Baseline:
        """Format version 1 did not store the rating scale, so there the history's stands in."""
        baseline, stats = self.catalogue.baseline, history.stats
        if isfinite(baseline.scale[0]) or not stats.nnz:
            return baseline
        means = baseline.item_means()
        lowest, highest = (
            min(stats.lowest_value, means.min()),
            max(stats.highest_value, means.max()),
        )
        return replace(baseline, scale=(lowest, highest))

    def history(self, plays: DataFrame, **sides: Any) -> InteractionMatrix:
        """The plays, pivoted with their side tables. `fit` and `recommend` share one pivot."""
        given = {layer: side for layer, side in sides.items() if side is not None}
        for frame, known in self._histories:
            if frame is plays and not given:
                return known
        require_frame(plays, "plays")
        columns = {
            role: name for role, name in self.columns.items() if name in (*plays.columns, "none")
        }
        with described(self.spark, "reading the histories"):
            history = pivoted(
                plays,
                self.kind,
                self.engine,
                given,
                keep_time=self.uses_order,
                columns=columns,
                model_items=self.catalogue.ids,
            )
        self.on_unpersist(history.unpersist)
        if not given:
            self.remember(plays, history)
        return history

    def remember(self, plays: DataFrame, history: InteractionMatrix) -> None:
        self._histories.append((plays, history))

    def on_unpersist(self, release: Callable[[], object]) -> None:
        self._releases.append(release)

    def _item_rules(
        self,
        deny: Ids | None,
        allow: Ids | None,
        groups: DataFrame | None,
        max_per_group: int | None,
        item_segments: DataFrame | None,
    ) -> dict[str, Any]:
        rules: dict[str, Any] = {
            "deny": item_ids_of(deny, "deny"),
            "allow": item_ids_of(allow, "allow"),
        }
        if max_per_group is not None:
            limit = validated(RecommendSettings, {"group": "group", "max_per_group": max_per_group})
            rules["max_per_group"] = limit.max_per_group
        if groups is not None:
            table = self._with_usual_names(groups, "groups")
            rules["groups"] = read_item_column(self.spark, table, InputSettings(), "group")
        if item_segments is not None:
            table = self._with_usual_names(item_segments, "item_segments")
            rules["item_segments"] = read_item_segments(self.spark, table)
        return {key: rule for key, rule in rules.items() if rule is not None}

    def _user_rules(self, blocks: DataFrame | None, segments: DataFrame | None) -> dict[str, Any]:
        sides: dict[str, Any] = {"blocked": blocks, "segments": segments}
        run = _run_rules(self._job)
        if blocks is None and run.blocks:
            sides["blocked"] = open_pairs(self.spark, run.blocks)
        if segments is None and run.user_segments:
            sides["segments"] = open_user_segments(self.spark, run.user_segments)
        return sides

    def _with_usual_names(self, frame: DataFrame, argument: str) -> DataFrame:
        require_frame(frame, argument)
        return frame.withColumnRenamed(self.columns.get("item", "item_id"), "item_id")


def _run_rules(job: Mapping[str, Any]) -> RecommendSettings:
    prefix = "recommend."
    own = {key.removeprefix(prefix): value for key, value in job.items() if key.startswith(prefix)}
    return validated(RecommendSettings, own)
