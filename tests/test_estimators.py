"""Exports of scikit-learn, XGBoost and LightGBM, served with no manifest, against those libraries' own answers."""

import json
import warnings

import bentoml
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from playwright.sync_api import expect
from skl2onnx import to_onnx
from skl2onnx.common import data_types
from sklearn import cluster, datasets, ensemble, linear_model, neighbors, neural_network, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import ranvier
from ranvier.errors import SetupError
from support.pages import panel, pasted_calls
from support.servers import Server, assert_no_fault, assert_refused
from support.servers import ranvier as command

CLASSIFY, REGRESS = "/v1/rows/classify", "/v1/rows/regress"
RANDOM, IRIS = np.random.default_rng(0), datasets.load_iris()
ROWS = (IRIS.data + RANDOM.normal(0, 0.02, IRIS.data.shape)).astype(np.float32)
NAMES, GAPPY = IRIS.target_names[IRIS.target], np.where(RANDOM.random(ROWS.shape) < 0.1, np.nan, ROWS)
CUSTOMERS = pd.DataFrame(
    {
        "age": RANDOM.integers(18, 80, 200),
        "monthly income": np.where(RANDOM.random(200) < 0.1, np.nan, RANDOM.normal(3000, 800, 200)).astype(np.float32),
        "plan": RANDOM.choice(["basic", "plus", "pro"], 200),
        "member": RANDOM.random(200) < 0.5,
    }
)
CHURNED = np.where(CUSTOMERS.age / 40 + (CUSTOMERS.plan == "basic") - CUSTOMERS.member > 1, "yes", "no")
RECORDS = [
    {"size": float(row[2]), "kind": "ab"[int(row[1] > 3)]} | ({"tall": 1.0} if row[0] > 6 else {}) for row in ROWS
]
TEXTS = ["a good film", "good fun", "a bad film", "bad and dull"]


def churn():
    steps = (
        (preprocessing.StandardScaler(), ["age"]),
        (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["monthly income"]),
        (preprocessing.OneHotEncoder(), ["plan"]),
        ("passthrough", ["member"]),
    )
    return make_pipeline(make_column_transformer(*steps), linear_model.LogisticRegression())


def export(estimator, inputs, **options):
    library = type(estimator).__module__.partition(".")[0]
    if library != "sklearn":
        convert = getattr(onnxmltools, f"convert_{library}")
        return convert(estimator, initial_types=[("x", FloatTensorType([None, 4]))], target_opset=15, **options)
    if inputs is RECORDS:
        kind = data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([1]))
        return to_onnx(estimator, initial_types=[("record", kind)])
    if inputs is TEXTS:
        return to_onnx(estimator, initial_types=[("text", data_types.StringTensorType([None, 1]))])
    return to_onnx(estimator, inputs[:1], options=options or None)


# The estimator, what it learns from, its targets, and options for its export.
CLASSIFIERS = {
    "logistic": (linear_model.LogisticRegression(max_iter=500), ROWS, NAMES, {}),
    "doubles": (linear_model.LogisticRegression(max_iter=500), ROWS.astype(float), NAMES, {}),
    "no-zipmap": (linear_model.LogisticRegression(max_iter=500), ROWS, 10 * IRIS.target + 5, {"zipmap": False}),
    "forest": (ensemble.RandomForestClassifier(11, random_state=0), ROWS, IRIS.target == 1, {}),
    "mlp": (neural_network.MLPClassifier([8], max_iter=50, random_state=0), ROWS, NAMES, {"zipmap": False}),
    "neighbours": (neighbors.KNeighborsClassifier(3), ROWS, NAMES, {}),
    "xgboost": (xgboost.XGBClassifier(n_estimators=10, n_jobs=1), GAPPY, IRIS.target, {}),
    "xgboost-binary": (xgboost.XGBClassifier(n_estimators=10, n_jobs=1), GAPPY, IRIS.target // 2, {}),
    "lightgbm": (lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), GAPPY, NAMES, {}),
    "lightgbm-plain": (lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), GAPPY, NAMES, {"zipmap": False}),
    "churn": (churn(), CUSTOMERS, CHURNED, {}),
    "dictionary": (make_pipeline(DictVectorizer(), linear_model.LogisticRegression()), RECORDS, NAMES, {}),
    "tf-idf": (make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression()), TEXTS, [1, 1, 0, 0], {}),
}
WITHOUT_PROBABILITIES = {
    "margins": (svm.LinearSVC(), ROWS, NAMES, {}),
    "k-means": (cluster.KMeans(3, n_init=1, random_state=0), ROWS, None, {}),
}
REGRESSORS = {
    "ridge": (linear_model.Ridge(), ROWS, IRIS.target, {}),
    "neighbours-regressor": (neighbors.KNeighborsRegressor(), ROWS, 1.5 * IRIS.target, {}),
    "two-values": (linear_model.Ridge(), ROWS, ROWS[:, :2] * 3, {}),
    "xgboost-regressor": (xgboost.XGBRegressor(n_estimators=10, n_jobs=1), GAPPY, IRIS.target, {}),
    "lightgbm-regressor": (lightgbm.LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1), GAPPY, IRIS.target, {}),
}
CUSTOMER = {"age": 30, "monthly income": 2500.5, "plan": "plus", "member": True}

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estimators")
    with warnings.catch_warnings(action="ignore"):
        for name, (estimator, inputs, targets, options) in (CLASSIFIERS | WITHOUT_PROBABILITIES | REGRESSORS).items():
            onnx.save(export(estimator.fit(inputs, targets), inputs, **options), folder / f"{name}.onnx")
    backwards = onnx.load(folder / "no-zipmap.onnx")
    backwards.graph.output.append(backwards.graph.output.pop(0))
    onnx.save(backwards, folder / "probabilities-first.onnx")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(models=folder) as server:
        yield server
        assert_no_fault(server)


