"""The rules of one job."""

import pyarrow as pa

from sparkcf.models.recommending import Rules
from sparkcf.pipeline.job import Job
from sparkcf.reading.ids import positions
from sparkcf.reading.lookups import read_item_ids
from sparkcf.runtime.progress import log


def read_rules(job: Job, item_ids: pa.Array) -> Rules:
    chosen, lists = job.settings.recommend, {}
    for key, location in (("deny", chosen.deny), ("allow", chosen.allow)):
        if location:
            lists[key] = ids = read_item_ids(job.spark, location)
            known = int((positions(ids, item_ids) >= 0).sum())
            log.info("recommend.%s lists %d items; the data has %d of them", key, len(ids), known)
            job.record[key] = {"location": location, "items": len(ids), "known": known}
    return Rules(chosen.n, chosen.backfill, chosen.allow_seen, **lists)
