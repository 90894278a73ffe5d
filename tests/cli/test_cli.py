"""The command line, and the pages that it writes."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy import stats
from voices import RATE, snr, sources

from sknmfsep import load_model
from sknmfsep._cli.main import main
from sknmfsep.listening import summarize_ratings


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(line.split())


def test_help_loads_nothing_slow():
    script = "import sys, sknmfsep._cli.main as m; m.build_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_demo(tmp_path, capsys):
    (tmp_path / "sknmfsep-demo").mkdir()
    assert run("demo") == 0 and "sdr_improvement" in capsys.readouterr().out
    truth, estimate = (
        soundfile.read(f"sknmfsep-demo-2/man.{k}.wav")[0] for k in ("truth", "estimate")
    )
    assert snr(truth, estimate) > 6
    assert run("demo -o sknmfsep-demo-2") == 1


@pytest.mark.parametrize(
    "options",
    [
        "--n-components 8",
        "--n-components 8 --front-end scattering --divergence 1.5",
        "--n-components 4 --discriminative --causal --max-iter 2",
        "--n-components 4 --tune",
    ],
)
def test_train_then_separate(options, folder, capsys):
    soundfile.write("m.flac", sources().sum(axis=0), RATE)
    assert run(f"train voices -o m.npz {options}") == run("separate m.npz m.flac") == 0
    assert snr(sources()[1], soundfile.read("m.low.wav")[0]) > 7
    capsys.readouterr()
    assert run("info m.npz") == 0
    assert "low (" in capsys.readouterr().out


def test_train_from_labels(tmp_path):
    soundfile.write("talk.wav", sources(16000).ravel(), RATE)
    (tmp_path / "talk.txt").write_text("0\t1\tana\n1\t2\traj\n")
    assert run("train talk.wav --labels talk.txt --n-components 4") == 0
    assert load_model("model.npz")[-1].sources_.tolist() == ["ana", "raj"]
    assert run("train talk.wav --labels talk.txt -o talk.txt --force") == 1


def test_one_bad_file_does_not_stop_the_rest(model_file, tmp_path, capsys):
    soundfile.write("good.wav", sources()[0], RATE)
    (tmp_path / "bad.mp3").write_text("not audio")
    assert run("separate model.npz bad.mp3 missing.wav good.wav -o out") == 1
    errors = capsys.readouterr().err.splitlines()
    assert len(errors) == 2 and "bad.mp3" in errors[0] and "missing.wav" in errors[1]
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["good.high.wav", "good.low.wav"]


def test_one_input_cannot_replace_another_or_its_outputs(model_file, tmp_path, capsys):
    for name in ("a.wav", "a.flac", "a.low.wav"):
        soundfile.write(name, sources()[0], RATE)
    before = (tmp_path / "a.low.wav").read_bytes()
    assert (
        run("separate model.npz a.wav a.flac -f")
        == run("separate model.npz a.wav a.low.wav -f")
        == 1
    )
    assert (tmp_path / "a.low.wav").read_bytes() == before and not (
        tmp_path / "a.high.wav"
    ).exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nowhere", "nowhere"),
        ("train voices -o model.npz", "--force"),
        ("train voices -o new.npz --sparsity -1", "sparsity"),
        ("info voices/low/1.wav", "not a model"),
        ("evaluate model.npz voices --target nobody", "nobody"),
        ("evaluate model.npz voices --csv model.npz -f", "is an input"),
    ],
)
def test_errors_take_one_line(line, cause, folder, model_file, capsys):
    assert run(line.replace("nowhere", "nowhere -o new.npz")) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert cause in error


@pytest.fixture
def odd_names(folder):
    (folder / "high").rename(folder / "<b>$x_$")
    (folder / "low").rename(folder / "=1+1")
    assert run("train voices --n-components 4") == 0


def test_evaluate_keeps_labels_as_text(odd_names, page, tmp_path):
    assert run("evaluate model.npz voices --tmr-db -5 5 --csv s.csv --report r.html") == 0
    with open("s.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12 and {row["source"] for row in rows} == {"<b>$x_$", "'=1+1"}
    page.goto((tmp_path / "r.html").as_uri())
    assert "<b>$x_$, estimate" in page.inner_text("body") and not page.query_selector("b")
    page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration > 0.7)")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth)") == [1000] * 4


def test_a_listener_takes_the_test(odd_names, page, tmp_path, capsys):
    assert run("listen model.npz voices --tmr-db 0 --n-mixtures 1 -o test.html") == 0
    key = json.loads((tmp_path / "test.key.json").read_text())
    assert len(key) == 5 and "estimate" not in (tmp_path / "test.html").read_text()
    page.goto((tmp_path / "test.html").as_uri())
    levels = page.evaluate(
        """Promise.all(test.stimuli.map(async ({audio}) => {
            const data = await (await fetch(audio)).arrayBuffer();
            const context = new OfflineAudioContext(1, 1, 16000);
            const x = (await context.decodeAudioData(data)).getChannelData(0);
            return Math.sqrt(x.reduce((sum, value) => sum + value * value, 0) / x.length);
        }))"""
    )
    assert np.allclose(levels, 0.05, rtol=0.01)
    page.fill("#listener", '=cmd, "x"')
    for index in range(5):
        assert page.is_disabled("#next")
        rating = {"clean": 5, "estimate": 4, "mixture": 1}[
            key[page.evaluate("current().id")]["condition"]
        ]
        page.check(f"#quality input[value='{rating}']")
        page.reload()
        assert page.is_checked(f"#quality input[value='{rating}']")
        page.check("#intelligibility input[value='3']")
        if index < 4:
            page.click("#next")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("ratings.csv")
    with open("ratings.csv", encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["listener"] == '\'=cmd, "x"'
    table = summarize_ratings("test.key.json", "ratings.csv")
    assert table["mos_q"].tolist() == [5, 5, 4, 4, 1] and set(table["mos_i"]) == {3}
    assert (
        run("mos test.key.json ratings.csv --csv mos.csv") == 0
        and "mos_q" in capsys.readouterr().out
    )


RATINGS = "listener,session,stimulus,quality,intelligibility\n"
RATINGS += "é,s1,xa,5,4\né,s1,xb,3,4\n,s2,xa,2,1\n,s3,xb,3,1\n"


@pytest.fixture
def key(tmp_path):
    entry = {"condition": "estimate", "source": "ana", "tmr_db": 0.0}
    (tmp_path / "key.json").write_text(json.dumps({"xa": entry, "xb": entry}))
    return "key.json"


@pytest.mark.parametrize(
    "content",
    [
        RATINGS.encode(),
        ("sep=;\r\n" + RATINGS.replace(",", ";").replace(";4\n", ";4,0;\r\n;;\r\n")).encode(
            "cp1252"
        ),
        ("Results\n\n" + RATINGS.upper().replace(",", " \t ")).encode("utf-8-sig"),
        (RATINGS * 2).encode(),
    ],
)
def test_ratings_as_spreadsheets_save_them(content, key, tmp_path):
    (tmp_path / "r.csv").write_bytes(content)
    table = summarize_ratings(key, ["r.csv"])
    low, high = stats.ttest_1samp([4, 2, 3], 0).confidence_interval()
    assert (table["listeners"], table["mos_q"], table["mos_i"]) == (3, 3, 2)
    assert table["mos_q_ci95"][0] == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(
    "row", [",s4,xa,6,1", ",s4,xa,,1", ",s4,xa,4.5,1", ",s4,xz,1,1", ",s1,xa,1,1"]
)
def test_a_bad_rating_names_its_line(row, key, tmp_path):
    (tmp_path / "r.csv").write_text(RATINGS + row)
    with pytest.raises(ValueError, match=r"r\.csv, line 6"):
        summarize_ratings(key, "r.csv")
