"""The page of a conversation, in a browser."""

import numpy as np
import pytest
import soundfile

from sknmfsep._report.conversation import write_conversation_report

NAMES = ['<b>"Ana" $title', "Raj " + "x" * 60]
TURNS = [(0, 30, NAMES[0]), (25, 100, NAMES[1]), (100, 140, NAMES[0]), (150, 200, NAMES[1])]


@pytest.fixture
def report(tmp_path):
    folder = tmp_path / "all" / "tracks #1 100%"
    folder.mkdir(parents=True)
    tracks = dict(zip(NAMES, [folder / "é & a?.wav", folder / 'r:"j".flac']))
    for track in tracks.values():
        soundfile.write(track, 0.1 * np.sin(np.arange(200 * 8000) / 5), 8000)
    path = tmp_path / "all" / "pages" / "talk.html"
    write_conversation_report(
        path, title="</title><b>talk", turns=TURNS, seconds=200, tracks=tracks
    )
    # The links must hold when the page and the tracks are moved together.
    return (tmp_path / "all").rename(tmp_path / "moved") / "pages" / "talk.html"


def open_loaded(page, report, **options):
    page.open(report, **options)
    page.wait("players.every(player => Math.abs(player.duration - 200) < 0.1)")


def time_of(page, index):
    return page.evaluate(f"players[{index}].currentTime")


def test_talking_times_and_names_as_text(report, page):
    open_loaded(page, report)
    assert page.texts("td") == [NAMES[0], "1:10", "35%", "2", NAMES[1], "2:05", "62%", "2"]
    assert page.texts("h1") == [page.driver.title] == ["</title><b>talk"]
    assert page.texts(".name") == NAMES and not page.texts("b")
    lane, bar = page.find(".lane").rect, page.find("rect + rect").rect
    edges = np.array([bar["x"], bar["x"] + bar["width"]]) - lane["x"]
    assert 200 * edges / lane["width"] == pytest.approx([100, 140], abs=0.5)
    assert report.stat().st_size < 20000


@pytest.mark.parametrize("width", [390, 1100])
def test_a_click_seeks_and_plays_that_talker(width, report, page):
    open_loaded(page, report, width=width)
    assert not page.overflows()
    for row, time in enumerate([120, 40]):
        page.click(f"#name{row} + .lane", across=time / 200)
        page.wait(f"!players[{row}].seeking && players[{row}].currentTime > {time + 0.8}")
        assert page.playing() == [row]
        start = page.evaluate(f"players[{row}].played.start(0)")
        assert start == pytest.approx(time, abs=1)


def test_the_keyboard_reaches_any_turn(report, page):
    open_loaded(page, report)
    page.press("TAB", "TAB", "PAGE_DOWN")
    assert time_of(page, 0) == pytest.approx(100, abs=0.1)
    page.press("TAB", "PAGE_DOWN", "RIGHT", "RIGHT", "LEFT")
    assert time_of(page, 1) == pytest.approx(155, abs=0.1) and page.playing() == []
    page.press("PAGE_UP", "PAGE_UP")
    assert page.find(".lane").get_attribute("aria-valuetext") == "0:25"
    page.press("SPACE")
    assert page.playing() == [1]
    page.press("SPACE")
    assert page.playing() == []


def test_another_track_takes_over_at_the_same_time(report, page):
    open_loaded(page, report)
    page.click(".lane", across=0.5)
    page.wait("players[0].played.length && players[0].played.end(0) - players[0].played.start(0)")
    page.evaluate("players[1].play()")
    page.wait("players[0].paused && !players[1].seeking && players[1].currentTime > 99")
    assert page.playing() == [1] and time_of(page, 1) > 99
    page.evaluate("players[0].currentTime = 10")
    page.wait(lambda: page.find("#time").text == "0:10")


def test_zooming_keeps_the_position_in_view(report, page):
    open_loaded(page, report, width=390)
    page.find(".lane").send_keys("\ue00f")  # Page Down
    page.click("#zoom option:last-child")
    lane = page.evaluate("lanes[0].getBoundingClientRect().toJSON()")
    assert lane["width"] > 5000 and 0 < lane["x"] + lane["width"] / 2 < 390
    assert not page.overflows()


def test_a_long_recording_with_a_silent_talker_and_a_missing_track(page, tmp_path):
    path, tracks = tmp_path / "talk.html", {"ana": tmp_path / "gone.wav"}
    write_conversation_report(path, title="", turns=[(0, 3725, "raj")], seconds=7200, tracks=tracks)
    page.open(path)
    assert page.texts("td") == ["ana", "0:00", "0%", "0", "raj", "1:02:05", "52%", "1"]
    page.wait(page.find(".missing").is_displayed)
    page.click("#name1 + .lane", across=0.75)
    assert page.evaluate("position") == pytest.approx(5400, abs=20)
