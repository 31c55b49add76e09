import os
import shutil

import pytest
from analysis.browser import Browser
from support import cli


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
    problems, _chromium.linked = _chromium.problems(), None
    assert problems == []


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    cli("demo", "-o", folder)
    return folder
