import numpy as np
import pytest
from builtin_harness import Harness, create_context


@pytest.fixture(scope="module", params=["", "-jocl-lanes=1"], ids=["wide", "one-lane"])
def cpu(request):
    with create_context() as context, np.errstate(all="ignore"):
        yield Harness(context, request.param)
