"""Synthesise the demo voices that are embedded in the package.

    pip install piper-tts huggingface_hub
    python examples/make_demo_speech.py sknmfsep/datasets/demo

Piper draws noise as it speaks, so each run gives slightly different audio.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

RATE, CLIP = 16000, 64000
VOICES = {"woman": "ljspeech", "man": "john"}
SENTENCES = """\
The ferry left the harbour before the fog had lifted from the bay.
A jar of plum jam stood open on the kitchen table all night.
We measured the garden twice and still bought too few bricks.
Nobody noticed that the station clock was running backwards.
She keeps her spare keys under a chipped blue flower pot.
Thunder rolled across the valley while the sheep went on grazing.
Please bring a warm coat, because the evenings turn cold here.
The baker sold his last five loaves just after nine o'clock.
Our neighbour plays the cello whenever it begins to rain.
Six yellow kites were tangled in the branches of the old oak.
He sketched the bridge quickly on the back of a paper menu.
The library will close early on Thursday for a small concert.
Fresh ginger and a squeeze of lime will sharpen the soup.
A young fox slipped through the hedge and crossed the lane.
They painted the garage door orange to annoy the postman.
My uncle collects maps of islands that never really existed.
The night train to the coast is usually quiet in winter.
Put the heavy boxes at the bottom and the glasses on top.
Each morning the fisherman checks his nets for new holes.
The children built a crooked tower out of wooden spoons.
I would rather walk the long way round than wait for a bus.
A thin layer of frost covered every window in the village.
The judge asked the witness to speak a little more slowly.
Wild geese flew south in a ragged line above the marshes.
You should oil that hinge before it wakes the whole house.
The museum guard knew a story about every single painting.
Two mugs of coffee were going cold beside the typewriter.
Strong winds pushed the little boat toward the rocky shore.
Her brother repairs bicycles in a shed behind the church.
We found a silver thimble buried under the apple tree.
The last chapter explains why the lighthouse was abandoned.
Chop the onions finely and fry them until they turn golden.
A parcel arrived on Monday with no name and no address.
The choir rehearsed the same eight bars for half an hour.
Deep snow had blocked the only road through the mountains.
Would you water my tomatoes while I am away next week?
The tailor pinned the sleeve and stepped back to have a look.
Bright lanterns swung above the stalls of the evening market.
His dog refuses to go outside unless the grass is quite dry.
The pilot announced that we would land ten minutes early.
An owl has made its nest in the roof of the village school.
They argued cheerfully about the best way to fold a shirt.
The river rises every spring and floods the lower meadow.
Someone has left a pair of green gloves on the piano stool.
A good carpenter can judge an angle without using any tools.
The smell of toast drifted up the stairs and under my door.
We watched the moon come up slowly behind the power station.
Turn left at the pharmacy and follow the signs for the zoo.
""".splitlines()


def load_voice(name):
    stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    files = (hf_hub_download("rhasspy/piper-voices", stem + suffix) for suffix in ("", ".json"))
    return PiperVoice.load(*files)


def speak(voice, sentence):
    """Return one clip, spoken faster if the sentence would not fit."""
    pace = 1.0
    while True:
        chunks = list(voice.synthesize(sentence, SynthesisConfig(length_scale=pace)))
        audio = np.concatenate([chunk.audio_float_array for chunk in chunks])
        audio = soxr.resample(audio, chunks[0].sample_rate, RATE)
        if len(audio) <= CLIP:
            return np.pad(0.05 * audio / audio.std(), (0, CLIP - len(audio)))
        pace *= 0.95


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for index, (source, name) in enumerate(VOICES.items()):
        voice = load_voice(name)
        audio = np.concatenate([speak(voice, sentence) for sentence in SENTENCES[index::2]])
        soundfile.write(
            folder / f"{source}.opus", audio, RATE, "OPUS", format="OGG", compression_level=0.85
        )


if __name__ == "__main__":
    main()
