"""How often ForecastReport.compare calls two equally good models different. Prints a table."""

import numpy as np

from tests.tasks.simulated_backtests import finds_a_difference, simulate

N_RUNS = 400
SHARED, ACCUMULATING = {"shock": 1}, {"shock": 1, "memory": 1}

# The numbers of series, cutoffs and steps, and the kind of errors.
SCENARIOS = [
    ((40, 12, 7), "independent", {}),
    ((40, 12, 7), "shared, and they accumulate", ACCUMULATING),
    ((40, 3, 14), "shared, and they accumulate", ACCUMULATING),
    ((40, 10, 6), "the same, with a cutoff at every step", ACCUMULATING | {"stride": 1}),
    ((40, 1, 28), "shared", SHARED),
    ((40, 1, 28), "shared, and they accumulate", ACCUMULATING),
    ((1, 200, 1), "independent", {}),
    ((1, 200, 6), "they accumulate, with a cutoff at every step", {"memory": 1, "stride": 1}),
]


def main():
    rng = np.random.default_rng(0)
    print("| Series | Cutoffs | Horizon | Errors | False alarms |\n|---|---|---|---|---|")
    for shape, description, options in SCENARIOS:
        alarms = [finds_a_difference(simulate(rng, *shape, **options)) for _ in range(N_RUNS)]
        print("|", " | ".join(map(str, [*shape, description])), f"| {np.mean(alarms):.1%} |")


if __name__ == "__main__":
    main()
