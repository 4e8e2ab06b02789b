"""Watch a pump whose temperature creeps all the time, and whose valve sticks for ten minutes.

Run it with `python examples/sensor.py`.
"""

from datetime import datetime, timedelta

import numpy as np

import streammmd as sm


def pump(seconds=7_200, fault=range(4_000, 4_600)):
    """One reading a second."""
    rng = np.random.default_rng(0)
    temperature, surge = 70.0, 0.0
    for second in range(seconds):
        temperature += rng.normal(0, 0.02)
        surge = 0.8 * surge + rng.normal(0, 0.02)
        yield {
            "time": datetime(2026, 1, 5, 8) + timedelta(seconds=second),
            "temperature": temperature + rng.normal(0, 0.1),
            "pressure": 2.5 + surge,
            "flow": rng.normal(30.5 if second in fault else 32.0, 0.4),
        }


# "hold" keeps the first half hour as normal, so the stuck valve never becomes the new normal.
monitor = sm.Monitor("30m", arl="7d", after_alarm="hold")
for alarm in monitor.watch(pump()):
    print(alarm)
print(*monitor.warnings, sep="\n")
