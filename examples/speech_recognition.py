"""Measure how much separation lowers Whisper's word error rate.

    pip install torch transformers jiwer
    python examples/speech_recognition.py TEST model.npz [more.npz ...]

TEST holds a subfolder of held-out English clips, each under 30 s, for every source of the models.
The reference for each source is Whisper's own transcript of its clean clip.
"""

import argparse
import re

import jiwer
import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from sknmfsep import load_model
from sknmfsep.datasets import load_sources, make_mixtures

WHISPER, RATE = "openai/whisper-base", 16000


def transcriber():
    processor = WhisperProcessor.from_pretrained(WHISPER)
    whisper = WhisperForConditionalGeneration.from_pretrained(WHISPER)

    def transcribe(clip):
        inputs = processor(0.05 * clip / clip.std(), sampling_rate=RATE, return_tensors="pt")
        # Whisper can repeat itself on overlapped speech, so it gets eight tokens per second.
        limit = 8 * len(clip) // RATE + 4
        tokens = whisper.generate(inputs.input_features, language="en", max_new_tokens=limit)
        text = processor.batch_decode(tokens, skip_special_tokens=True)[0]
        return " ".join(re.findall(r"[\w']+", text.lower()))

    return transcribe


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("test")
    parser.add_argument("models", nargs="+", help="saved at 16 kHz")
    parser.add_argument("--n-mixtures", type=int, default=20)
    args = parser.parse_args()
    clips, labels = load_sources(args.test, return_X_y=True)
    count = min(args.n_mixtures, *np.unique(labels, return_counts=True)[1])
    X, y = make_mixtures(clips, labels, n_mixtures=count, random_state=0)
    transcribe = transcriber()
    references = [transcribe(source) for sources in y for source in sources]
    heard = {"mixture": [text for mixture in X for text in [transcribe(mixture)] * len(y[0])]}
    for path in args.models:
        heard[path] = [transcribe(one) for found in load_model(path).predict(X) for one in found]
    print(f"{len(X)} mixtures at 0 dB, {len(' '.join(references).split())} reference words")
    for name, texts in heard.items():
        print(f"{name}: word error rate {jiwer.wer(references, texts):.0%}")


if __name__ == "__main__":
    main()
