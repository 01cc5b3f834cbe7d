"""Finding planted copies, beside perceptual hashes compared all against all."""

import cv2
import numpy as np

from benchmarks.duplicates import recrop, reencode
from benchmarks.speed.timing import timed
from facefold.duplicates import find_twins

PLANTED = 200


def run(bench):
    rng, count = np.random.default_rng(0), 3600 * bench.scale
    coarse = rng.integers(0, 256, (count - PLANTED, 10, 10), np.uint8)
    images = [cv2.resize(each, (48, 48), interpolation=cv2.INTER_CUBIC) for each in coarse]
    copies = [reencode(recrop(each, rng), rng) for each in images[:PLANTED]]
    images = np.array(images + copies)
    planted = {(n, count - PLANTED + n) for n in range(PLANTED)}

    twins, ours = timed(lambda: find_twins(images[:, None, :, :, None]))
    found = {tuple(sorted(pair)) for pair in zip(twins.first, twins.second, strict=True)}
    hashed, theirs = timed(lambda: hashed_pairs(images))
    what = f"Near-duplicates among {count:,} images (finds {len(found & planted)} of {PLANTED})"
    bench.show(what, ours, f"pHash (finds {len(hashed & planted)})", theirs)


def hashed_pairs(images, bits=10):
    low = np.array([cv2.dct(cv2.resize(p, (32, 32)).astype("f4"))[:8, :8].ravel() for p in images])
    hashes = np.packbits(low > np.median(low, 1, keepdims=True), 1).view(np.uint64).ravel()
    return {
        (int(first), second)
        for second, own in enumerate(hashes)
        for first in np.flatnonzero(np.bitwise_count(hashes[:second] ^ own) <= bits)
    }
