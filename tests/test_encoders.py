"""Hugging Face models, against transformers and sentence-transformers themselves."""

import csv
import io
import json
import shutil
from functools import cache
from pathlib import Path

import bentoml
import numpy as np
import onnx
import openai
import pytest
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from playwright.sync_api import expect
from sentence_transformers import CrossEncoder, SentenceTransformer

import ranvier
from ranvier.errors import SetupError, TooLarge
from ranvier_training.commands import pull
from support import encoders
from support.pages import assert_every_example_runs, choose, panel
from support.servers import Server, assert_no_fault, assert_refused, tensor
from support.servers import ranvier as command

TEXTS = ["The cat sat on the mat.", "Maria lives in Oslo, doesn't she?", "Café 42", " cat ", "on " * 30]
LONG = "The cat sat on the mat. " * 200
QUESTION = "Where does Maria live?"
KINDS = ("embed", "rerank", "classify", "tag", "answer", "images")


def models(kind, *hub_ids):
    return pytest.mark.parametrize("name", [kind, *(pytest.param(each, marks=pytest.mark.hub) for each in hub_ids)])


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return tmp_path_factory.mktemp("pulled")


@pytest.fixture(scope="module")
def pulled(tmp_path_factory, repository):
    """Gives the source of a model, and the model as Ranvier loads it."""

    @cache
    def pull_once(name):
        source = name if "/" in name else str(encoders.tiny(name, tmp_path_factory.mktemp("hub") / name))
        pull(source, output=repository)
        return source, ranvier.load(repository / Path(source).name)

    return pull_once


@pytest.fixture(scope="module")
def server(pulled, repository):
    list(map(pulled, KINDS))
    with Server(models=repository, api_keys="secret") as server:
        server.client.headers["Authorization"] = "Bearer secret"
        yield server
        assert_no_fault(server)


def column(results, field):
    return [result[field] for result in results]


