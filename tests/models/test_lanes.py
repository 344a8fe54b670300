"""The vector instructions against numpy, for this processor and for the plainest of its kind."""

import os
import subprocess
import sys

import numpy as np

from graphrec.compute import lanes
from graphrec.compute.dense import add_product
from graphrec.compute.lanes import LANES, padded


def test_each_instruction_agrees_with_numpy():
    from numba import njit

    @njit
    def every(values, names, halves, out):
        own = lanes.load(values, 0)
        lanes.store(out, 0, lanes.picked(own, names, 0))
        lanes.store(out, LANES, lanes.filled(lanes.bit_count(lanes.above(own, 1))))
        lanes.store(out, 2 * LANES, lanes.load_until(values, 0, 5))
        lanes.store(out, 3 * LANES, lanes.either(own - 1, lanes.log(own), lanes.sqrt(own)))
        lanes.add(out, 4 * LANES, lanes.load_halved(halves, 0))
        return lanes.total(own)

    random, out = np.random.default_rng(0), padded(5, LANES)
    values, names = 2 * random.random(LANES, np.float32), random.integers(LANES, size=LANES, dtype=np.int32)
    assert np.isclose(every(values, names, lanes.halved(values), out), values.sum())
    assert out[0].tolist() == values[names].tolist()
    assert out[1].tolist() == [(values > 1).sum()] * LANES
    assert out[2].tolist() == [*values[:5], *[-np.inf] * (LANES - 5)]
    assert np.allclose(out[3], np.where(values > 1, np.log(values), np.sqrt(values)))
    assert np.allclose(out[4], values, rtol=0.01)


def test_a_product_agrees_with_numpy():
    random = np.random.default_rng(0)
    left, right = (
        padded(*shape, holding=random.random(shape)) for shape in ((11, LANES), (LANES, 2 * LANES))
    )
    add_product(
        left,
        np.arange(11, dtype=np.uint32),
        np.arange(LANES, dtype=np.uint32),
        right,
        out := padded(11, 32),
        0,
    )
    assert np.allclose(out, left @ right)


def test_they_agree_with_no_wide_registers():
    command = [sys.executable, "-m", "pytest", __file__, "-k", "with_numpy", "-p", "no:cacheprovider"]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, capture_output=True, text=True
    )
    assert "2 passed" in done.stdout, done.stdout + done.stderr
