"""The block iterator."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sknmfsep._audio.blocks import Cutter


@pytest.mark.parametrize("seed", range(20))
def test_blocks_tile_any_chunking_with_their_margins_and_without_delay(seed):
    rng = np.random.default_rng(seed)
    grid, before, after, phase, most = map(int, rng.integers(1, 9, 5))
    step, audio = grid * int(rng.integers(1, 4)), np.arange(rng.integers(1, 300))[None]
    cutter, blocks, fed = Cutter(step, before, after, grid, phase, most), [], 0
    for chunk in np.split(audio, np.sort(rng.integers(0, audio.size, 12)), axis=1):
        blocks, fed = blocks + cutter.feed(chunk), fed + chunk.size
        assert fed - (blocks[-1].stop if blocks else 0) < after + step
    blocks += cutter.feed(audio[:, :0], last=True)
    assert_array_equal(np.hstack([block.audio[:, block.own] for block in blocks]), audio)
    for block in blocks:
        assert block.audio[0, 0] == block.start <= max(block.first - before, 0)
        assert block.start % grid == 0 and block.end == min(block.stop + after, audio.size)
