import os
import shutil

import pytest
from analysis.browser import Browser


@pytest.fixture(scope="session")
def _chromium(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is missing")
    started = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def browser(_chromium):
    yield _chromium
    assert _chromium.problems() == []
