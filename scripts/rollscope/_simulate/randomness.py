"""Independent random streams, so that drawing more from one never moves another."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), index, seed])
