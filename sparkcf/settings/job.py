"""All settings of a job, and the sections that belong to no model."""

from dataclasses import dataclass, field
from typing import ClassVar

from sparkcf.errors import SettingsError
from sparkcf.settings.evaluation import EvaluateSettings, TuneSettings
from sparkcf.settings.field import setting
from sparkcf.settings.input import InputSettings
from sparkcf.settings.models import MOST_NEIGHBOURS, ItemSettings, UserSettings
from sparkcf.settings.publishing import CheckSettings, OutputSettings
from sparkcf.settings.warehouse import WarehouseSettings

MOST_ROWS = 2**31 - 1  # positions of users and items are 32-bit


@dataclass(frozen=True)
class FilterSettings:
    top_items: int | None = setting(
        None, "Keep the items with the largest total value.", ge=1, le=MOST_ROWS
    )
    min_user_items: int | None = setting(
        None,
        "After `top_items`, keep the users with at least this many items left.",
        ge=1,
        le=MOST_ROWS,
    )
    max_user_items: int | None = setting(
        None,
        "Cap: fit on at most this many items of a user, those of highest value.",
        ge=1,
        le=MOST_ROWS,
    )
    max_item_listeners: int | None = setting(
        None,
        "Cap: fit on at most this many listeners of an item, evenly spaced by id.",
        ge=1,
        le=MOST_ROWS,
    )


@dataclass(frozen=True)
class RecommendSettings:
    n: int = setting(20, "Recommendations for each user.", ge=1, le=MOST_NEIGHBOURS)
    backfill: bool = setting(True, "Fill short lists with the most-listened unseen items.")
    allow_seen: bool = setting(False, "Also recommend items that the user has played.")
    deny: str | None = setting(None, "File or table of item ids that are never published.")
    allow: str | None = setting(None, "File or table of the only item ids that may be published.")
    blocks: str | None = setting(None, "File or table of (user, item) pairs never to recommend.")
    users: str | None = setting(None, "File or table of the user ids to recommend for.")
    group: str | None = setting(None, "A column of `--items` that puts each item in a group.")
    max_per_group: int | None = setting(None, "The most items of one group on a list.", ge=1)
    user_segments: str | None = setting(
        None, "File or table of (user, segment). A user gets only items of a shared segment."
    )
    item_segments: str | None = setting(None, "File or table of (item, segment).")

    # The settings that name a file or a table.
    locations: ClassVar[tuple[str, ...]] = (
        "deny",
        "allow",
        "blocks",
        "users",
        "user_segments",
        "item_segments",
    )

    def __post_init__(self) -> None:
        for pair in (("group", "max_per_group"), ("user_segments", "item_segments")):
            for given, other in (pair, pair[::-1]):
                if getattr(self, given) is not None and getattr(self, other) is None:
                    raise SettingsError(f"recommend.{given} needs recommend.{other} as well.")


@dataclass(frozen=True)
class EngineSettings:
    block_size: int = setting(
        2**25, "Most entries in a block. A task needs about 60 bytes for each.", ge=8, le=2**28
    )
    cores: int | None = setting(
        None,
        "Cores to cut the work for. By default, Spark's default parallelism.",
        ge=1,
        le=100_000,
    )
    max_pairs: float = setting(
        1e12, "Refuse a model that would have to multiply more pairs of entries.", gt=0
    )


@dataclass(frozen=True)
class Settings:
    input: InputSettings = field(default_factory=InputSettings)
    filter: FilterSettings = field(default_factory=FilterSettings)
    item: ItemSettings = field(default_factory=ItemSettings)
    user: UserSettings = field(default_factory=UserSettings)
    recommend: RecommendSettings = field(default_factory=RecommendSettings)
    output: OutputSettings = field(default_factory=OutputSettings)
    check: CheckSettings = field(default_factory=CheckSettings)
    warehouse: WarehouseSettings = field(default_factory=WarehouseSettings)
    evaluate: EvaluateSettings = field(default_factory=EvaluateSettings)
    tune: TuneSettings = field(default_factory=TuneSettings)
    engine: EngineSettings = field(default_factory=EngineSettings)
