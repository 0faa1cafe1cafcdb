"""Writes scipy.json, which holds what SciPy and NumPy make of some seeded experiments.

Usage: python write.py > scipy.json
"""

import json
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import stats

# A row for each user. The columns are value, per, before and per before.
Users: TypeAlias = NDArray[np.float64]

rng = np.random.default_rng(1)


def draw(goal: str, users: int, lift: float, cuped: bool) -> Users:
    habit = rng.gamma(2, 0.5, users)

    def period(keenness: NDArray[np.float64]) -> list[Any]:
        if goal == "binary":
            return [rng.random(users) < 0.3 * keenness, np.ones(users)]
        if goal == "time":
            return [np.round(60 * keenness * rng.lognormal(0, 1, users)), np.ones(users)]
        shown = rng.integers(0, 40, users)
        return [rng.poisson(0.2 * keenness * shown), shown]

    was_there = cuped * (rng.random(users) < 0.8)
    columns = period(habit * (1 + lift)) + [was_there * column for column in period(habit)]
    return np.column_stack(columns).astype(np.float64)


def ratio(users: Users) -> float:
    return float(users[:, 0].sum() / users[:, 1].sum())


def linearised(users: Users) -> NDArray[np.float64]:
    """The delta method: one number for each user, whose mean is the ratio and has the ratio's variance."""
    return np.asarray(ratio(users) + (users[:, 0] - ratio(users) * users[:, 1]) / users[:, 1].mean())


def comparison(goal: str, sizes: tuple[int, int], cuped: bool) -> dict[str, Any]:
    control, arm = draw(goal, sizes[0], 0, cuped), draw(goal, sizes[1], 0.3, cuped)
    both = np.vstack([control, arm])
    centre = both[:, 2:].mean(axis=0)
    weights = np.linalg.lstsq(both[:, 2:] - centre, linearised(both) - ratio(both))[0]
    of_control, of_arm = (linearised(users) - (users[:, 2:] - centre) @ weights for users in (control, arm))
    return {
        "name": f"{goal}, {sizes[0]} and {sizes[1]} users" + (", CUPED" if cuped else ""),
        "control": control.astype(int).tolist(),
        "arm": arm.astype(int).tolist(),
        "mean": ratio(arm),
        "difference": of_arm.mean() - of_control.mean(),
        "lift": of_arm.mean() / of_control.mean() - 1,
        "p": stats.ttest_ind(of_arm, of_control, equal_var=False).pvalue,
    }


def sample_ratio(users: list[int], shares: list[int]) -> dict[str, Any]:
    expected = np.array(shares) * sum(users) / sum(shares)
    return {"users": users, "shares": shares, "p": stats.chisquare(users, expected).pvalue}


fixture = {
    "comparisons": [
        comparison("binary", (120, 60), cuped=False),
        comparison("time", (9, 4), cuped=False),
        comparison("time", (120, 60), cuped=False),
        comparison("rate", (120, 60), cuped=False),
        comparison("time", (120, 60), cuped=True),
        comparison("rate", (120, 60), cuped=True),
    ],
    "sampleRatios": [
        sample_ratio([9012, 1003], [90, 10]),
        sample_ratio([5200, 4800], [1, 1]),
        sample_ratio([1010, 470, 520], [50, 25, 25]),
        sample_ratio([1000, 0], [99, 1]),
    ],
}
print(json.dumps(fixture, separators=(",", ":")))
