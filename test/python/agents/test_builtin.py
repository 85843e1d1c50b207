"""The built-in agent, on the official SDKs, against a loopback server."""

import hashlib
import json
import sys

import pytest
from loopback import KEY, MODEL, Fail, Say, Service
from samples import RIGHT, UNSAFE, all_text

from cake.agents import models
from cake.evolve import read_run
from cake.judge import sandbox

SUBMIT = Say([("submit", {"source": RIGHT})])


@pytest.fixture(params=["anthropic", "openai"])
def service(request, monkeypatch):
    pytest.importorskip(request.param)
    server = Service()
    server.provider, prefix = request.param, request.param.upper()
    monkeypatch.setenv(f"{prefix}_BASE_URL", server.url + "/v1" * (request.param == "openai"))
    monkeypatch.setenv(f"{prefix}_API_KEY", KEY)
    yield server
    server.stop()


@pytest.fixture
def evolve(cake, service):
    def run(*script, options=(), status=0, model=MODEL):
        service.script += script
        words = ["--model", f"{service.provider}:{model}", *options]
        return cake("evolve", "double_contract.py", "--out", "run", *words, status=status)

    return run


def test_a_kernel_is_checked_mended_and_submitted(evolve, service, folder):
    leak = "import os\nraise SystemExit(repr(dict(os.environ)))\n"
    summary = evolve(
        Say([("check", {"source": leak}), ("check", {"source": UNSAFE + f"# {KEY}\n"})]),
        Say([("explain", {"rule": "out-of-bounds"}), ("edit", {"old": "i <= x", "new": "i < x"})]),
        Say([("submit", {"settings": {"warps": 2}, "note": "mended"})], tokens=70),
        Say(text=f"Done, with {KEY}."),
    )
    environment, finding, page, _, result = service.results
    assert "PYTHONHASHSEED" in environment and "API_KEY" not in environment
    assert "[out-of-bounds]" in finding and page.startswith("# out-of-bounds")
    assert result.startswith("c0001: passed")
    assert summary["best"]["settings"] == {"warps": 2}
    spent = summary["spent"]
    assert spent["input_tokens"] == sum(read for read, _ in service.billed)
    assert spent["output_tokens"] == 370
    assert "What makes a Hopper kernel fast" in json.dumps(service.requests[0])
    assert KEY not in all_text(folder / "run")


def test_bad_calls_are_answered(evolve, service):
    calls = [("bench", {}), ("check", {"kernel": "gemm_bf16"}), ("check", {"source": 3})]
    calls += [("submit", {}), ("edit", {"old": "a", "new": "b"}), ("manual", {"page": "../x"})]
    if service.provider == "openai":
        calls.append(("check", '{"source": '))
    evolve(Say(calls), Say(), Say(), status=1)
    expected = ["no tool `bench`", "has no `kernel`", "JSON string", "needs the kernel's `source`"]
    expected += ["no kernel to edit", "no page `../x`", "a JSON object"]
    assert len(service.results) == len(calls)
    assert all(part in text for part, text in zip(expected, service.results, strict=False))
    assert "Only `submit` counts" in json.dumps(service.requests[-1])


def test_passing_faults_are_retried(evolve, service):
    faults = [Fail(429), Fail(500), Fail(529), Say(end="error"), Say(end="dropped")]
    evolve(*faults, Say(), Say(), status=1)
    assert len(service.requests) == 7


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([Fail(429)] * (models.RETRIES + 1), "still over the rate limit"),
        ([Fail(529)] * (models.RETRIES + 1), "still failing or overloaded"),
        ([Fail(403)], "may not use this model"),
        ([Fail(413)], "the task alone does not fit"),
        ([Say(end="error")] * 3, "the reply broke off: Overloaded"),
        ([Say(end="refused", text="I cannot.")], "refused to answer: I cannot."),
        ([Say(SUBMIT.calls, tokens=40_000)] * 3, "raise --reply-tokens"),
    ],
)
def test_a_lasting_fault_is_told_plainly(evolve, service, script, message):
    said = evolve(*script, status=2)
    assert message in said and "the same command resumes it" in said
    assert not service.script


