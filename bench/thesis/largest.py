"""The thesis's largest run, timed with its data generation: 502 million rows a side of 12×12 blobs."""

import argparse
import resource
import sys
import time

import streammmd as sm

from .large_scale import KERNEL, PROBLEM, SIZES
from .trials import LADDER


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--quick", action="store_true", help="a fiftieth of the rows")
    options.add_argument("--ladder", action="store_true", help="all 21 bandwidths at once, not just σ = 1")
    options.add_argument("--workers", type=int, default=2)
    arguments = options.parse_args()
    largest = max(SIZES) // (50 if arguments.quick else 1)
    for rows in (largest // 100, largest):  # the first compiles, and shows the memory of a short run
        start = time.perf_counter()
        result = sm.two_sample_test(
            *PROBLEM(),
            kernel=LADDER if arguments.ladder else KERNEL,
            estimator="linear",
            dependence="none",
            max_rows=rows,
            workers=arguments.workers,
        )
        print(
            f"{result.rows:,} rows: {time.perf_counter() - start:.1f} s, peak {peak_megabytes():.0f} MB, "
            f"MMD² = {result.mmd2:.3g} ± {result.stderr:.2g}, p = {result.pvalue:.2g}"
        )


if __name__ == "__main__":
    main()