@models(
    "embed",
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
def test_vectors_are_those_of_sentence_transformers(pulled, name):
    (source, model), texts = pulled(name), [*TEXTS, LONG]
    reference = SentenceTransformer(source)
    np.testing.assert_allclose(
        column(model.predict(texts, truncate=True), "vector"), reference.encode(texts), atol=1e-4
    )
    for prompt in filter(reference.prompts.get, reference.prompts):
        found = column(model.predict(TEXTS, prompt_name=prompt), "vector")
        np.testing.assert_allclose(found, reference.encode(TEXTS, prompt_name=prompt), atol=1e-4)


@models("rerank", "cross-encoder/ms-marco-MiniLM-L6-v2")
@pytest.mark.parametrize("query", [QUESTION, QUESTION * 130], ids=["short", "long"])
def test_scores_are_those_of_a_cross_encoder(pulled, name, query):
    (source, model), texts = pulled(name), [*TEXTS, LONG]
    expected = CrossEncoder(source).predict([(query, text) for text in texts])
    np.testing.assert_allclose(column(model.predict(texts, query=query, truncate=True), "score"), expected, atol=1e-4)


@models("classify", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")
def test_labels_are_those_of_the_pipeline(pulled, name):
    source, model = pulled(name)
    expected = transformers.pipeline("text-classification", source)(TEXTS, top_k=None)
    for result, labels in zip(model.predict(TEXTS), expected, strict=True):
        assert result["label"] == labels[0]["label"]
        assert result["probabilities"] == pytest.approx({each["label"]: each["score"] for each in labels}, abs=1e-4)


@models("tag", "dslim/bert-base-NER")
def test_entities_are_those_of_the_pipeline(pulled, name):
    source, model = pulled(name)
    pipeline = transformers.pipeline("ner", source, aggregation_strategy="first")
    for text, result in zip(TEXTS, model.predict(TEXTS), strict=True):
        expected = pipeline(text)
        assert [(x["start"], x["end"], x["label"]) for x in result["entities"]] == [
            (x["start"], x["end"], x["entity_group"]) for x in expected
        ]
        for entity in expected:
            inside = [x["confidence"] for x in result["tokens"] if entity["start"] <= x["start"] < entity["end"]]
            assert np.mean(inside) == pytest.approx(entity["score"], abs=1e-4)
    assert column(model.predict([LONG])[0]["tokens"], "text") == LONG.replace(".", " .").split()
    assert column(model.predict([["New York", "is"]])[0]["tokens"], "text") == ["New York", "is"]


@models("answer", "distilbert/distilbert-base-cased-distilled-squad")
def test_an_answer_is_the_models_likeliest_span(pulled, name):
    (source, model), text = pulled(name), "The cat sat. Maria lives in Oslo."
    given = transformers.AutoTokenizer.from_pretrained(source)(QUESTION, text, return_tensors="pt")
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(source)
    with torch.no_grad():
        found = network(**{key: x for key, x in given.items() if key != "token_type_ids" or "/" not in name})
    places = [0, *(place for place, part in enumerate(given.sequence_ids()) if part == 1)]
    spans = torch.outer(found.start_logits[0, places].softmax(0), found.end_logits[0, places].softmax(0))[1:, 1:].triu()
    first, last = (
        given.token_to_chars(places[1 + int(each)]) for each in torch.unravel_index(spans.argmax(), spans.shape)
    )
    (result,) = model.predict([text], question=QUESTION)
    assert (result["start"], result["end"], result["text"]) == (first.start, last.end, text[first.start : last.end])
    assert result["confidence"] == pytest.approx(spans.max().item(), abs=1e-4)


@pytest.mark.hub
def test_an_answer_and_a_name_are_found_far_into_a_text(pulled):
    text = f"{LONG}Maria Lopez lives in Oslo. {LONG}"
    (answer,) = pulled("distilbert/distilbert-base-cased-distilled-squad")[1].predict([text], question=QUESTION)
    (tagged,) = pulled("dslim/bert-base-NER")[1].predict([text])
    assert (answer["text"], column(tagged["entities"], "text")) == ("Oslo", ["Maria Lopez", "Oslo"])


@models("images", "microsoft/resnet-50")
@pytest.mark.parametrize("size", [(301, 200), (50, 87)])
def test_a_picture_is_named_as_the_network_names_it(pulled, name, size):
    source, model = pulled(name)
    picture = Image.open(Path(__file__).parents[1] / "docs/playground.png").convert("RGB").resize(size)
    network = transformers.AutoModelForImageClassification.from_pretrained(source).eval()
    with torch.no_grad():
        given = transformers.AutoImageProcessor.from_pretrained(source, backend="pil")(picture, return_tensors="pt")
        best = network(**given).logits[0].softmax(0).topk(3)
    expected = {network.config.id2label[int(index)]: float(share) for share, index in zip(*best, strict=True)}
    assert model.predict([picture], top=3)[0]["probabilities"] == pytest.approx(expected, abs=1e-4)


def test_a_text_that_is_too_long_is_refused_with_its_length(pulled, server):
    with pytest.raises(TooLarge, match="1,402 tokens; the model's limit is 64"):
        pulled("embed")[1].predict([LONG])
    short, long = server.post("/v1/text/classify", json={"texts": ["cat", LONG]}).json()["results"]
    assert ("label" in short, "truncate" in long["error"]) == (True, True)
    assert_refused(server.post("/v1/text/rerank", json={"query": "cat", "texts": [LONG]}), 413, "query and the text")


@pytest.mark.parametrize(
    ("route", "body", "word"),
    [
        ("rerank", {"texts": ["cat"]}, "'query'"),
        ("answer", {"texts": ["cat"]}, "'question'"),
        ("answer", {"texts": [" "], "question": "cat"}, "no words"),
        ("embed", {"texts": ["cat"], "prompt_name": "passage"}, "no prompt 'passage'"),
    ],
)
def test_a_bad_request_names_its_cause(server, route, body, word):
    assert_refused(server.post(f"/v1/text/{route}", json=body), 400, word)


def test_each_route_finds_its_model(pulled, server):
    for route, options in {"embed": {}, "rerank": {"query": "cat"}, "tag": {}, "answer": {"question": "cat"}}.items():
        reply = server.post(f"/v1/text/{route}", json={"texts": [LONG[:100]], **options}).json()
        assert reply["results"] == pulled(route)[1].predict([LONG[:100]], **options)
    Image.new("LA", (1, 5000)).save(strip := io.BytesIO(), "PNG")
    assert len(server.post("/v1/images/classify", content=strip.getvalue()).json()["results"][0]["probabilities"]) == 5


def test_openais_client_works(pulled, server):
    expected = pulled("embed")[1].predict(TEXTS)
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="secret") as client:
        for form in ({}, {"encoding_format": "float"}):  # it asks for base64 by itself
            reply = client.embeddings.create(input=TEXTS, model="someone/embed", **form)
            np.testing.assert_allclose([each.embedding for each in reply.data], column(expected, "vector"), atol=1e-5)
            assert reply.usage.total_tokens == sum(column(expected, "tokens"))
        (short,) = client.embeddings.create(input="cat", model="embed", dimensions=4).data
        assert (len(short.embedding), np.linalg.norm(short.embedding)) == (4, pytest.approx(1))
        for fault, words, asked in [
            (openai.NotFoundError, "no model", {"model": "ada"}),
            (openai.BadRequestError, "input 1: .*1,402 tokens", {"input": ["cat", LONG]}),
            (openai.BadRequestError, "token ids", {"input": [[1, 2]]}),
            (openai.AuthenticationError, "key", {"extra_headers": {"Authorization": "Bearer other"}}),
        ]:
            with pytest.raises(fault, match=words) as caught:
                client.embeddings.create(**{"input": "cat", "model": "embed"} | asked)
            assert caught.value.type.endswith("_error")


def test_tensors_of_different_lengths_share_a_run_and_get_what_they_get_alone(pulled, server):
    rows = [
        {"input_ids": [[2, *range(20, 20 + length), 3]], "attention_mask": [[mask] * (length + 2)]}
        for length, mask in ((3, 1), (5, 1), (4, 1), (50, 1), (2, 0))
    ]
    rows = [row | {"token_type_ids": [[0] * len(row["input_ids"][0])]} for row in rows]
    bodies = [{"inputs": [tensor(x[0], name=name, datatype="INT64") for name, x in row.items()]} for row in rows]
    with Server(models=pulled("embed")[1].model.path.parents[1]) as own:
        replies = own.at_once("/v2/models/embed/infer", bodies)
        assert own.metric("ranvier_batch_rows_count", model="embed") == 3  # the long one and the masked one run apart
    for row, reply in zip(rows, replies, strict=True):
        (found,), alone = reply.json()["outputs"], pulled("embed")[1].infer(row)["last_hidden_state"]
        np.testing.assert_allclose(np.reshape(found["data"], found["shape"]), alone, atol=1e-4)


@pytest.fixture
def as_on_the_hub(pulled, tmp_path):
    """A folder with no manifest, and its graph in onnx/."""
    folder = shutil.copytree(pulled("embed")[1].model.path.parent, tmp_path / "all" / "mine")
    (folder / "manifest.json").unlink()
    (folder / "onnx").mkdir()
    return folder, (folder / "model.onnx").rename(folder / "onnx/model.onnx")


def test_a_folder_of_folders_is_served_with_no_manifest(pulled, as_on_the_hub, tmp_path):
    folder, _ = as_on_the_hub
    shutil.copytree(pulled("tag")[0], folder.with_name("unexported"))
    with Server(models=folder.parent) as server:
        reply = server.post("/v1/text/embed", content="cat").json()
        assert "`ranvier pull` exports" in server.log
    assert (reply["model"], reply["results"]) == ("mine", pulled("embed")[1].predict(["cat"]))
    (tmp_path / "a.csv").write_text("id,text\n007,cat\n")
    command("predict", folder, "a.csv", "--output", "b.csv", "--set", "dimensions=2", cwd=tmp_path)
    (row,) = csv.DictReader((tmp_path / "b.csv").read_text("utf-8-sig").splitlines())
    assert (row["id"], len(row["vector"].split())) == ("007", 2)


@pytest.mark.parametrize("given", [0, 1], ids=["folder", "graph"])
def test_a_bento_carries_the_tokenizer_and_the_pooling(pulled, as_on_the_hub, given, tmp_path):
    command("bento", as_on_the_hub[given], BENTOML_HOME=str(tmp_path / "home"))
    (packed,) = tmp_path.glob("home/bentos/*/*/src/ranvier/exported_models/*")
    assert ranvier.load(packed).predict(TEXTS)[1]["vector"] == pytest.approx(
        pulled("embed")[1].predict(TEXTS)[1]["vector"]
    )


def test_each_task_has_a_bentoml_method(server):
    examples = server.get("/v1/examples").json()["examples"]
    with bentoml.SyncHTTPClient(server.url, token="secret") as client:
        for example in examples:
            method, body = getattr(client, example["task"].replace("-", "_")), example["body"]
            assert method(**body) == server.post(example["path"], json=body).json()
    assert len(examples) >= len(KINDS)


def test_a_model_that_padding_would_change_is_not_padded(as_on_the_hub):
    folder, graph = as_on_the_hub
    model = onnx.load(graph)
    for node in model.graph.node:
        node.input[:] = ["never_masked" if name == "attention_mask" else name for name in node.input]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(1), "one"))
    model.graph.node.insert(0, onnx.helper.make_node("Max", ["attention_mask", "one"], ["never_masked"]))
    onnx.save(model, graph)
    assert_alone_and_together_agree(ranvier.load(folder))


