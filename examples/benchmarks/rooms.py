"""Simulated rooms with talkers around a table."""

import numpy as np
import pyroomacoustics

RATE, TAPS = 16000, 6000


def room_responses(seed, n_talkers, n_postures=3):
    """Return (talker, posture, microphone, tap).

    The microphones are one on the table, a pair 16 cm apart, one near each of the first two
    talkers, and a second pair across the first.
    """
    rng = np.random.default_rng(seed)
    size = rng.uniform([4, 3.5, 2.5], [7, 6, 3.2])
    absorption, order = pyroomacoustics.inverse_sabine(rng.uniform(0.2, 0.5), size)
    room = pyroomacoustics.ShoeBox(
        size, RATE, materials=pyroomacoustics.Material(absorption), max_order=min(order, 25)
    )
    table = np.r_[size[:2] / 2 + rng.uniform(-0.3, 0.3, 2), 0.9]
    angles = rng.uniform(0, 7) + np.cumsum(rng.uniform(1, 6 / max(n_talkers, 2.5), n_talkers))
    offsets = np.c_[np.cos(angles), np.sin(angles), np.full(n_talkers, 0.35)]
    seats = table + offsets * rng.uniform(0.6, 1.2, (n_talkers, 1))
    for seat in np.repeat(seats, n_postures, axis=0):
        room.add_source(seat + rng.normal(0, 0.03, 3))
    near = [seat + 0.3 * (table - seat) / np.linalg.norm(table - seat) for seat in seats[:2]]
    across, along = np.array([[0.08, 0, 0], [0, 0.08, 0]])
    pairs = table - across, table + across, table - along, table + along
    room.add_microphone_array(np.array([table, *pairs[:2], *near, *pairs[2:]]).T)
    room.compute_rir()
    responses = np.array([[np.pad(one, (0, TAPS))[:TAPS] for one in own] for own in room.rir])
    return responses.swapaxes(0, 1).reshape(n_talkers, n_postures, -1, TAPS)
