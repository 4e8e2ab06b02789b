"""The false-rejection rate at α = 0.05 of every selector, under both streaming nulls."""

from streammmd import datasets

from .trials import SELECTORS, Linear, header, parser, rate, row

ROWS = 2_000  # a side, of which half choose the kernel where it has to be chosen
NULLS = {"gaussian": {}, "permutation": {"permutations": 199}}


def main() -> None:
    options = parser(__doc__, 2000, 20)
    options.add_argument("--problem", choices=["blobs", "mean", "sine"], default="blobs")
    arguments = options.parse_args()
    header(f"False rejections, {arguments.trials} trials of {ROWS} rows a side", "select", *NULLS)
    for number, select in enumerate(["aggregate", *SELECTORS, "stable_maxrat", "stable_opt"]):
        train = 0 if select in ("aggregate", "median") else ROWS // 2
        cells = []
        for null, settings in NULLS.items():
            stream, _ = getattr(datasets, arguments.problem)(seed=number, block=ROWS)
            test = Linear(select, train, null=null, seed=number, **settings)
            cells.append(rate([test(next(stream), next(stream)).reject for _ in range(arguments.trials)], 3))
        row(select, *cells)


if __name__ == "__main__":
    main()
