import warnings

import pytest

from boresight.compat import MisleadingResultWarning


@pytest.fixture(autouse=True)
def _expected_warnings():
    """The scenes have duplicates on purpose, and pycocotools' decode trips NumPy's deprecation."""
    warnings.simplefilter("ignore", MisleadingResultWarning)
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")
