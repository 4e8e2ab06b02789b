"""The level and power of the string and graph kernels, on differences that simple counts cannot see."""

import numpy as np

import streammmd as sm

from .trials import header, parser, rate, row

ROWS = 400
ESTIMATORS = ["linear", "window"]


def strings(rng, rows: int, altered: bool) -> list[str]:
    """60 bases, all equally common. In altered strings a base more often repeats the one before."""
    steps = rng.integers(4, size=(rows, 60))
    steps[:, 1:] *= rng.random((rows, 59)) >= 0.2 * altered
    return ["".join(bases) for bases in np.array(list("ACGT"))[steps.cumsum(axis=1) % 4]]


def graphs(rng, rows: int, altered: bool) -> list[np.ndarray]:
    """Random graphs on 20 nodes, of one density. In altered ones, half the nodes draw more of the edges."""
    pull = 1 + 0.5 * altered * np.resize([1, -1], 20)
    upper = np.triu(rng.random((rows, 20, 20)) < 0.15 * np.outer(pull, pull), 1)
    return list(upper | upper.transpose(0, 2, 1))


def main() -> None:
    trials = parser(__doc__, 500, 5).parse_args().trials
    rng = np.random.default_rng(0)
    title = f"{ROWS} rows a side; {trials} null trials and a fifth as many of the difference"
    header(title, "Objects", "Estimator", "False rejections", "Power")
    for draw, kernel in [(strings, sm.Substring()), (graphs, sm.WeisfeilerLehman())]:
        for estimator in ESTIMATORS:
            options = {"kernel": kernel, "estimator": estimator, "dependence": "none"}
            cells = []
            for altered, count in [(False, trials), (True, max(trials // 5, 1))]:
                samples = ((draw(rng, ROWS, False), draw(rng, ROWS, altered)) for _ in range(count))
                cells.append(rate([sm.two_sample_test(x, y, **options).reject for x, y in samples], 3))
            row(draw.__name__, estimator, *cells)


if __name__ == "__main__":
    main()
