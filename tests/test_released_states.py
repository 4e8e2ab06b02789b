"""State files of every released format still open, give their recorded result, and go on.

Running this file writes those of a new version.
"""

import dataclasses
import json
import math
from pathlib import Path

import pytest

import streammmd as sm
from streammmd import state

FOLDER = Path(__file__).parent / "states"


def noise(n, column):
    """Uniform on (0, 1), by arithmetic that no library's version can change."""
    return (pow(5, 7 * n + column + 40, 1_000_003) + 0.5) / 1_000_003


def records(start, stop, shift=0.0):
    return [
        {"size": noise(n, 0) + shift, "load": noise(n, 1), "route": "abc"[int(3 * noise(n, 2))]}
        for n in range(start, stop)
    ]


def words(start, stop, shift=0.0):
    return [f"item {int(10 * (noise(n, 0) + shift))}" for n in range(start, stop)]


TESTS = {
    "sketch": (records, {"sketch_size": 16, "sequential": True, "min_effect": 0.01, "pairing": "latest"}),
    "linear": (records, {"estimator": "linear", "dependence": "none", "select": "opt", "train": 200}),
    "window": (words, {"kernel": sm.Substring(features=16), "null": "permutation", "permutations": 99}),
}


def figures(name, loaded):
    """Of the state as saved, and after more rows."""
    if name == "monitor":
        before = [loaded.rows, loaded.score]
        return [*before, *(alarm.index for alarm in loaded.update_many(records(700, 800, 0.6)))]
    rows, _ = TESTS[name]
    results = [loaded.result()]
    loaded.update_many(rows(3_000, 3_100), rows(4_000, 4_100, 0.2))
    results.append(loaded.result())
    return [
        value for result in results for value in (result.rows, result.statistic, result.mmd2, result.stderr)
    ]


def load(path):
    return (sm.Monitor if path.stem == "monitor" else sm.StreamingMMD).load(path)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.state")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_released_state_gives_its_recorded_result(path):
    recorded = json.loads(path.with_suffix(".json").read_text())
    assert all(map(math.isfinite, recorded))
    assert figures(path.stem, load(path)) == pytest.approx(recorded, rel=1e-3)


def stored_fields():
    _ = sm.Monitor, sm.StreamingMMD  # importing them registers their classes
    classes = sorted(state._CLASSES.items())
    return {name: [field.name for field in dataclasses.fields(cls) if field.init] for name, cls in classes}


def test_no_field_of_the_present_format_has_gone():
    now = stored_fields()
    for name, fields in json.loads((FOLDER / str(state.VERSION) / "fields.json").read_text()).items():
        assert set(fields) <= set(now[name]), name


def write(folder):
    folder.mkdir(parents=True)
    (folder / "fields.json").write_text(json.dumps(stored_fields()))
    made = {"monitor": sm.Monitor(records(0, 500))}
    made["monitor"].update_many(records(500, 700))
    for name, (rows, options) in TESTS.items():
        made[name] = sm.StreamingMMD(**options)
        made[name].update_many(rows(0, 1_003), rows(1_500, 2_505, 0.2))
    for name, each in made.items():
        each.save(folder / f"{name}.state")
        (folder / f"{name}.json").write_text(json.dumps(figures(name, load(folder / f"{name}.state"))))


if __name__ == "__main__":
    write(FOLDER / str(state.VERSION))
