from itertools import combinations, product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

RATES = (0.05, 0.1, 0.2, 0.5, 0.8, 0.95)
CORRELATIONS = (0, 0.3, 0.7, 1)  # between repeats of a task; at 1 they are identical


def draw(random, rate, correlation, shape):
    """Passes by [run][task][repeat], for tasks whose own rates scatter around `rate`."""
    per_task = (*shape[:-1], 1)
    if correlation in (0, 1):
        chances = np.full(per_task, rate) if correlation == 0 else random.random(per_task) < rate
    else:
        weight = 1 / correlation - 1
        chances = random.beta(rate * weight, (1 - rate) * weight, per_task)
    return random.random(shape) < chances


def test_28_of_30(bench):
    bench.load([[[1]] * 28 + [[0]] * 2])
    [arm] = bench("FROM arms")
    assert (round(arm["low"], 3), round(arm["high"], 3)) == (0.787, 0.982)


def test_wilson_is_scipys(bench):
    rows = bench(
        "SELECT c, n, unnest(wilson(c, n)) FROM range(41) a(c), range(1, 41, 3) b(n) WHERE c <= n"
    )
    for row in rows:
        expected = stats.binomtest(row["c"], row["n"]).proportion_ci(method="wilson")
        assert (row["low"], row["high"]) == approx(tuple(expected), abs=1e-12)
    assert bench("SELECT unnest(wilson(0, 0))") == [{"low": None, "high": None}]


def test_distributions_are_scipys(bench):
    for row in bench("SELECT n, t95(n) AS t, normal_p(n / 40) AS p FROM range(1, 200) r(n)"):
        assert row["t"] == approx(stats.t.ppf(0.975, row["n"]), abs=1e-4)
        assert row["p"] == approx(2 * stats.norm.sf(row["n"] / 40), abs=2e-7)


def test_effective_n_is_korn_and_graubards(bench):
    passes = draw(np.random.default_rng(1), 0.6, 0.3, (20, 12, 4))
    bench.load(passes)
    for arm in bench("FROM arms"):
        means = passes[int(arm["arm"][1:])].mean(axis=1)
        n = means.mean() * (1 - means.mean()) / stats.sem(means) ** 2
        n *= (stats.t.ppf(0.975, 47) / stats.t.ppf(0.975, 11)) ** 2
        assert arm["effective_n"] == approx(np.clip(n, 12, 48), rel=1e-4)


def test_identical_repeats_add_nothing(bench):
    bench.load([[[1] * 5] * 28 + [[0] * 5] * 2])
    [arm] = bench("FROM arms")
    assert (arm["cells"], arm["effective_n"], round(arm["low"], 3)) == (150, 30, 0.787)


@pytest.mark.parametrize(("tasks", "repeats"), list(product((30, 60, 115), (1, 3, 5))))
def test_coverage_is_at_least_93_percent(bench, tasks, repeats):
    """The macros get each run's summary; the test above ties those to the `arms` view."""
    random, runs = np.random.default_rng([tasks, repeats]), 6000
    lines = []
    for rate, correlation in product(RATES, CORRELATIONS if repeats > 1 else [0]):
        means = draw(random, rate, correlation, (runs, tasks, repeats)).mean(axis=2)
        summaries = zip(
            means.mean(axis=1).tolist(), means.var(axis=1, ddof=1).tolist(), strict=True
        )
        lines += [f"{rate},{correlation},{mean},{variance}" for mean, variance in summaries]
    file = bench.folder / "runs.csv"
    file.write_text("\n".join(["truth,correlation,rate,variance", *lines]))
    [worst] = bench(
        f"""
        SELECT truth, correlation,
            avg((truth BETWEEN wilson_low(rate, n) AND wilson_high(rate, n))::INT) AS coverage
        FROM (
            SELECT *, effective_n(rate, variance, {tasks}, {tasks * repeats}) AS n
            FROM read_csv('{file}', types = [DOUBLE, DOUBLE, DOUBLE, DOUBLE])
        ) GROUP BY ALL ORDER BY coverage LIMIT 1
        """
    )
    print(worst)
    assert worst["coverage"] >= 0.93, worst


def test_between_the_grids_rates_wilsons_exact_coverage_dips_no_lower_than_documented(bench):
    rows = bench("SELECT c, unnest(wilson(c, 30)) FROM range(31) r(c)")
    rates = np.arange(50, 951) / 1000
    covered = [
        stats.binom.pmf(r["c"], 30, rates) * (r["low"] <= rates) * (rates <= r["high"])
        for r in rows
    ]
    coverage = np.sum(covered, axis=0)
    assert (coverage.min(), coverage.mean()) == approx((0.922, 0.952), abs=0.001)


def test_a_metric_gets_the_t_interval_of_its_task_means(bench):
    seconds = np.random.default_rng(2).uniform(50, 90, (1, 9, 3))
    bench.load(seconds, "wall_s")
    [row] = bench("FROM estimate('wall_s')")
    expected = stats.ttest_1samp(seconds[0].mean(axis=1), 0).confidence_interval()
    assert (row["mean"], row["low"], row["high"]) == approx((seconds.mean(), *expected), rel=1e-5)


def test_pass_at_k_and_pass_hat_k_equal_the_mean_over_all_subsets(bench):
    cells = [1, 1, 0, 1, 0, 0, 0]
    bench.load([[cells]])
    rows = bench("FROM pass_k")
    assert [row["k"] for row in rows] == [1, 2, 3, 4, 5, 6, 7]
    for row in rows:
        subsets = list(combinations(cells, row["k"]))
        assert row["pass_at_k"] == approx(np.mean([any(subset) for subset in subsets]))
        assert row["pass_hat_k"] == approx(np.mean([all(subset) for subset in subsets]))
    assert bench("SELECT pass_at(3, 1, 4) AS p") == [{"p": None}]
