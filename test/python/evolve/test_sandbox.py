"""Each candidate here reports what it can see by raising it as an error."""

import socket

import pytest

from cake.judge import Candidate, sandbox

needs_bubblewrap = pytest.mark.skipif(not sandbox.bubblewrap(), reason="needs bubblewrap")


@pytest.fixture
def told(make_judge):
    with make_judge() as judge:
        yield lambda text: judge.feedback(judge.evaluate(Candidate(text)))


@pytest.fixture(params=[pytest.param("bubblewrap", marks=needs_bubblewrap), "limits alone"])
def confinement(request, monkeypatch):
    if request.param != "bubblewrap":
        monkeypatch.setattr(sandbox, "bubblewrap", lambda: None)
        monkeypatch.setattr(sandbox, "_can_unshare", lambda: False)
    return request.param


def test_has_limits_and_no_secrets(confinement, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a made-up key")
    result = sandbox.run(["sh", "-c", "env; ulimit -v; cat note; pwd"], {"note": "hello\n"})
    assert result.status == 0 and "made-up" not in result.stdout
    assert f"{sandbox.MEMORY_BYTES >> 10}\nhello\n" in result.stdout
    assert sandbox.describe().startswith("bubblewrap") == (confinement == "bubblewrap")
    asleep = sandbox.run(["sleep", "30"], {}, timeout_s=1)
    assert sandbox.explain(asleep, "it") == "it ran out of time"
    monkeypatch.setattr(sandbox, "FILE_BYTES", 1 << 16)
    flood = sandbox.run(["yes"], {})
    assert flood.status != 0 and len(flood.stdout) <= 1 << 16


@needs_bubblewrap
def test_sees_no_files_of_the_user_and_writes_none(told, tmp_path, task):
    (private := tmp_path / "private").write_text("private text")
    assert "FileNotFoundError" in told(f"raise Exception(open({str(private)!r}).read())")
    assert "FileNotFoundError" in told(f"open({str(task.contract_path)!r})")
    assert "Read-only" in told("import cake; open(cake.__path__[0] + '/new.py', 'w')")
    listing = "import cake, os; raise Exception(os.listdir(cake.__path__[0] + '/tactics'))"
    assert "Exception: []" in told(listing)


@needs_bubblewrap
def test_cannot_reach_a_server_on_the_host(told):
    with socket.create_server(("127.0.0.1", 0)) as server:
        said = told(f"import socket; socket.create_connection({server.getsockname()}, 5)")
    assert "ConnectionRefusedError" in said


def test_a_crash_or_nonsense_costs_one_candidate(told, make_judge, kernel):
    assert "Aborted" in told("import os; os.abort()")
    assert "MemoryError" in told(f"bytearray({2 * sandbox.MEMORY_BYTES})")
    assert "exit status 0" in told("import os; os.write(3, b'[1]'); os._exit(0)")
    with make_judge() as judge:
        noisy = judge.evaluate(kernel("import cake", "import cake; print('{')"), "translate")
    assert not noisy.refused and noisy.confinement == sandbox.describe()


def test_takes_its_helper_files_along(make_judge, kernel, tmp_path):
    text = kernel(
        "import cake", "import cake\nfrom helper import square", "value * value", "square(value)"
    ).text
    (tmp_path / "mine.py").write_text(text)
    (tmp_path / "helper.py").write_text("from deeper import square\n")
    (tmp_path / "deeper.py").write_text("def square(x):\n    return x * x\n")
    (tmp_path / "unrelated.py").write_text("")
    candidate = Candidate.from_file(tmp_path / "mine.py")
    assert list(candidate.files) == ["deeper.py", "helper.py"]
    with make_judge() as judge:
        assert 'loc("deeper.py":2' in judge.evaluate(candidate, "translate").ir
