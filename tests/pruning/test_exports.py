"""The C file, the formula and ONNX agree with `predict`."""

import ctypes
import math
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.neural_network import MLPRegressor

from isl_envs import PrunedMLPClassifier, PrunedMLPRegressor, prune_network
from isl_envs.agents.pruners import MagnitudePruning, ZeroNormSearch

pytestmark = pytest.mark.filterwarnings("ignore:.*(far outside|never saw)")

STRICT = [
    "-std=c99",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Wdouble-promotion",
    "-Wshadow",
    "-Werror",
]
SOIL, GAPPY, CLAY = '*/ #error "é" /* ??/', "line\nbreak \\", 'cl"ay */ ??) é\\'


def table(seed):
    a, b, c, d = np.random.default_rng(seed).uniform(-1, 1, (4, 300))
    frame = pd.DataFrame({"int": a, "tanh": 1.7e9 + 100 * b, GAPPY: np.where(c > 0.6, np.nan, c)})
    frame[SOIL] = np.select([d > 0.4, d > -0.4], [CLAY, "sand"], "")
    frame.loc[:1, "int"] = 9999
    return frame, a + b + np.where(c > 0.6, -1, c) + np.select([d > 0.4, d > -0.4], [1, -1])


@pytest.fixture(scope="module")
def networks():
    frame, y = table(0)
    method = MagnitudePruning(strength=0.1, choose="risk")
    labels = np.array(['=lo"w', "mid */", "高"])[np.digitize(y, [-0.7, 0.7])]
    classifier = PrunedMLPClassifier((4, 3), method=method, random_state=0).fit(frame, labels)
    regressor = PrunedMLPRegressor(4, method=method, random_state=0).fit(frame, 1e9 + y)
    x = frame[["int"]].clip(-1, 1)
    relu = MLPRegressor(hidden_layer_sizes=8, solver="lbfgs", tol=0.01, random_state=0).fit(
        x, x["int"].abs()
    )
    return {
        "classes": classifier.front_networks_[-1],
        "number": regressor.front_networks_[-1],
        "few": regressor.with_size(3).network_,
        "constant class": classifier.with_size(0).network_,
        "constant number": regressor.with_size(0).network_,
        "relu": prune_network(
            relu, x, x["int"].abs(), method=ZeroNormSearch(moves=5), random_state=0
        ).network,
    }


def run_c(network, frame, folder):
    if not (compiler := shutil.which("cc")):
        pytest.skip("no C compiler")
    network.to_c(folder / "2 my-net.c")
    command = [compiler, *STRICT, "-O2", "-shared", "-fPIC", "2 my-net.c", "-o", "net.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    library, outputs = ctypes.CDLL(str(folder / "net.so")), len(network.output_names)
    predict, answers = library.model_2_my_net_predict, []
    for row in frame[network.columns].to_numpy(object):
        numbers = [cell for cell in row if not isinstance(cell, str)]
        texts = [cell.encode() or None for cell in row if isinstance(cell, str)]
        arguments = (
            (ctypes.c_double * len(numbers))(*numbers),
            (ctypes.c_char_p * len(texts))(*texts),
        )
        if network.classes is None:
            predict.restype = ctypes.c_double
            answers.append((predict(*arguments), None))
        else:
            names = (ctypes.c_char_p * outputs).in_dll(library, "model_2_my_net_classes")
            shares = (ctypes.c_float * outputs)()
            answers.append((names[predict(*arguments, shares)].decode(), list(shares)))
    return zip(*answers, strict=True)


def run_formula(network, frame, _):
    code, answers = compile(network.formula(), "formula", "exec"), []
    tidy = (
        frame.assign(
            **{SOIL: network.schema.columns[SOIL].read(frame[SOIL], network.schema.dialect)}
        )
        if SOIL in network.columns
        else frame
    )
    for row in tidy.to_dict("records"):
        exec(code, names := {"tanh": math.tanh, "isnan": math.isnan, "row": row, "int": row["int"]})
        answers.append((names["y"], softmax(list(names.get("score", {0: 0}).values()))))
    return zip(*answers, strict=True)


def run_onnx(network, frame, folder):
    runtime = pytest.importorskip("onnxruntime")
    network.to_onnx(folder / "m.onnx")
    session = runtime.InferenceSession(folder / "m.onnx")
    return [
        *session.run(None, {i.name: frame[i.name].to_numpy() for i in session.get_inputs()}),
        None,
    ][:2]


@pytest.mark.parametrize("run", [run_c, run_formula, run_onnx])
@pytest.mark.parametrize(
    "name", ["classes", "number", "few", "constant class", "constant number", "relu"]
)
def test_exports_agree_with_predict(networks, name, run, tmp_path):
    network, (frame, _) = networks[name], table(1)
    frame.loc[:4, SOIL], frame.loc[:1, "int"], frame.loc[5, "tanh"] = (
        ["SAND", "Sand", "NA", "rock", "?"],
        3,
        np.nan,
    )
    predicted, probabilities = run(network, frame, tmp_path)
    if network.classes is None:
        np.testing.assert_allclose(predicted, network.predict(frame), rtol=0, atol=1e-4)
    else:
        assert list(predicted) == network.predict(frame).tolist()
        np.testing.assert_allclose(probabilities, network.predict_proba(frame), atol=1e-4)


def test_the_tested_networks_use_every_kind_of_input(networks):
    for network in (networks["classes"], networks["number"]):
        names = {item.name for item in network.inputs}
        assert {"tanh", f"{GAPPY} is missing", f"{SOIL} = {CLAY}", f"{SOIL} = sand"} <= names
        assert network.inputs[0].clipped
    assert "max(0, " in networks["relu"].formula()


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("nm")), reason="no C tools")
def test_the_c_file_needs_only_the_maths_library_and_costs_what_it_says(networks, tmp_path):
    size = networks["relu"].to_c(tmp_path / "a.c")
    networks["classes"].to_c(tmp_path / "b.c")
    subprocess.run(["cc", "-c", "-fno-stack-protector", "a.c", "b.c"], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["nm", "-uj", "b.o"], cwd=tmp_path, text=True)
    assert {name.strip("_") for name in needed.split()} == {"expf", "tanhf"}
    symbols = subprocess.check_output(["nm", "-P", "-td", "a.o"], cwd=tmp_path, text=True)
    tables = [line.split() for line in symbols.splitlines() if " r " in line]
    assert sum(int(table[3]) for table in tables) == size.constants


def test_onnx_takes_timestamps_as_doubles(tmp_path):
    runtime, x = pytest.importorskip("onnxruntime"), 1.7e9 + np.arange(200.0)[:, None]
    model = PrunedMLPClassifier(2, method="dense", random_state=0).fit(x, np.arange(200) > 90)
    model.to_onnx(tmp_path / "m.onnx")
    labels, _ = runtime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": x})
    np.testing.assert_array_equal(labels, model.predict(x))
