"""PySpark's worker daemon for local mode, which imports once what every worker would import."""

import gc
import sys

if __name__ == "__main__":
    # The installed pyspark has its bytecode. The zip that Spark puts first must be compiled.
    sys.path.sort(key=lambda entry: entry.endswith("pyspark.zip"))

    import pyspark.worker  # noqa: F401
    from numba.core.registry import cpu_target
    from pyspark.daemon import manager

    import sparkcf.models.item.model
    import sparkcf.models.user.model  # noqa: F401

    cpu_target.target_context.refresh()
    gc.freeze()  # a worker collects garbage after every task, and would walk all of these
    manager()
