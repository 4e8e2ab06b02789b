"""Do two endless streams of requests come from the same distribution? Run with `make demo`."""

import numpy as np

import streammmd as sm


def requests(seed, slowdown):
    rng = np.random.default_rng(seed)
    while True:
        yield {"latency_ms": slowdown * rng.lognormal(3, 0.4), "bytes": int(rng.gamma(2, 800))}


baseline, canary = requests(seed=1, slowdown=1.0), requests(seed=2, slowdown=1.05)
print(sm.two_sample_test(baseline, canary, max_rows=10_000))
