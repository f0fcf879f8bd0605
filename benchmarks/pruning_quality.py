"""The default pruner against its peers, on the same splits, and what each of its parts adds.

python benchmarks/pruning_quality.py [targets] [tables] [ablation]    # about ten minutes in all

The defaults were tuned on other splits of Iris and Wine, and on other tables than these.
"""

import sys
from statistics import fmean, geometric_mean

import numpy as np
from sklearn import datasets
from sklearn.neural_network import MLPClassifier, MLPRegressor
from statsmodels.datasets import anes96
from threadpoolctl import threadpool_limits
from timing import print_table

from isl_envs.agents import pruners
from isl_envs.pruning.env import PruningEnv
from isl_envs.training import train
from isl_envs.training.prune.methods import SEARCH_SCHEDULE


def other_tables():
    votes, (moons, sides) = (
        anes96.load_pandas().data,
        datasets.make_moons(800, noise=0.2, random_state=0),
    )
    noise = np.random.default_rng(0).normal(size=(800, 8))
    return {
        "Breast cancer": (datasets.load_breast_cancer(return_X_y=True), 20),
        "Digits": (datasets.load_digits(return_X_y=True), 5),
        "1996 US votes": ((votes.drop(columns="vote"), votes["vote"]), 10),
        "Moons with 8 idle columns": ((np.hstack([moons, noise]), sides), 10),
        "Friedman 2 (MAE)": (datasets.make_friedman2(800, noise=50, random_state=0), 10),
        "Friedman 3 (MAE)": (datasets.make_friedman3(800, noise=0.05, random_state=0), 10),
    }


def run(env, learner, seed, schedule=SEARCH_SCHEDULE):
    grows = isinstance(learner, pruners.ZeroNormSearch)
    return train(env, learner, schedule=schedule if grows else None, seed=seed)


def front_scores(env, result, sizes):
    """The held-out score of the largest network on the front within each size."""
    state = result.learner.state
    at = np.searchsorted(state["front_connections"], sizes, "right") - 1
    return np.array([env.test_score(env.network(w)) for w in state["front_weights"][at]])


def scikit_learns_score(env, seed):
    """An independent dense network, on the same standardised training rows."""
    task, blank, split = env.task, env.network(), env.split
    model = MLPClassifier if task.classifies else MLPRegressor
    y = task.targets.argmax(axis=0) if task.classifies else task.targets[0]
    fitted = model(hidden_layer_sizes=20, max_iter=2000, random_state=seed).fit(task.inputs.T, y)
    x = np.column_stack([(split.test_columns[i.column] - i.centre) / i.scale for i in blank.inputs])
    if task.classifies:
        return np.mean(blank.classes[fitted.predict(x)] == split.test_target)
    return np.abs(blank.centre + blank.scale * fitted.predict(x) - split.test_target).mean()


def score_text(scores, classifies):
    return f"{fmean(scores):.1%}" if classifies else f"{fmean(scores):.3g}"


def cell(results, classifies=True):
    connections = fmean(result.metrics["connections"] for result in results)
    scores = [result.metrics["test_score"] for result in results]
    return f"{connections:.1f}, {score_text(scores, classifies)}"


def targets(splits=100):
    rows = []
    for data, hidden, cap in [("iris", 20, 5), ("wine", 15, 10)]:
        envs = [PruningEnv(data, hidden, seed) for seed in range(splits)]
        learners = [
            pruners.ZeroNormSearch(max_connections=cap),
            pruners.MagnitudePruning(max_connections=cap),
            pruners.OptimalBrainSurgeon(max_connections=cap),
            pruners.ZeroNormSearch(),
            pruners.CooperativeSwarms(),
            pruners.DenseNetwork(),
        ]
        cells = [cell([run(env, each, seed) for seed, env in enumerate(envs)]) for each in learners]
        rows.append([f"{data.title()} {envs[0].network().shape}", cap, *cells])
    header = [
        "Table",
        "Cap",
        "Default, capped",
        "L1 + magnitude, capped",
        "OBS, capped",
        "Default",
        "Swarms",
        "Dense",
    ]
    print_table(f"Connections and accuracy, means over {splits} splits", header, rows)


def tables():
    header = ["Table", "Splits", "Default", "L1 + magnitude", "Default at half of that"]
    rows = (
        [name, splits, *compare(data, splits)] for name, (data, splits) in other_tables().items()
    )
    print_table(
        "Other tables: connections and held-out score",
        [*header, "Size ratio", "Dense", "scikit-learn"],
        rows,
    )


def compare(data, splits):
    envs = [PruningEnv(data, 20, seed) for seed in range(splits)]
    ours, rival, dense = (
        [run(env, method(), seed) for seed, env in enumerate(envs)]
        for method in (pruners.ZeroNormSearch, pruners.MagnitudePruning, pruners.DenseNetwork)
    )
    classifies = envs[0].task.classifies
    chosen = np.array([result.metrics["connections"] for result in rival])
    sizes = np.arange(2, 2 * chosen.max())
    curves = [
        np.mean(list(map(front_scores, envs, results, [sizes] * splits)), axis=0)
        * (1 if classifies else -1)
        for results in (ours, rival)
    ]
    return [
        cell(ours, classifies),
        cell(rival, classifies),
        score_text(
            np.concatenate(list(map(front_scores, envs, ours, chosen[:, None] // 2))), classifies
        ),
        f"{size_ratio(sizes, *curves, chosen.mean()):.2f}",
        cell(dense, classifies),
        score_text(map(scikit_learns_score, envs, range(splits)), classifies),
    ]


def size_ratio(sizes, ours, theirs, chosen):
    """The connections that we need to equal the rival's mean score, as a share of what it needs.

    It is the geometric mean over the rival's scores from a quarter of its chosen size to all of it.
    """

    def needed(curve, score):
        return sizes[np.argmax(curve >= score)] if curve.max() >= score else sizes[-1]

    at = np.searchsorted(sizes, np.geomspace(max(chosen / 4, 2), chosen, 9).round())
    return geometric_mean(needed(ours, score) / needed(theirs, score) for score in theirs[at])


def ablation():
    data = {name: table for name, (table, _) in other_tables().items()}
    cases = {
        "Wine, 8": ("wine", 8, 60),
        "Digits, 60": (data["Digits"], 60, 4),
        "Moons, 8": (data["Moons with 8 idle columns"], 8, 12),
        "Friedman 3, 10 (MAE)": (data["Friedman 3 (MAE)"], 10, 12),
    }
    variants = {
        "Everything": ({}, SEARCH_SCHEDULE),
        "No growth: 1 member": ({}, None),
        "No growth: 6 members": ({"size": 6}, None),
        "No social learning": ({"imitation": False}, SEARCH_SCHEDULE),
        "No regrowth": ({"regrowth": False}, SEARCH_SCHEDULE),
        "No synthetic rows": ({"teacher": False}, SEARCH_SCHEDULE),
    }
    rows = []
    for variant, (settings, schedule) in variants.items():
        rows.append([variant])
        for table, cap, splits in cases.values():
            learner = pruners.ZeroNormSearch(max_connections=cap, choose="risk", **settings)
            envs = [PruningEnv(table, 20, seed, size_weight=0) for seed in range(splits)]
            found = [run(env, learner, seed, schedule).metrics for seed, env in enumerate(envs)]
            score = score_text(
                [metrics["test_score"] for metrics in found], envs[0].task.classifies
            )
            rows[-1].append(f"{fmean(metrics['error'] for metrics in found):.3f}, {score}")
    print_table("Ablation at a cap: training error and held-out score", ["Search", *cases], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in (targets, tables, ablation):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
