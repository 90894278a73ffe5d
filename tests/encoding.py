"""Writing test audio in the formats that users have."""

from fractions import Fraction
from itertools import chain

import av
import numpy as np
import soundfile

# name: (soundfile's format and subtype), or (FFmpeg's container and codec)
LOSSLESS = {
    "u8.wav": ("WAV", "PCM_U8"),
    "16.WAV": ("WAV", "PCM_16"),
    "24.wav": ("WAVEX", "PCM_24"),
    "32.wav": ("WAV", "PCM_32"),
    "float.wav": ("WAV", "FLOAT"),
    "double.wav": ("WAV", "DOUBLE"),
    "big.wav": ("RF64", "PCM_16"),
    "take:1 ñ 声.FLAC": ("FLAC", "PCM_24"),
    "a.aiff": ("AIFF", "PCM_16"),
    "SPHERE.WAV": ("NIST", "PCM_16"),
}
LOSSY = {
    "a.mp3": ("MP3", "MPEG_LAYER_III"),
    "a.m4a": ("ipod", "aac"),
    "a.opus": ("ogg", "libopus"),
    "a.webm": ("webm", "libopus"),
    "a.ogg": ("OGG", "VORBIS"),
}


def write(path, audio, rate):
    """Write (n_samples, n_channels) in the format that the name stands for."""
    container, codec = (LOSSLESS | LOSSY)[path.name]
    if container.isupper():
        soundfile.write(path, audio, rate, codec, format=container)
        return
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[audio.shape[1]]
    with path.open("w+b") as file, av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout=layout, bit_rate=96000 * audio.shape[1])
        frame = av.AudioFrame.from_ndarray(audio.astype(np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        for packet in chain(stream.encode(frame), stream.encode(None)):
            output.mux(packet)


def encode(path, audio, rate, container, codec, *, start=0.0, gap=None, picture=False, tracks=1):
    """Write mono or stereo (n_samples, n_channels) with FFmpeg, on a timeline of our choosing.

    `gap` is a stretch in seconds that is left out. Of several tracks, the last is the default and
    the others are silent.
    """
    layout = {1: "mono", 2: "stereo"}[audio.shape[1]]
    options = {"movflags": "faststart"} if container in ("ipod", "mp4") else {}
    with av.open(str(path), "w", format=container, options=options) as output:
        video = output.add_stream("mpeg4", 25, width=32, height=32) if picture else None
        streams = [
            output.add_stream(codec, rate, layout=layout, bit_rate=96000) for _ in range(tracks)
        ]
        for stream in streams:
            stream.time_base = Fraction(1, rate)
            stream.disposition = int(stream is streams[-1])
        if video:
            for index in range(round(25 * (start + len(audio) / rate))):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                frame.pts = index
                output.mux(video.encode(frame))
            output.mux(video.encode(None))
        for stream in streams:
            samples = (audio * (stream is streams[-1])).astype(np.float32).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
            frame.sample_rate, frame.pts = rate, round(start * rate)
            for packet in chain(stream.encode(frame), stream.encode(None)):
                if not (gap and packet.size and gap[0] <= packet.pts * packet.time_base < gap[1]):
                    output.mux(packet)
    return path
