"""From listeners' files to mean opinion scores."""

import json
import warnings

import pytest
from scipy import stats

from sknmfsep.listening import summarize_ratings

RATINGS = "listener,session,stimulus,quality,intelligibility\n"
RATINGS += "é,s1,xa,5,4\né,s1,xb,3,4\n,s2,xa,2,1\n,s3,xb,3,1\n"


@pytest.fixture
def key(tmp_path):
    entry = {"condition": "estimate", "source": "ana", "tmr_db": 0.0}
    (tmp_path / "key.json").write_text(json.dumps({"xa": entry, "xb": entry}))
    return tmp_path / "key.json"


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
    table = summarize_ratings(key, [tmp_path / "r.csv"])
    low, high = stats.ttest_1samp([4, 2, 3], 0).confidence_interval()
    assert (table["listeners"], table["mos_q"], table["mos_i"]) == (3, 3, 2)
    assert table["mos_q_ci95"][0] == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(
    "row", [",s4,xa,6,1", ",s4,xa,,1", ",s4,xa,4.5,1", ",s4,xz,1,1", ",s1,xa,1,1"]
)
def test_a_bad_rating_names_its_line(row, key, tmp_path):
    (tmp_path / "r.csv").write_text(RATINGS + row)
    with pytest.raises(ValueError, match=r"r\.csv, line 6"):
        summarize_ratings(key, tmp_path / "r.csv")


def saved(path, *rows):
    path.write_text(
        "\n".join(["listener,session,stimulus,quality,intelligibility,revision", *rows])
    )
    return path


@pytest.mark.parametrize("step", [1, -1])
def test_the_later_answer_wins_in_any_order_of_files(step, key, tmp_path):
    files = [
        saved(tmp_path / "a.csv", ",s1,xa,1,1,9"),
        saved(tmp_path / "b.csv", ",s1,xa,5,3,10", ",s1,xb,5,3,12"),
    ]
    with warnings.catch_warnings(action="error"):
        table = summarize_ratings(key, files[::step])
    assert (table["listeners"], table["mos_q"], table["mos_i"]) == (1, 5, 3)


@pytest.mark.parametrize("revision", ["2", "", "soon", '"1,000"'])
def test_answers_that_cannot_be_ordered_are_refused(revision, key, tmp_path):
    with pytest.raises(ValueError, match=r"line 3: .*revision"):
        summarize_ratings(key, saved(tmp_path / "a.csv", ",s1,xa,1,1,2", f",s1,xa,2,2,{revision}"))


def test_incomplete_tests_are_named(key, tmp_path):
    path = saved(tmp_path / "a.csv", ",s1,xa,1,1,2", ",s1,xb,1,1,4", ",s2,xa,3,3,2")
    with pytest.warns(UserWarning, match=r"count: s2 in .*a\.csv rated 1 of 2\.$"):
        assert summarize_ratings(key, path)["mos_q"] == 2


def test_one_row_per_system(tmp_path):
    entries = [("estimate", "ana", -5), ("estimate", "raj", 5), ("clean", "ana", None)]
    key = tmp_path / "key.json"
    names = "condition", "source", "tmr_db"
    key.write_text(json.dumps({f"x{i}": dict(zip(names, row)) for i, row in enumerate(entries)}))
    ratings = {"s1": [1, 4, 5], "s2": [3, 4, 5]}
    rows = (f",{s},x{i},{v},3,{i}" for s, own in ratings.items() for i, v in enumerate(own))
    path = saved(tmp_path / "a.csv", *rows)
    table = summarize_ratings(key, path, by="condition")
    assert dict(zip(table["condition"], table["mos_q"])) == {"clean": 5, "estimate": 3}
    assert table["listeners"].tolist() == [2, 2]
    assert summarize_ratings(key, path)["mos_q"].tolist() == [5, 2, 4]
    with pytest.raises(ValueError, match="by"):
        summarize_ratings(key, path, by="system")


def test_a_key_with_an_unknown_condition_is_refused(key, tmp_path):
    key.write_text(key.read_text().replace("estimate", "estimate.", 1))
    with pytest.raises(ValueError, match=r"not the \.key\.json file"):
        summarize_ratings(key, saved(tmp_path / "a.csv", ",s1,xa,1,1,2"))
