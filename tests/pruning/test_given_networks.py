"""`prune_network`, time limits and progress."""

import copy
import itertools

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_friedman1, make_moons
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

from isl_envs import PrunedMLPClassifier, prune_network
from isl_envs.agents.pruners import GradualPruning, ZeroNormSearch
from isl_envs.pruning.env import PruningEnv
from isl_envs.training.prune import methods

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MOONS, SIDES = make_moons(300, noise=0.1, random_state=0)


METHODS = [ZeroNormSearch(moves=40), GradualPruning(steps=1000)]


def fitted(kind, x, y, activation="relu"):
    model = kind(hidden_layer_sizes=(10, 6), activation=activation, solver="lbfgs", random_state=0)
    return model.fit(x, y)


def cases():
    x, y = make_friedman1(300, 6, random_state=0)
    wine, cultivars = load_wine(return_X_y=True, as_frame=True)
    return {
        "two classes": (MLPClassifier, MOONS, np.array(["up", "down"])[SIDES], "relu"),
        "named columns": (MLPClassifier, wine / wine.std() - 5, cultivars, "tanh"),
        "two numbers": (MLPRegressor, x, np.column_stack([y, 5 * x[:, 0] + 20]), "relu"),
    }


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", cases())
def test_a_scikit_learn_mlp_comes_back_smaller_and_as_good(name, method):
    kind, x, y, activation = cases()[name]
    given = fitted(kind, x, y, activation)
    before = copy.deepcopy(given.coefs_)
    pruned = prune_network(given, x, y, method=method, random_state=0)
    np.testing.assert_equal(given.coefs_, before)
    assert type(pruned.model) is kind
    assert pruned.connections == sum(map(np.count_nonzero, pruned.model.coefs_))
    assert pruned.connections < 0.7 * sum(map(np.size, before))
    assert pruned.model.score(x, y) > given.score(x, y) - 0.03
    whole = pruned.with_size(10**6).model
    np.testing.assert_allclose(
        *(getattr(m, "predict_proba", m.predict)(x) for m in (whole, given)), atol=1e-6
    )
    assert len(np.unique(pruned.with_size(0).model.predict(x), axis=0)) == 1


@pytest.mark.parametrize("ending", ["logits", "one-hot", "sigmoid", "number"])
def test_a_torch_sequential_comes_back_as_one(ending):
    torch = pytest.importorskip("torch")
    nn, outputs = torch.nn, 1 + (ending in ("logits", "one-hot"))
    torch.manual_seed(0)
    body = nn.Sequential(
        nn.Linear(2, 12), nn.ReLU(), nn.Dropout(0.1), nn.Linear(12, 8, bias=False), nn.Tanh()
    )
    given = nn.Sequential(
        nn.Flatten(),
        body,
        nn.Linear(8, outputs),
        nn.Sigmoid() if ending == "sigmoid" else nn.Identity(),
    ).eval()
    x = torch.tensor(MOONS[:, None], dtype=torch.float32)
    y = {"one-hot": np.eye(2)[SIDES], "number": 10.0 + 5 * SIDES}.get(ending, SIDES)
    pruned = prune_network(
        given, x, torch.tensor(y), method=METHODS[0], max_connections=30, random_state=0
    )
    assert [*map(type, pruned.model.modules())] == [*map(type, given.modules())]
    weights = [part for part in pruned.model.parameters() if part.ndim == 2]
    assert sum(part.count_nonzero() for part in weights) == pruned.connections <= 30
    answers = pruned.model(x).detach().numpy()
    sides = answers.argmax(axis=1) if outputs == 2 else answers[:, 0] > np.mean(y)
    assert np.mean(sides == SIDES) > 0.95
    torch.testing.assert_close(pruned.with_size(10**6).model(x).softmax(0), given(x).softmax(0))


def test_what_cannot_be_pruned_is_named():
    model = fitted(MLPClassifier, MOONS[:20], SIDES[:20])
    for arguments, message in [
        ((make_pipeline(model), MOONS, SIDES), "pass the last step"),
        ((MLPClassifier(), MOONS, SIDES), "not fitted"),
        ((copy.copy(model).set_params(activation="logistic"), MOONS, SIDES), "'relu', 'tanh'"),
        ((model, MOONS, SIDES + 1), "2, which is no class"),
        ((model, MOONS, SIDES[:9]), "y has 9 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            prune_network(*arguments)
    nn = pytest.importorskip("torch").nn
    for middle, message in [(nn.GELU(), "A GELU cannot"), (nn.Identity(), "one ReLU or Tanh")]:
        with pytest.raises(ValueError, match=message):
            prune_network(nn.Sequential(nn.Linear(2, 3), middle, nn.Linear(3, 2)), MOONS, SIDES)


def test_auto_searches_only_where_there_is_time():
    small, large = (PruningEnv((MOONS, SIDES), hidden).task for hidden in (20, (400, 400)))
    assert type(methods.Method("auto").learner(small)) is ZeroNormSearch
    assert type(methods.Method("auto").learner(large)) is GradualPruning


@pytest.fixture
def clock(monkeypatch):
    """Each look at it takes a millisecond."""
    ticks = itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: next(ticks) / 1000)
    return lambda: next(ticks) / 1000


def test_a_time_limit_ends_a_search_with_its_best_so_far_or_says_that_it_has_none(clock):
    model = PrunedMLPClassifier(5, method="search", max_seconds=0.8, random_state=0)
    with pytest.warns(UserWarning, match="max_seconds stopped the pruning in round"):
        assert model.fit(MOONS, SIDES).score(MOONS, SIDES) > 0.95
    assert clock() < 1.5
    with pytest.raises(TimeoutError, match="still preparing"):
        model.set_params(max_seconds=0.1).fit(MOONS, SIDES)


@pytest.mark.parametrize("verbose", [True, False])
def test_a_long_fit_says_how_far_it_is(verbose, monkeypatch, capsys):
    monkeypatch.setattr(methods, "_QUIET_SECONDS", 0.001)
    monkeypatch.setattr(methods, "_LINE_SECONDS", 0.001)
    PrunedMLPClassifier(5, method=METHODS[1], verbose=verbose).fit(MOONS, SIDES)
    assert (" connections\n" in capsys.readouterr().err) == verbose
