"""The commands and their options. Nothing slow is imported here."""

import argparse
from pathlib import Path
from typing import Any

from .. import __version__

_EXAMPLES = """\
examples:
  sknmfsep demo
  sknmfsep train voices/ -o model.npz       voices/ana/*.wav, voices/raj/*.flac
  sknmfsep train meeting.wav --labels meeting.txt -o model.npz
  sknmfsep separate model.npz meeting.mp3   writes meeting.ana.wav, meeting.raj.wav
  sknmfsep evaluate model.npz held_out/ --report report.html"""

_METRICS = ["sdr", "sir", "sar", "si_sdr", "stoi", "estoi", "pesq", "pesq_nb", "pesq_raw"]


def _divergence(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _add_model(add: Any) -> None:
    add("model", type=Path, help="a file from 'sknmfsep train' or save_model")


def _add_track(add: Any) -> None:
    add("--track", type=int, metavar="N", help="the audio track, from 1 (default: the file's own)")


def _add_clips(add: Any) -> None:
    _add_track(add)
    add(
        "audio",
        type=Path,
        help="a folder with a subfolder of clean audio a source or, with --labels, a recording",
    )
    add("--labels", type=Path, metavar="FILE", help="Audacity labels that say who is heard when")


def _add_levels(add: Any, default: list[float]) -> None:
    add(
        "--tmr-db",
        type=float,
        nargs="+",
        default=default,
        metavar="DB",
        help="levels of the target over the other sources (default: %(default)s)",
    )
    add("--target", help="the source that the levels refer to (default: the first)")


def _add_device(add: Any) -> None:
    add("--device", default="cpu", help="cpu, or a PyTorch device such as cuda")


def _add_train(add: Any) -> None:
    _add_clips(add)
    add("-o", "--output", type=Path, default="model.npz", help="the model (default: %(default)s)")
    add("--front-end", choices=["stft", "scattering"], default="stft", help="(default: stft)")
    add("--sample-rate", type=int, default=16000, metavar="HZ", help="the model's (default: 16000)")
    add(
        "--discriminative",
        action="store_true",
        help="train for separation: minutes, and far better",
    )
    add("--causal", action="store_true", help="keep a discriminative model able to stream")
    add("--tune", action="store_true", help="choose atoms, divergence and sparsity by a search")
    add("--n-components", type=int, metavar="N", help="atoms a source")
    add(
        "--divergence",
        type=_divergence,
        help="kullback-leibler, euclidean, itakura-saito or a beta",
    )
    add("--sparsity", type=float, help="about 0 to 1")
    add("--max-iter", type=int, metavar="N", help="passes, or steps of discriminative training")
    add("--n-free-components", type=int, metavar="N", help="atoms for a source never heard; try 8")
    add("--seed", type=int, default=0, help="(default: 0)")
    _add_device(add)


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="sknmfsep",
        description="Separate the sources in a recording, from a few minutes of examples of each.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"sknmfsep {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")

    def command(name: str, summary: str, *, writes: bool = True) -> Any:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        add = commands.add_parser(name, help=summary, description=sentence).add_argument
        if writes:
            add("-f", "--force", action="store_true", help="replace existing outputs")
        return add

    add = command("demo", "train on two embedded voices, separate them and print the scores")
    add("-o", "--output", type=Path, help="the folder for the audio (default: a new one)")

    _add_train(command("train", "learn a model from clean recordings of each source"))

    add = command("separate", "write one WAV file a source for each recording")
    _add_model(add)
    add("recordings", type=Path, nargs="+", help="audio files, folders of them, or patterns")
    _add_track(add)
    add("-o", "--output", type=Path, help="the folder (default: beside each recording)")
    _add_device(add)

    add = command("evaluate", "mix held-out recordings, separate them and print the scores")
    _add_model(add)
    _add_clips(add)
    _add_levels(add, [0])
    add(
        "--metrics",
        nargs="+",
        choices=_METRICS,
        default=["sdr", "sir", "sar", "stoi"],
        metavar="NAME",
        help=f"of {', '.join(_METRICS)} (default: sdr sir sar stoi)",
    )
    add("--csv", type=Path, metavar="FILE", help="write every score")
    add("--report", type=Path, metavar="FILE", help="write a page with audio and plots")
    _add_device(add)

    _add_model(command("info", "describe a saved model", writes=False))

    add = command("listen", "write a blind listening test as one page, and its key")
    _add_model(add)
    _add_clips(add)
    _add_levels(add, [-10, -5, 0, 5, 10])
    add("-o", "--output", type=Path, default="listening.html", help="the page")
    add("--n-mixtures", type=int, default=2, metavar="N", help="a level (default: 2)")
    add("--seed", type=int, help="(default: random)")

    add = command("mos", "turn listeners' CSV files into mean opinion scores")
    add("key", type=Path, help="the .key.json file from 'sknmfsep listen'")
    add("ratings", type=Path, nargs="+", help="the files that listeners saved")
    add("--csv", type=Path, metavar="FILE", help="write the table")
    return parser