def test_a_dynamically_quantised_model_runs_each_text_alone(as_on_the_hub):
    folder, graph = as_on_the_hub
    quantize_dynamic(graph, graph)
    assert_alone_and_together_agree(ranvier.load(folder))


def assert_alone_and_together_agree(model):
    texts = ["cat", "the cat", "the cat sat", "on the mat"]
    alone = [model.predict([text])[0] for text in texts]
    np.testing.assert_allclose(column(model.predict(texts), "vector"), column(alone, "vector"), atol=1e-5)


def test_a_module_that_the_graph_lacks_is_not_skipped(as_on_the_hub, caplog):
    folder, _ = as_on_the_hub
    listed = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([*listed, {"path": "3_Dense", "type": "models.Dense"}]))
    with pytest.raises(SetupError, match="has no task"):
        ranvier.load(folder).task()
    assert "lacks the module Dense" in caplog.text


def test_pulling_runs_none_of_a_repositorys_code(pulled, tmp_path):
    folder = shutil.copytree(pulled("classify")[0], tmp_path / "sly")
    (folder / "sly.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    own_code = {"model_type": "sly", "auto_map": {"AutoConfig": "sly.Config", "AutoModel": "sly.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own_code))
    with pytest.raises(SetupError, match="custom code"):
        pull(str(folder), output=tmp_path / "models")
    assert not (tmp_path / "ran").exists()
    assert not list((tmp_path / "models/sly").iterdir())


@pytest.mark.hub
def test_a_model_with_a_graph_of_its_own_is_recorded_with_its_revision_and_licence(pulled):
    model = pulled("Xenova/all-MiniLM-L6-v2")[1]
    (origin,) = model.model.manifest.data
    assert (origin.licence, len(origin.credit.split()[-1])) == ("apache-2.0", 40)
    assert len(model.predict(["cat"])[0]["vector"]) == 384


def test_each_task_has_a_panel_and_examples_that_run(visit, server):
    page = visit(server, key="secret")
    choose(panel(page, "Classify a picture"), (Path(__file__).parents[1] / "docs/seven.png").read_bytes())
    for heading in ("Classify a picture", "Classify text", "Answer a question"):
        expect(panel(page, heading).locator(".answer").first).to_be_visible()
    expect(panel(page, "Tag text").locator("h3").first).to_contain_text("version 1")
    expect(panel(page, "Rank texts").locator(".result td").last).to_have_text("Oslo is in Norway.")
    expect(panel(page, "Compare texts").locator(".result td").first).to_have_text("1.000")
    assert "POST /v1/embeddings" in assert_every_example_runs(visit(server, "/docs", key="secret"))
