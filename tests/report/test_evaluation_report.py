"""The page and the text that show a model's scores."""

import csv
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from voices import RATE, fitted, labelled, sources

from sknmfsep._cli.main import main
from sknmfsep._report.evaluation import check_report_extras, write_report
from sknmfsep._scoring.evaluation import leakage_alone, summarize_scores, tabulate
from sknmfsep._scoring.scorers import run_trials


def scored(X, y, tmr_db=0, target=None):
    trials = run_trials(fitted("stft-supervised"), X, y, tmr_db, target)
    return trials, tabulate(trials, ["sdr", "sir", "sar", "stoi"], RATE)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    trials, scores = scored(*labelled(count=2), tmr_db=[-5, 5], target="low")
    scores["sdr"] = np.repeat([3.0, 1.0, 2.0, 4.0], 2)
    names = {"model": "<i>model.npz", "files": ["held out"], "clip_names": list("abcd")}
    write_report(
        path, trials, scores, RATE, target="low", leakage={"high": -21.0, "low": -9.0}, **names
    )
    return path


def test_evaluate_keeps_labels_as_text(odd_names, page):
    line = "evaluate model.npz voices --tmr-db -5 5 --csv s.csv --report r.html"
    assert main(line.split()) == 0
    with open("s.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12 and {row["source"] for row in rows} == {"<b>$x_$", "'=1+1"}
    page.open("r.html")
    assert "<b>$x_$, estimate" in page.find("body").text and not page.texts("b")
    page.wait("[...document.querySelectorAll('audio')].every(a => a.duration > 0.7)")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth)") == [1000] * 4


def test_the_report_names_what_it_shows(report, page):
    page.open(report)
    assert page.texts("body > dl:first-of-type dd") == ["<i>model.npz", "held out", "4"]
    header = page.texts("body > div th")
    assert header[:4] == ["Source", "Level of low (dB)", "SDR (dB)", "SDR improvement (dB)"]
    assert header[-2:] == ["STOI improvement", "Leakage when alone (dB)"]
    assert page.texts("body > div td:last-child") == ["-21.00", "-9.00"] * 2
    titles = page.texts("h3")
    assert (titles[0], titles[-1]) == ("Worst: 4 of 4 by SDR", "Best: 1 of 4 by SDR")
    assert page.texts("section td:nth-child(3)")[::2] == ["1.00", "2.00", "3.00", "4.00"]
    assert page.texts("section:first-of-type dd") == ["1", "c", "d"]


def test_one_player_at_a_time_on_a_phone(report, page):
    page.open(report, width=390)
    assert not page.overflows() and page.find("figure + figure audio").rect["width"] > 300
    page.click("h1")
    for index in (0, 7):
        player = f"document.querySelectorAll('audio')[{index}]"
        page.evaluate(f"{player}.loop = true, {player}.play()")
        assert page.playing() == [index]


@pytest.mark.parametrize(
    ("silent", "titles"),
    [
        ([1], ["Worst: 2 of 2 by SDR", "Best: 1 of 2 by SDR"]),
        ([0, 1], ["The only mixture scored by SDR"]),
        ([0, 1, 2], ["A mixture with no SDR score"]),
    ],
)
def test_a_clip_with_no_score_is_not_ranked(silent, titles, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    check_report_extras()
    truth = np.stack([sources(seed=seed) for seed in range(3)])
    mixtures = truth.sum(axis=1)
    truth[silent] = 0
    write_report(tmp_path / "r.html", *scored(mixtures, truth), RATE)
    text = (tmp_path / "r.html").read_text()
    assert re.findall("<h3>(.*?)</h3>", text) == titles
    shown = set(map(int, re.findall(r"Clip</dt><dd>(\d)", text)))
    assert shown == (set(range(3)) - set(silent) or {0})


def test_leakage_is_the_share_of_a_lone_source_in_all_other_outputs():
    trials, scores = scored(*labelled(count=2), tmr_db=[-5, 5], target="low")
    gains = np.array([[0.1], [0.3], [0.4]])
    model = SimpleNamespace(predict=lambda clips: [gains * clip for clip in clips])
    leakage = leakage_alone(model, trials)
    assert leakage == pytest.approx({"high": 10 * np.log10(0.25), "low": 10 * np.log10(0.17)})
    header, *rows, level, _ = summarize_scores(scores, leakage, "low").splitlines()
    assert header.split()[-1] == "leakage_alone" and "the level of low against" in level
    assert [row.split()[-1] for row in rows] == ["-6.02", "-7.70"] * 2
    assert np.isnan(scores["leakage"]).all() and "leakage_alone" not in scores


def test_a_source_that_is_never_heard_has_no_leakage():
    truth = sources()[None] * np.float32([[1], [0]])
    leakage = leakage_alone(fitted("stft-supervised"), scored(truth.sum(axis=1), truth)[0])
    assert leakage["high"] < -15 and np.isnan(leakage["low"])
