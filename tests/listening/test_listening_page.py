"""The listening test, taken in a browser as a listener would."""

import csv
import json

import numpy as np
import pytest
from voices import fitted, labelled

from sknmfsep._cli.main import main
from sknmfsep.listening import summarize_ratings, write_listening_test

TOTAL = 6


def write(path, n_samples=4000):
    clips = labelled(count=3, n_samples=n_samples)
    write_listening_test(fitted("stft-supervised"), *clips, path, tmr_db=0, n_mixtures=1)
    return path


@pytest.fixture
def test_page(tmp_path):
    return write(tmp_path / "test.html")


def hear(page):
    if page.evaluate("!answer() && player.paused"):
        page.evaluate("player.focus()")
        page.press("SPACE")
    page.wait("!document.getElementById('quality').disabled")


def rate(page, count=1, quality=4):
    """Rate recordings with the mouse, and stay on the last."""
    for index in range(count):
        if index:
            page.click("#next")
        hear(page)
        page.click(f"#quality input[value='{quality}']")
        page.click("#intelligibility input[value='3']")


def save(page, path):
    with page.download(lambda: page.click("#save"), path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def status(page):
    return page.find("#status").text


def asks(page):
    return page.find("#question").is_displayed()


def test_a_listener_takes_the_test(odd_names, page, tmp_path, capsys):
    line = "listen model.npz voices --tmr-db 0 --n-mixtures 1 -o test.html"
    assert main(line.split()) == 0
    key = json.loads((tmp_path / "test.key.json").read_text())
    assert len(key) == TOTAL and "estimate" not in (tmp_path / "test.html").read_text()
    page.open("test.html", width=390)
    assert not page.overflows()
    page.find("#listener").send_keys('=cmd, "x"')
    for index in range(TOTAL):
        assert not page.find("#next").is_enabled()
        condition = key[page.evaluate("current().id")]["condition"]
        rating = {"clean": 5, "estimate": 4, "mixture": 1}[condition]
        rate(page, quality=rating)
        page.driver.refresh()
        page.click("#resume")
        assert page.find(f"#quality input[value='{rating}']").is_selected()
        if index < TOTAL - 1:
            page.click("#next")
    assert save(page, tmp_path / "ratings.csv")[0]["listener"] == '\'=cmd, "x"'
    table = summarize_ratings("test.key.json", "ratings.csv")
    assert table["mos_q"].tolist() == [5, 5, 4, 4, 1, 1] and set(table["mos_i"]) == {3}
    assert main(["mos", "test.key.json", "ratings.csv"]) == 0
    assert "mos_q" in capsys.readouterr().out


def test_two_tabs_lose_nothing(page, test_page, tmp_path):
    first = page.open(test_page)
    rate(page, 2)
    page.new_tab()
    page.open(test_page)
    page.click("#resume")
    rate(page, 4)
    page.switch_to(first)
    page.wait(lambda: status(page).startswith("5 of"))
    page.click("#quality input[value='1']")
    assert sorted(row["quality"] for row in save(page, tmp_path / "r.csv")) == list("14444")


def test_an_old_tab_does_not_answer_for_a_new_listener(page, test_page, tmp_path):
    first = page.open(test_page)
    rate(page)
    save(page, tmp_path / "r.csv")
    page.new_tab()
    page.open(test_page)
    page.click("#anew")
    page.press("Raj")
    rate(page, 2)
    page.switch_to(first)
    page.wait(lambda: asks(page) and "Raj" in page.find("#earlier").text)
    page.click("#resume")
    assert status(page).startswith("2 of")


@pytest.mark.parametrize("reopens", [False, True])
def test_a_second_listener_inherits_nothing(reopens, page, test_page, tmp_path):
    page.open(test_page)
    page.find("#listener").send_keys("<b>Ana")
    rate(page, 2)
    first = save(page, tmp_path / "a.csv")
    if reopens:
        page.open(test_page)
    else:
        page.evaluate("nameBox.focus(), nameBox.select()")
        page.press("Raj", "TAB")
    page.press("ESCAPE")
    page.wait(lambda: asks(page))
    assert "<b>Ana, with 2 of 6" in page.find("#earlier").text
    page.click("#anew")
    if reopens:
        page.press("Raj")
    assert status(page) == "0 of 6 rated."
    rate(page)
    (second,) = save(page, tmp_path / "b.csv")
    assert second["listener"] == "Raj" and second["session"] != first[0]["session"]


def test_a_listener_corrects_their_name(page, test_page, tmp_path):
    page.open(test_page)
    rate(page)
    page.find("#listener").send_keys("Ana")
    page.press("ENTER")
    assert asks(page)
    page.click("#resume")
    assert [row["listener"] for row in save(page, tmp_path / "r.csv")] == ["Ana"]


def test_unsaved_answers_are_erased_only_after_a_warning(page, test_page):
    page.open(test_page)
    rate(page)
    page.click("#reset")
    assert "not saved" in page.confirmation().text
    page.confirmation().dismiss()
    assert status(page) == "1 of 6 rated. Not saved to a file yet."
    page.click("#reset")
    page.confirmation().accept()
    page.wait(lambda: status(page) == "0 of 6 rated.")


def test_saving_correcting_and_saving_again(page, test_page, tmp_path):
    page.open(test_page)
    rate(page, quality=1)
    files = tmp_path / "later.csv", tmp_path / "earlier.csv"
    save(page, files[1])
    assert "Saved to ratings-s" in status(page)
    rate(page, quality=5)
    assert "Not saved" in status(page)
    save(page, files[0])
    with pytest.warns(UserWarning, match="rated 1 of 6"):
        assert summarize_ratings(tmp_path / "test.key.json", files)["mos_q"] == 5


def test_the_keyboard_takes_three_presses_per_recording(page, test_page, tmp_path):
    page.open(test_page)
    hear(page)
    for index in range(TOTAL):
        page.wait("document.activeElement.name === 'quality'")
        page.press("2", "5")
        if index < TOTAL - 1:
            page.press("ENTER")
            assert page.evaluate("document.activeElement !== document.body")
    path = page.download(lambda: page.press("ENTER"), tmp_path / "r.csv")
    table = summarize_ratings(tmp_path / "test.key.json", path, by="condition")
    assert np.c_[table["mos_q"], table["mos_i"]].tolist() == [[2, 5]] * 3


def test_a_recording_cannot_be_rated_unheard(page, tmp_path):
    page.open(write(tmp_path / "test.html", n_samples=32000))
    page.wait("player.duration > 1")
    page.evaluate("player.currentTime = 1.8, player.focus()")
    page.press("SPACE")
    page.wait("player.ended")
    page.press("3", "3")
    assert not page.find("#quality input").is_enabled() and status(page) == "0 of 6 rated."
    rate(page)
    assert status(page).startswith("1 of")


@pytest.mark.parametrize(
    "refusal",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })",
        "const set = Storage.prototype.setItem; let left = 2; Storage.prototype.setItem = "
        "function (...pair) { if (left-- <= 0) throw new Error('full'); set.apply(this, pair); }",
    ],
    ids=["denied", "full"],
)
def test_without_storage_the_test_works_and_says_so(refusal, page, test_page, tmp_path):
    test_page.write_text(
        test_page.read_text().replace("<body>", f"<body><script>{refusal}</script>")
    )
    page.open(test_page)
    rate(page, 2)
    warns = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert page.find("#unstored").is_displayed() and page.evaluate(warns)
    assert len(save(page, tmp_path / "r.csv")) == 2 and not page.evaluate(warns)


def test_each_recording_comes_with_the_voice_to_rate(page, test_page, tmp_path):
    key = json.loads((tmp_path / "test.key.json").read_text())
    page.open(test_page)
    for index in range(TOTAL):
        if index:
            page.click("#next")
        voice = ["high", "low"].index(key[page.evaluate("current().id")]["source"])
        assert page.find("#voice").get_property("src") == page.evaluate(f"test.voices[{voice}]")
        rate(page)
    assert "main voice" not in page.find("body").text
    page.evaluate("player.loop = true, player.play()")
    page.evaluate("element('voice').loop = true, element('voice').play()")
    assert page.playing() == [0]
