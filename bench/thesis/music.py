"""Table 5.3 and section 5.3.7: telling two recordings apart, plain and as noisy AM radio."""

import numpy as np

from streammmd import datasets

from .trials import DIRECT, LADDER, compare, header, misses, parser, rate, row


def main() -> None:
    options = parser(__doc__, 60, 2)
    options.add_argument("wav", nargs=2)
    options.add_argument("--rows", type=int, default=2000, help="a side, to choose and again to test")
    options.add_argument("--noise", type=float, nargs="*", default=[0, 0.2], help="variances, for AM")
    arguments = options.parse_args()
    header(f"Type II error, {arguments.trials} trials; log₂ σ with the most weight", "Problem", *DIRECT)
    problems = {"music": (datasets.music, {})}
    problems |= {
        f"am, noise {noise:g}": (datasets.am, {"noise_variance": noise}) for noise in arguments.noise
    }
    for name, (problem, settings) in problems.items():
        streams = problem(*arguments.wav, block=2 * arguments.rows, **settings)
        results = compare(streams, DIRECT, arguments.trials, train=arguments.rows).values()
        favourites = [np.mean([result.weights for result in each], axis=0).argmax() for each in results]
        widths = np.log2(LADDER.sigma)[favourites]
        row(name, *(f"{rate(misses(each))}; {width:g}" for each, width in zip(results, widths, strict=True)))


if __name__ == "__main__":
    main()
