from contextlib import ExitStack

import pytest

from sparkcf.runtime.overrides import overridden


@pytest.fixture
def session_settings(spark):
    """Changes settings of the shared session until the test ends."""
    with ExitStack() as restore:
        yield lambda values: restore.enter_context(overridden(spark, values))
