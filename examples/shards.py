"""Test shards of the rows in separate processes, and merge them."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import streammmd as sm


def fill(acc, shard):
    rng = np.random.default_rng(shard)
    acc.update_many(rng.normal(0, 1, (20_000, 3)), rng.normal(0, 1.02, (20_000, 3)))
    return acc


if __name__ == "__main__":
    total = fill(sm.StreamingMMD(), shard=0)  # the first shard fits the kernels for all
    with ProcessPoolExecutor(2) as pool:
        for shard in pool.map(fill, [total.spawn() for _ in range(3)], [1, 2, 3]):
            total.merge(shard)
    print(total.result())
