import os
import shutil

import matplotlib
import pytest
import soundfile
from voices import RATE, fitted, labelled

from sknmfsep import save_model

matplotlib.use("agg")


@pytest.fixture
def folder(tmp_path):
    """A training folder with two sources."""
    for index, (clip, label) in enumerate(zip(*labelled(count=3))):
        (tmp_path / "voices" / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "voices" / label / f"{index}.wav", clip, RATE)
    return tmp_path / "voices"


@pytest.fixture
def model_file(tmp_path):
    save_model(fitted("stft-supervised"), tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.fixture
def page():
    """A Chromium tab that fails the test on a script error or a request to the network."""
    browser_path = shutil.which("chromium")
    if browser_path is None and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        tab = browser.new_page()
        tab.on("pageerror", problems.append)
        tab.on(
            "request", lambda request: request.url.startswith("http") and problems.append(request)
        )
        yield tab
        browser.close()
    assert not problems