def results(server, path, model, inputs):
    if isinstance(inputs, np.ndarray | pd.DataFrame):
        form = "values" if isinstance(inputs, np.ndarray) else "records"
        inputs = json.loads(pd.DataFrame(inputs).to_json(orient=form, double_precision=12))
    reply = server.post(path, json={"model": model, "rows": [[x] if isinstance(x, str) else x for x in inputs]})
    assert reply.status_code == 200, reply.text
    return reply.json()["results"]


def spelled(labels):
    return [str(int(label) if isinstance(label, bool) else label) for label in np.asarray(labels).tolist()]


@pytest.mark.parametrize("name", [*CLASSIFIERS, "probabilities-first"])
def test_a_classifier_answers_as_its_library_does(server, name):
    estimator, inputs, *_ = CLASSIFIERS.get(name, CLASSIFIERS["no-zipmap"])
    given, expected = results(server, CLASSIFY, name, inputs), estimator.predict_proba(inputs)
    assert [result["label"] for result in given] == spelled(estimator.predict(inputs))
    assert list(given[0]["probabilities"]) == spelled(estimator.classes_)
    assert np.array([[*result["probabilities"].values()] for result in given]) == pytest.approx(expected, abs=1e-4)
    assert [result["confidence"] for result in given] == pytest.approx(expected.max(axis=1), abs=1e-4)


@pytest.mark.parametrize("name", WITHOUT_PROBABILITIES)
def test_margins_and_distances_are_not_passed_off_as_probabilities(server, name):
    labels = spelled(WITHOUT_PROBABILITIES[name][0].predict(ROWS))
    assert results(server, CLASSIFY, name, ROWS) == [
        {"label": x, "confidence": None, "probabilities": None} for x in labels
    ]


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_answers_as_its_library_does(server, name):
    estimator, inputs, *_ = REGRESSORS[name]
    given = np.array([result["value"] for result in results(server, REGRESS, name, inputs)])
    assert given == pytest.approx(estimator.predict(inputs), abs=1e-4)


def test_bentoml_s_client_takes_records_and_has_a_method_for_a_regressor(server):
    with bentoml.SyncHTTPClient(server.url) as client:
        assert client.classify_rows([CUSTOMER], model="churn")["results"] == results(
            server, CLASSIFY, "churn", [CUSTOMER]
        )
        assert client.regress_rows([[1, 2, 3, 4]], model="ridge")["results"] == results(
            server, REGRESS, "ridge", [[1, 2, 3, 4]]
        )


def test_every_form_of_a_row_gives_one_answer(server):
    loosely = {"id": 7, "MEMBER": 1, "Plan": "Plus ", "Monthly_Income": 2500.5, "age": 30.0}
    first, *others = results(server, CLASSIFY, "churn", [CUSTOMER, list(CUSTOMER.values()), loosely])
    table = "Customers\nMember;Note;Plan;Age;Monthly income\nTRUE;hi;plus;30;2.500,50\n"
    for how in ({"content": table, "headers": {"Content-Type": "text/csv"}}, {"files": {"file": table}}):
        others += server.post(f"{CLASSIFY}?model=churn", **how).json()["results"]
    assert others == [first] * 4


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"age": ...}, "column 'age' is missing"),
        ({"age": None}, "column 'age' is missing; expected a whole number"),
        ({"age": "30"}, "column 'age' is '30'"),
        ({"age": 30.5}, "column 'age' is 30.5"),
        ({"age": 10**30}, "column 'age' is out of range"),
        ({"plan": "gold"}, "column 'plan' is 'gold'; expected one of 'basic', 'plus', 'pro'"),
        ({"plan": ["pro", "pro"]}, "column 'plan' is a list"),
        ({"member": 2}, "column 'member' is out of range"),
    ],
)
def test_a_faulty_column_is_named_in_its_own_rows_error(server, change, words):
    row = {name: value for name, value in (CUSTOMER | change).items() if value is not ...}
    before, faulty, after = results(server, CLASSIFY, "churn", [CUSTOMER, row, CUSTOMER])
    assert (words in faulty["error"], "label" in before, before) == (True, True, after)
    assert_refused(server.post(f"{CLASSIFY}?model=churn", json={"rows": [row]}), 400, words)


