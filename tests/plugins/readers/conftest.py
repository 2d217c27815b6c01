import warnings

import pytest

from fidex_core.cli._reading import read


@pytest.fixture
def read_as():
    """Reads a file for a model, as a command does. A warning that no test expects is an error."""

    def read_as(path, inputs, prefer_test=False, **flags):
        return read(path, flags, inputs, prefer_test=prefer_test)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield read_as
