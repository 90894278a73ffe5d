import os
import shutil
import signal

import matplotlib
import pytest
import soundfile
from browsers import PROGRAMS, Browser
from voices import RATE, fitted, labelled

from sknmfsep import save_model
from sknmfsep._cli.main import main

matplotlib.use("agg")
# Under nohup or in the background these arrive ignored, and the program rightly leaves them so.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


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
def odd_names(folder, tmp_path, monkeypatch):
    """In the working folder, `model.npz` and `voices`, whose sources' names look like code."""
    monkeypatch.chdir(tmp_path)
    (folder / "high").rename(folder / "<b>$x_$")
    (folder / "low").rename(folder / "=1+1")
    assert main(["train", "voices", "--n-components", "4"]) == 0


@pytest.fixture(scope="module", params=list(PROGRAMS))
def browser(request, tmp_path_factory):
    found = [
        next(filter(None, map(shutil.which, names)), None) for names in PROGRAMS[request.param]
    ]
    if not all(found):
        missing = " and ".join(names[0] for names in PROGRAMS[request.param])
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {missing} on PATH")
    browser = Browser(request.param, *found, tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(browser):
    """A tab in each browser that fails the test on a script error or a request to the network."""
    with browser.new_page() as problems:
        yield browser
    assert not problems