@pytest.mark.parametrize("name", ["logistic", "mlp", "neighbours", "margins", "forest"])
def test_a_model_that_cannot_take_a_missing_value_never_guesses(server, name):
    assert_refused(server.post(f"{CLASSIFY}?model={name}", json={"rows": [[1, None, 2, 3]]}), 400, "[1]' is missing")


def test_a_table_names_the_line_and_column_of_a_fault(server):
    table = "age,monthly income,plan,member\n30,n/a,pro,no\n3O,1,pro,no\n"
    good, bad = server.post(f"{CLASSIFY}?model=churn", content=table).json()["results"]
    assert ("label" in good, bad) == (True, {"error": "line 3: column 'age' is '3O'; expected a number"})
    assert_refused(server.post(f"{CLASSIFY}?model=churn", content=table.replace("plan", "x")), 400, "no column 'plan'")
    assert_refused(server.post(f"{CLASSIFY}?model=logistic", content="1,2,3,4\n" * 10_001), 413, "10,000 inputs")


def test_a_matrix_whose_columns_have_no_names_takes_no_record(server):
    reply = server.post(f"{CLASSIFY}?model=logistic", json={"rows": [dict(zip("abcd", range(4), strict=True))]})
    assert_refused(reply, 400, "does not name its columns")


def test_a_model_with_several_labels_for_a_row_is_served_as_tensors_only(tmp_path):
    forest = ensemble.RandomForestClassifier(3).fit(ROWS, np.c_[IRIS.target // 2, IRIS.target % 2])
    onnx.save(export(forest, ROWS, zipmap=False), tmp_path / "two.onnx")
    with pytest.raises(SetupError, match="has no task"):
        ranvier.load(tmp_path / "two.onnx").predict(ROWS)


def test_a_manifest_may_name_the_columns_and_nothing_else(folder, tmp_path):
    (version := tmp_path / "flowers" / "1").mkdir(parents=True)
    (version / "model.onnx").write_bytes((folder / "logistic.onnx").read_bytes())
    (version / "manifest.json").write_text('{"format": 1, "columns": ["a", "b", "c", "d"]}')
    assert ranvier.load(version).predict([{"d": 0.2, "c": 1.4, "b": 3.5, "a": 5.1}])[0]["label"] == "setosa"


def test_inspect_names_the_route_and_the_columns(folder):
    assert (
        "POST /v1/rows/classify, with age, monthly_income, plan, member"
        in command("inspect", folder / "churn.onnx").stdout
    )


def test_the_openapi_document_describes_the_columns(server):
    schemas = server.get("/openapi.json").json()["components"]["schemas"]
    columns = schemas["Row.churn"]["properties"]
    assert (list(columns), columns["plan"]["enum"]) == (
        ["age", "monthly_income", "plan", "member"],
        ["basic", "plus", "pro"],
    )
    assert {"$ref": "#/components/schemas/Row.churn"} in schemas["ClassifyRowsRequest"]["properties"]["rows"]["items"][
        "anyOf"
    ]


def test_every_export_s_example_is_answered(server):
    examples = server.get("/v1/examples").json()["examples"]
    replies = {x["model"]: server.post(x["path"], json=x["body"] | {"model": x["model"]}) for x in examples}
    assert {name for name, reply in replies.items() if reply.status_code == 200 and "error" not in reply.text} == {
        *(CLASSIFIERS | WITHOUT_PROBABILITIES | REGRESSORS),
        "probabilities-first",
    }


def test_the_playground_has_a_field_for_each_column(visit, server, tmp_path):
    section = panel(page := visit(server), "Classify a row: churn")
    for name, typed in {"age": "70", "monthly_income": "", "plan": "pro"}.items():
        section.get_by_label(name).fill(typed)
    section.get_by_label("member").uncheck()
    row = {"age": 70, "monthly_income": None, "plan": "pro", "member": False}
    (expected,) = results(server, CLASSIFY, "churn", [row])
    expect(section.locator(".result p").first).to_have_text(f"yes confidence {expected['confidence']:.1%}")
    assert pasted_calls(section, tmp_path)["results"] == [expected]
    section.get_by_label("monthly_income").fill("2,5")
    expect(section.get_by_role("alert")).to_have_text("column 'monthly_income' is '2,5'; expected a number")
    expect(panel(page, "Estimate a number: two-values").locator(".answer")).to_contain_text(", ")


def test_python_takes_frames_records_and_files(folder, tmp_path):
    model, expected = ranvier.load(folder / "churn.onnx"), spelled(CLASSIFIERS["churn"][0].predict(CUSTOMERS))
    CUSTOMERS.to_csv(tmp_path / "customers.csv")
    shuffled = CUSTOMERS.iloc[:, ::-1].rename(columns=str.upper).assign(note="x")
    for inputs in (CUSTOMERS, shuffled, CUSTOMERS.convert_dtypes(), CUSTOMERS.to_dict("records"), tmp_path):
        assert [result["label"] for result in model.predict(inputs)] == expected
    unnamed = ranvier.load(folder / "logistic.onnx")
    assert unnamed.predict(pd.DataFrame(ROWS, columns=list("wxyz"))) == unnamed.predict(ROWS)
