"""A monitor inside a service's loop. It survives a restart, and notices a slow deploy after it.

Run it with `python examples/service.py`.
"""

import tempfile
from pathlib import Path

import numpy as np

import streammmd as sm

rng = np.random.default_rng(0)


def handle(slowdown):
    """Stands for the service's work on one request."""
    endpoint = str(rng.choice(["search", "cart", "checkout"], p=[0.7, 0.2, 0.1]))
    return {
        "endpoint": endpoint,
        "status": 500 if rng.random() < 0.01 else 200,
        "latency_ms": rng.lognormal(4.0 if endpoint == "checkout" else 3.0, 0.4) * slowdown,
    }


def serve(state, requests, slowdown=1.0):
    monitor = sm.Monitor.load(state) if state.exists() else sm.Monitor(2_000, categorical="status")
    print(f"Starting at request {monitor.rows:,}: {monitor.status}")
    try:
        for _ in range(requests):
            if alarm := monitor.update(handle(slowdown)):
                print(alarm)
            if monitor.rows % 1_000 == 0:  # all that a crash can lose
                monitor.save(state)
    finally:
        monitor.save(state)


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "monitor.state"
    serve(path, 1_500)  # stopped while it is still learning
    serve(path, 2_500)
    serve(path, 1_000, slowdown=1.5)
