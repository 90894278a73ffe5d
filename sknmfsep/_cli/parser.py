"""The commands and their options. Nothing slow is imported here."""

import argparse
import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import __version__

_EXAMPLES = """\
examples:
  sknmfsep demo
  sknmfsep split interview.mp3 --speakers 2   writes a track per person, and who spoke when
  sknmfsep denoise memo.m4a                   writes memo.speech.wav
  sknmfsep train voices/ -o model.npz         from voices/ana/*.wav and voices/raj/*.flac
  sknmfsep separate model.npz meeting.mp3     writes meeting.ana.wav and meeting.raj.wav
  sknmfsep evaluate model.npz held_out/ --report report.html"""

_FORMATS = ["float", "wav16", "wav24", "flac", "flac16"]
_METRICS = ["sdr", "sir", "sar", "si_sdr", "stoi", "estoi", "pesq", "pesq_nb", "pesq_raw"]


def _divergence(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE, such as mask_power=1.5")
    try:
        return name.replace("-", "_"), ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name.replace("-", "_"), value


def _add_model(add: Any) -> None:
    add("model", type=Path, help="a file from 'sknmfsep train' or save_model")


def _add_track(add: Any) -> None:
    add(
        "--track", type=int, metavar="N", help="the audio track, from 1 (default: as the file says)"
    )


def _add_device(add: Any) -> None:
    add("--device", default="cpu", help="cpu, or a PyTorch device such as cuda")


def _add_clips(add: Any, **options: Any) -> None:
    text = "a folder with one subfolder of clean audio per source or, with --labels, a recording"
    add("audio", type=Path, help=text, **options)
    add("--labels", type=Path, metavar="FILE", help="a label file that says who is heard when")
    _add_track(add)


def _add_levels(add: Any, default: list[float]) -> None:
    text = "levels of the target over the other sources (default: %(default)s)"
    add("--tmr-db", type=float, nargs="+", default=default, metavar="DB", help=text)
    add("--target", help="the source that the levels refer to (default: the first)")


def _add_outputs(add: Any) -> None:
    text = "simultaneous files that are the channels of one recording"
    add("--channels", type=Path, nargs="+", metavar="FILE", help=text)
    _add_track(add)
    add("-o", "--output", type=Path, help="the output folder (default: beside the recording)")
    add(
        "--format", choices=_FORMATS, default="float", help="the output format (default: float WAV)"
    )
    add("--mono", action="store_true", help="write each source from its best channel only")


def _add_recordings(add: Any) -> None:
    add("recordings", type=Path, nargs="*", help="audio files, folders of them, or patterns")
    _add_outputs(add)
    _add_device(add)


def _add_learning(add: Any) -> None:
    add("--discriminative", action="store_true", help="train for minutes, to separate better")
    add(
        "--front-end",
        choices=["stft", "scattering"],
        default="stft",
        help="the features (default: stft)",
    )
    add("--sample-rate", type=int, metavar="HZ", help="the model's rate (default: from the audio)")
    text = "set any parameter of the front end or the separators; may be repeated"
    add("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help=text)
    add("--seed", type=int, default=0, help="the random seed (default: 0)")


def _add_train(add: Any) -> None:
    _add_clips(add, nargs="?")
    add("-o", "--output", type=Path, help="the model (default: model.npz)")
    text = "add the source in this folder to a saved model: train MODEL --add FOLDER"
    add("--add", type=Path, metavar="FOLDER", help=text)
    add("--plain", action="store_true", help="use NMF alone, with no refiner or turn detection")
    add("--causal", action="store_true", help="make a plain model that streams with 64 ms of delay")
    add("--tune", action="store_true", help="choose the window and NMF's parameters by a search")
    _add_learning(add)
    add("--n-components", type=int, metavar="N", help="atoms per source")
    add(
        "--divergence",
        type=_divergence,
        help="kullback-leibler, euclidean, itakura-saito or a beta",
    )
    add("--sparsity", type=float, help="the weight of the L1 penalty, usually from 0 to 1")
    add(
        "--max-iter", type=int, metavar="N", help="the number of passes, or of discriminative steps"
    )
    add("--n-free-components", type=int, metavar="N", help="atoms for unknown noise; try 4")
    _add_device(add)


def _add_split(parser: argparse.ArgumentParser) -> None:
    add, voices = (
        parser.add_argument,
        parser.add_mutually_exclusive_group(required=True).add_argument,
    )
    add("recording", type=Path, nargs="?", help="an audio or video file of any length")
    voices("--speakers", type=int, metavar="N", help="the number of people, from 2 to 6")
    voices("--labels", type=Path, metavar="FILE", help="a few labelled stretches of each person")
    voices("--examples", type=Path, metavar="FOLDER", help="one subfolder of audio per person")
    _add_outputs(add)
    add("--report", action="store_true", help="also write a page with the timeline and the tracks")
    add("--save-model", type=Path, metavar="FILE", help="keep the model, for 'sknmfsep separate'")
    _add_learning(add)


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="sknmfsep",
        description="Separate the voices and other sources in a recording.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"sknmfsep {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")

    def command(name: str, module: str, summary: str) -> Any:
        sub = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        sub.set_defaults(module=module)
        if name != "info":
            sub.add_argument("-f", "--force", action="store_true", help="replace existing outputs")
        return sub

    add = command("demo", "demo", "separate two embedded voices and print the scores").add_argument
    add("-o", "--output", type=Path, help="the folder for the audio (default: a new one)")

    _add_split(command("split", "splitting", "write a track per person, and who spoke when"))

    add = command("denoise", "separating", "take the noise out of speech").add_argument
    _add_recordings(add)
    add("--noise", type=Path, metavar="FILE", help="a recording of the noise alone")

    _add_train(
        command("train", "training", "learn a model from examples of each source").add_argument
    )

    add = command("separate", "separating", "write one file per source with a model").add_argument
    _add_model(add)
    _add_recordings(add)

    add = command("evaluate", "scoring", "score a model on mixtures of held-out audio").add_argument
    _add_model(add)
    _add_clips(add)
    _add_levels(add, [0])
    text, usual = (
        f"any of {', '.join(_METRICS)} (default: %(default)s)",
        ["sdr", "sir", "sar", "stoi"],
    )
    add("--metrics", nargs="+", choices=_METRICS, default=usual, metavar="NAME", help=text)
    add("--csv", type=Path, metavar="FILE", help="write every score to a CSV file")
    add("--report", type=Path, metavar="FILE", help="write a page with audio and plots")
    _add_device(add)

    _add_model(command("info", "training", "describe a saved model").add_argument)

    add = command("listen", "scoring", "write a blind listening test and its key").add_argument
    _add_model(add)
    _add_clips(add)
    _add_levels(add, [-10, -5, 0, 5, 10])
    add(
        "-o",
        "--output",
        type=Path,
        default="listening.html",
        help="the page to write (default: listening.html)",
    )
    add("--n-mixtures", type=int, default=2, metavar="N", help="mixtures per level (default: 2)")
    add("--seed", type=int, help="the seed for choosing the mixtures (default: random)")

    add = command("mos", "scoring", "turn listeners' ratings into mean opinion scores").add_argument
    add("key", type=Path, help="the .key.json file from 'sknmfsep listen'")
    add("ratings", type=Path, nargs="+", help="the files that listeners saved")
    add("--csv", type=Path, metavar="FILE", help="write the table to a CSV file")
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Return the options. Recordings may stand before, between or after them."""
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(args, "recordings") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        args.recordings += map(Path, rest)
    return args
