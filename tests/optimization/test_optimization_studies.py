import numpy as np
from PIL import Image

from isl_envs.training import run_study, write_replay
from isl_envs.training.study.config import read


def test_the_preset_is_the_papers_experiment():
    study = read("paper-pso")
    assert study.runs == 100 and len(study.cases) == 5 * 2 * (3 + 3 * 2)
    assert {(case.env["dim"], case.env["budget"]) for case in study.cases} == {(100, 10**6)}
    growing = [case for case in study.cases if case.schedule]
    assert {(c.learner["size"], c.schedule["k"]) for c in growing} == {(1, 1), (1, 5), (1, 10)}


def test_a_study_runs_peers_on_the_users_function_and_replays(tmp_path):
    names = ["Memetic", "CMAES", "DualAnnealing", "DifferentialEvolution", "RandomSearch"]
    growing = {"learner": {"size": 1}, "schedule": {"name": "OnStagnation", "k": 1}}
    own = {"id": "isl/Objective-v0", "fun": "scipy.optimize:rosen", "bounds": [[-2, 2]] * 3}
    control = {"env": {"id": "isl/SwarmControl-v0", "budget": 400}}
    study = {
        "runs": 2,
        "env": {"budget": 400},
        "variants": {"swarm": growing},
        "problems": {
            "own": {"env": own, "variants": {"{name}": {"sweep": {"learner.name": names}}}},
            "rastrigin": {
                "env": {"id": "isl/Rastrigin-v0"},
                "variants": {"policy": control | {"learner": {"name": "FixedSchedule"}}},
            },
        },
    }
    results = run_study(study, out=tmp_path, jobs=1)
    assert len(results.summary) == 16 and (results.summary["evaluations"] == 400).all()
    medians = results.summary.query("problem == 'own'").groupby("variant")["best"].median()
    assert medians["Memetic"] < 1e-6 < medians["RandomSearch"]
    for runs in results.problem("own").runs.values():
        curves = runs[0].curves
        assert len(curves["best"]) <= 100 and (np.diff(curves["best"]) <= 0).all()
        assert (curves["best"][-1], curves["evaluations"][-1]) == (runs[0].metrics["best"], 400)
    assert any("figure-1" in path.name for path in (tmp_path / "figures").iterdir())

    for problem, variant in ("rastrigin", "swarm"), ("rastrigin", "policy"), ("own", "Memetic"):
        with Image.open(write_replay(results, problem, variant, allow_code=True)) as gif:
            assert gif.n_frames > 10