def test_mistakes_in_the_set_up_are_told_plainly(evolve, service, monkeypatch, folder):
    variable = f"{service.provider.upper()}_API_KEY"
    assert "no such model" in evolve(model="other", status=2)
    assert "100000 > 64000" in evolve(options=["--reply-tokens", 100_000], status=2)
    # The server repeats the key in its refusal, as real ones do in part.
    monkeypatch.setenv(variable, "another-dummy-key")
    said = evolve(status=2)
    assert f"check {variable}" in said
    assert "another-dummy-key" not in said + all_text(folder / "run")
    monkeypatch.setattr(sys.modules[f"{models.__name__}.{service.provider}"], "RETRIES", 0)
    service.stop()
    assert f"no answer from {service.url}" in evolve(status=2)
    monkeypatch.delenv(variable)
    assert f"needs an API key in {variable}" in evolve(status=2)
    monkeypatch.delitem(sys.modules, f"{models.__name__}.{service.provider}")
    monkeypatch.setitem(sys.modules, service.provider, None)
    assert f"pip install 'cake-ir[{service.provider}]'" in evolve(status=2)


def test_a_run_resumes_after_an_error_with_what_it_had(evolve, service, folder):
    evolve(SUBMIT, Fail(401), status=2)
    assert read_run(folder / "run").best.id == "c0001"
    summary = evolve(Say())
    assert json.dumps(RIGHT)[1:-1] in json.dumps(service.requests[-1])
    assert summary["spent"]["candidates"] == 1
    assert summary["spent"]["output_tokens"] == 200


def test_each_budget_of_tokens_holds(evolve, service):
    ask = Say([("manual", {})])
    summary = evolve(ask, ask, ask, options=["--output-tokens", 250], status=1)
    assert "250 output tokens" in summary["stopped"]
    assert summary["spent"]["output_tokens"] == 250
    limit = summary["spent"]["input_tokens"] + int(2.6 * service.billed[0][0])
    options = ["--output-tokens", 10**6, "--input-tokens", limit]
    summary = evolve(ask, ask, ask, options=options, status=1)
    assert f"{limit} input tokens" in summary["stopped"]
    assert summary["spent"]["input_tokens"] <= limit
    assert len(service.script) == 1


def test_a_full_context_starts_a_new_conversation_with_the_draft(evolve, service):
    service.context = 9000
    calls = [("check", {"source": RIGHT}), ("manual", {"page": "language"})]
    evolve(Say([*calls, calls[1]]), Say([("submit", {})]), Say())
    assert len(service.requests) == 4
    assert "The last kernel given" in json.dumps(service.requests[2])
    assert service.results[0].startswith("c0001: passed")


def test_an_experiment_gives_the_model_only_its_arms_pages(cake, service, folder):
    if sandbox.bubblewrap() is None:
        pytest.skip("needs bubblewrap, and a host that allows namespaces")
    calls = [("manual", {"page": "language"}), ("manual", {"page": "cli"}), ("cost", {})]
    service.script += [Say(calls), Say(), Say()]
    words = ["--model", f"{service.provider}:{MODEL}", "--family", "matmul", "--arms", "bare"]
    (run,) = cake("experiment", "double_contract.py", "--out", "study", "--runs", 1, *words)["runs"]
    assert (run["sealed"], run["output_tokens"], run["tool_calls"]) == (True, 300, 3)
    language, *refusals = service.results
    assert "def gemm(" not in language and all(text.startswith("error") for text in refusals)
    given = json.loads((folder / "study/bare-1/manifest.json").read_text())["given"]
    assert [entry["path"] for entry in given] == ["manual/guide.md", "manual/language.md"]
    assert given[1]["sha256"] == hashlib.sha256(language.encode()).hexdigest()
