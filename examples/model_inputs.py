"""Check a model's inputs against its training data, week by week. Only a drift that matters is flagged."""

import numpy as np

import streammmd as sm

rng = np.random.default_rng(0)


def inputs(rows, older_by=0.0, new_topic=0.0):
    topics = 3.0 * (rng.random((rows, 1)) < new_topic)
    embeddings = rng.normal(size=(rows, 32)) + topics
    ages, plans = rng.normal(40 + older_by, 12, rows), rng.choice(["free", "team"], rows)
    return [{"age": a, "plan": p, "query": e} for a, p, e in zip(ages, plans, embeddings, strict=True)]


training = inputs(6_000)
weeks = [inputs(6_000), inputs(6_000, older_by=1), inputs(6_000, older_by=8), inputs(6_000, new_topic=0.15)]
for number, week in enumerate(weeks, start=1):
    result = sm.two_sample_test(training, week, min_effect=0.06)
    low, high = result.effect_interval
    print(
        f"week {number}: {result.verdict}, effect {low:.2f} to {high:.2f}",
        result.changes[0] if result.reject else "",
    )
