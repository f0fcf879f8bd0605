"""Reading tables, `isl prune`, `isl predict`, and a study's report."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from typer.testing import CliRunner

from isl_envs.tables.dataset import from_table
from isl_envs.tables.dialect import Dialect
from isl_envs.tables.encoding import choose_inputs
from isl_envs.tables.files import read_table
from isl_envs.training.cli import app

CLEAN = "size,colour,price\n1.5,dark red,1200.5\nNA,blue,-3\n2.25,,0.125\n"
SHARED = Path(os.environ.get("ISL_DATA_DIR", "/-"))


@pytest.fixture
def read(tmp_path):
    def read(text, **dialect):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", Dialect(**dialect))

    return read


def isl(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200.5", '"1,200.5"').replace("-3", "−3"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "Prices\n\n" + CLEAN + "\nFrom the shop's records\n",
        "Prices,,\n,,\n" + CLEAN,
        "Prices, March\n" + CLEAN,
    ],
)
def test_other_ways_of_writing_a_table_read_the_same(read, text):
    columns = {name: cells.tolist() for name, cells in read(text).columns.items()}
    expected = {
        "size": [1.5, np.nan, 2.25],
        "colour": ["dark red", "blue", ""],
        "price": [1200.5, -3, 0.125],
    }
    np.testing.assert_equal(columns, expected)


def test_a_file_without_a_header_keeps_its_first_row(read):
    table = read(CLEAN.partition("\n")[2])
    assert table.columns["3"].tolist() == [1200.5, -3, 0.125]
    assert "no header" in table.notes[0]
    assert len(read("a,x\nb,y\na,y\n").lines) == 3


def test_a_row_of_missing_cells_is_a_row(read):
    assert read("a,b\n1,2\nNA,NA\n,\n3,4\n").lines.tolist() == [2, 3, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n\n3,inf\n", "line 4 has an infinite value in column 'b'"),
        ('a,b\n"1,234",x\n7,y\n', "decimals or thousands"),
        ("a,a\n1,2\n", "two columns are called 'a'"),
        ("Title\na,b\n1,2\n3,4\n3,4,5\n", "line 5"),
        ("a,b\n" + "".join(f"{i}.5,1\n" for i in range(9)) + "oops,1\n", "line 11 has 'oops'"),
        ("größe,b\n1,2\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_an_unreadable_file_gets_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (30, "same", "only one class"),
        (30, "clas", "Did you mean 'class'"),
        (4, "class", "at least 10"),
        (30, "name", "its own"),
    ],
)
def test_an_unusable_target_gets_its_cause(read, rows, target, message):
    text = "name,same,class\n" + "".join(f"n{i},7,{i % 2}\n" for i in range(rows))
    with pytest.raises(ValueError, match=message):
        from_table(read(text), target)


def test_dates_and_codes_are_text_but_prices_are_not_read_as_categories(read):
    rows = "".join(f"0{i}.02.2020,#{i},{i}\n" for i in range(1, 9))
    assert [cells.dtype.kind for cells in read("a,b,c\n" + rows).columns.values()] == [*"OOf"]
    with pytest.raises(ValueError, match=r"line 2 has '\$1'"):
        read("a,b,c\n" + rows.replace("#", "$"))


def test_two_spellings_of_a_value_get_a_warning(read):
    notes = from_table(read("x,y\n" + "1,yes\n2,no\n3,No.\n" * 4), "y").notes
    assert "Warning: 'no' and 'No.' count as different values of 'y'." in notes


def test_identifiers_are_left_out_and_rare_levels_get_no_input(read):
    rows = [f"{i},u{i},{i * 7919 % 1009},t{i % 100},{i * 7 % 13},{i * 0.37}\n" for i in range(400)]
    table = read("row,user,CaseId,town,age,y\n" + "".join(rows))
    dataset = from_table(table, "y")
    assert (list(dataset.columns), dataset.classifies) == (["town", "age"], False)
    assert len(choose_inputs(dataset.columns)) == 33
    assert list(from_table(table, "y", keep=["row"], drop=["town"]).columns) == ["row", "age"]


@given(st.text(alphabet='01.,;"\n -ae\t#', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        table = read_table(path)
    except ValueError as error:
        assert "any.csv" in str(error)
        return
    assert {len(cells) for cells in table.columns.values()} == {len(table.lines)}


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    """Iris with hostile names, a text column that the classes need, gaps and an identifier."""
    folder, (x, y) = tmp_path_factory.mktemp("prune"), load_iris(return_X_y=True)
    table = pd.DataFrame({"<script>$x^$": x[:, 3], "noise": x[::-1, 1], "Id": np.arange(150)})
    table["soil"] = np.where(y == 2, "clay", np.where(np.arange(150) % 2, "sand", "peat"))
    table["kind"] = np.array(["=1+1", "b", "c"])[y]
    table.iloc[100::5, 0] = np.nan
    table.to_csv(folder / "t.csv", index=False)
    pytest.importorskip("onnx")
    result = isl(
        "prune",
        folder / "t.csv",
        "--target",
        "kind",
        "--out",
        folder,
        "--hidden",
        5,
        "--onnx",
        "--missing",
        "-999",
    )
    return folder, table, result.stdout


def test_prune_says_what_it_did_and_keeps_names_as_text(pruned):
    folder, _, printed = pruned
    for words in ["separated by commas", "Left out 'Id'", "Chose classification", "dense"]:
        assert words in printed
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;script&gt;$x^$" in page
    assert "<script>" not in page


def test_predict_and_onnx_agree_with_the_truth(pruned):
    folder, table, _ = pruned
    result = isl("predict", folder, folder / "t.csv", "--probabilities")
    predicted = pd.read_csv(io.StringIO(result.stdout))
    assert predicted["kind"].tolist() == table["kind"].replace("=1+1", "'=1+1").tolist()
    session = pytest.importorskip("onnxruntime").InferenceSession(folder / "model.onnx")
    labels, probabilities = session.run(
        None, {i.name: table[i.name].to_numpy() for i in session.get_inputs()}
    )
    assert labels.tolist() == table["kind"].tolist()
    np.testing.assert_allclose(probabilities, predicted.iloc[:, 1:], atol=1e-5)


def test_predict_takes_other_layouts_and_names_what_is_lacking(pruned):
    folder, table, _ = pruned
    path, expected = folder / "new.csv", isl("predict", folder, folder / "t.csv").stdout
    table.drop(columns="kind").to_csv(path, index=False, header=False, sep=";", decimal=",")
    assert isl("predict", folder, path).stdout == expected
    table.to_csv(path, index=False, na_rep="-999")
    assert "is missing in 10 rows" in isl("predict", folder, path).stderr
    table[["soil", table.columns[0]]].replace("peat", "rock").rename(columns=str.upper).to_csv(path)
    assert "never saw, such as 'rock'" in isl("predict", folder, path).stderr
    table.drop(columns="soil").to_csv(path, index=False)
    with pytest.raises(ValueError, match="lacks 'soil'"):
        isl("predict", folder, path)


@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [("penguins.csv", "species", (344, 7)), ("winequality-red.csv", "quality", (1599, 11))],
)
def test_real_files_read_as_they_are(name, target, shape):
    if not (SHARED / name).exists():
        pytest.skip(f"ISL_DATA_DIR has no {name}")
    dataset = from_table(read_table(SHARED / name), target)
    assert (len(dataset.target), len(dataset.columns)) == shape


def test_a_study_stands_beside_the_paper_and_replays(tmp_path):
    (tmp_path / "s.toml").write_text(
        """
        runs = 2
        rounds = 60
        reference = "swarms"
        problems.iris.env = { id = "isl/Pruning-v0", data = "iris", hidden = 10 }
        variants.swarms = {}
        variants.obs.learner = { name = "OptimalBrainSurgeon", choose = "risk" }
        """
    )
    isl("run", tmp_path / "s.toml", "--out", tmp_path / "out", "--jobs", 1)
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    pruned = summary.groupby("variant")["connections_pruned"].mean()
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert f"{pruned['swarms']:.1f} (45)" in page
    assert f"{pruned['obs']:.1f} (41)" in page
    assert isl("replay", tmp_path / "out").exit_code == 0
    assert list((tmp_path / "out").rglob("*.gif"))


def test_no_model_or_study_is_overwritten_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_iris(as_frame=True).frame.set_axis(list("abcde"), axis=1).to_csv("t.csv", index=False)
    quick = "prune", "t.csv", "--method", "dense", "--hidden", 2, "--target"
    isl(*quick, "e")
    first = Path("results/t/model.npz").read_bytes()
    assert "results/t-2" in isl(*quick, "a").output
    with pytest.raises(ValueError, match="would overwrite"):
        isl("predict", "results/t", "t.csv", "--out", "results/t/model.npz")
    Path("results/t/about.json").touch()
    with pytest.raises(ValueError, match="holds a study"):
        isl(*quick, "a", "--out", "results/t")
    assert Path("results/t/model.npz").read_bytes() == first
