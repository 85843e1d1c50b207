"""Files, names and streams as other people have them: the same result, or the cause."""

import json
import os
import subprocess
import sys

import pytest

import cake as package
from cake.cli.main import main
from cake.compiler import calibrations
from cake.harness.flashinfer import read_definition

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
}
PORTFOLIO = """\
from cake.portfolio import Domain, Portfolio, Variants

portfolio = Portfolio(
    domain=Domain(N=(1, 4096)), shapes=6, variants=[Variants(warps=(1, 4))]
)
"""
DEFINITION = {
    "name": "copy",
    "axes": {"N": {"type": "var"}},
    "inputs": {"x": {"shape": ["N"], "dtype": "float32"}},
    "outputs": {"y": {"shape": ["N"], "dtype": "float32"}},
    "reference": "def run(x): return x",
}
FOREIGN = """\
import cake
from cake.harness import Contract, Input, Output
from cake.lang import *


@cake.kernel(grid=lambda Größe: cdiv(Größe, 32))
def ядро(入力: In[f32, "Größe"], 出力: Out[f32, "Größe"], *, \N{MICRO SIGN}=2):
    缓冲, 環 = smem(f32, 32, stages=\N{MICRO SIGN}), pipeline(2, producer="读", consumer="写")
    i = cta_id() * 32 + lane_id()
    with role("读", warps=1):
        slot = 環.acquire()
        缓冲[slot][lane_id()] = load(入力, at=i, mask=i < 入力.shape[0])
        slot.commit()
    with role("写", warps=1):
        slot = 環.wait()
        store(出力, 缓冲[slot][lane_id()], at=i, mask=i < 入力.shape[0])
        slot.release()


contract = Contract(
    arguments=[Input("入力", "f32", "Größe"), Output("出力", "f32", "Größe")],
    oracle=lambda 入力: 入力,
    small={"Größe": 100},
)
"""
# Each file, and a command that reads it.
READERS = {
    "axpy.py": "build axpy.py",
    "axpy.mlir": "build axpy.mlir",
    "axpy_contract.py": "run axpy.py --on sim --seed 1 --json",
    "axpy_portfolio.py": "portfolio axpy_portfolio.py --shapes --json",
    "card.json": "cost axpy.py --shape N=4096 --calibration card.json",
}


@pytest.fixture
def say(cake, capsys, monkeypatch):
    """Runs a command in this process, among the files of `READERS`, and returns what it printed."""
    monkeypatch.chdir(cake.folder)

    def say(words, status=0):
        capsys.readouterr()
        found = main(words.split())
        printed = capsys.readouterr()
        assert found == status, printed.out + printed.err
        return printed.out + printed.err * bool(status)

    say("build axpy.py --emit mlir -o axpy.mlir")
    (cake.folder / "axpy_portfolio.py").write_text(PORTFOLIO)
    (cake.folder / "card.json").write_text(calibrations.locate("h100").read_text())
    return say


@pytest.mark.parametrize("name", READERS)
def test_a_bom_crlf_and_tabs_change_nothing(cake, say, name):
    path, expected = cake.folder / name, say(READERS[name])
    text = path.read_text()
    for save in SAVED.values():
        path.write_bytes(save(text))
        assert say(READERS[name]) == expected


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_is_read_or_named(cake, say, name, encoding):
    path = cake.folder / name
    expected = say(READERS[name]) if name == "card.json" else None
    path.write_bytes(path.read_text().encode(encoding))
    if expected:
        assert say(READERS[name]) == expected
    else:
        assert "if it is UTF-16" in say(READERS[name], status=2)


def test_a_definition(tmp_path):
    path, text = tmp_path / "copy.json", json.dumps(DEFINITION, indent=4)
    for save in SAVED.values():
        path.write_bytes(save(text))
        assert read_definition(path) == DEFINITION
    for content, cause in [
        (text.encode("utf-16"), "UTF-16"),
        (b"[" * 100_000, "is not JSON"),
        (b"9" * 5000, "is not JSON"),
        (text.replace('"var"', '"const", "value": 8.0').encode(), "integer `value`, but is .*8.0"),
    ]:
        path.write_bytes(content)
        with pytest.raises(package.UsageError, match=cause):
            read_definition(path)


def test_ir_text_with_a_bom():
    assert package.check('\ufeffcake.kernel @k() target "sm_90a" warps 1 {}').verdict == "pass"


@pytest.mark.parametrize("name", [name for name in READERS if "portfolio" not in name])
def test_an_ending_in_capitals(cake, say, name):
    words = READERS[name] + " --contract axpy_contract.py" * ("contract" in name)
    expected, path = say(words), cake.folder / name
    capitals = path.rename(path.with_suffix(path.suffix.upper()))
    assert say(words.replace(name, capitals.name)) == expected


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("check RMSNORM", "did you mean `rmsnorm`"),
        ("explain EARLY-RELEASE", "did you mean `early-release`"),
        ("manual GUIDE", "did you mean `guide`"),
        ("check axpy.py --target SM_90A", "the targets are sm_90a"),
        ("check axpy.py --shape n=4", "the sizes are: N"),
    ],
)
def test_a_name_in_capitals(say, words, advice):
    assert advice in say(words, status=2)


@pytest.mark.parametrize("folder", ["папка", os.fsdecode(b"caf\xe9")], ids=["utf-8", "latin-1"])
def test_names_outside_ascii(cake, say, folder):
    (cake.folder / folder).mkdir()
    (cake.folder / folder / "ядро.py").write_text(FOREIGN, encoding="utf-8")
    kernel = f"{folder}/ядро.py"
    assert say(f"run {kernel} --on sim --shape Größe=70").startswith("ядро Größe=70")
    say(f"build {kernel} --emit cubin -o {folder}/ядро.cubin")
    say(f"cost {kernel} --shape Größe=70 --html {folder}/ядро.html")
    say(f"export {kernel} -o {folder}/包")
    assert "<3x32xf32" in say(f"build {kernel} --set \N{MICRO SIGN}=3 --emit mlir")


def test_a_size_that_python_would_spell_otherwise(cake, say):
    decomposed = FOREIGN.replace("ö", "o\N{COMBINING DIAERESIS}")
    (cake.folder / "k.py").write_text(decomposed, encoding="utf-8")
    assert "is not how Python spells that name" in say("check k.py", status=1)


def test_a_locale_without_those_letters(cake):
    (cake.folder / "k.py").write_text(FOREIGN, encoding="utf-8")
    result = cake("run", "k.py", "--on", "sim", PYTHONIOENCODING="ascii")
    assert "Gr\\xf6\\xdfe=100 in the simulator: correct" in result.stdout


@pytest.mark.parametrize("size", ['"1024"', "1024.0", "-1"])
def test_a_shape_of_other_than_whole_numbers(cake, say, size):
    cake.edit("axpy_contract.py", '{"N": 1024}', f'{{"N": {size}}}')
    assert "the size `N` needs a whole number" in say("run axpy.py --on sim", status=2)


def test_a_budget_can_be_raised(say):
    assert say("check axpy.py --budget 40000000").startswith("pass")


@pytest.mark.parametrize(
    "words",
    [
        "build axpy.py -o /dev/full",
        "cost axpy.py --shape N=64 --html /dev/full",
        "export axpy.py -o /dev/full",
        "mutate axpy.py --sample 1 --save /dev/full",
        "portfolio axpy_portfolio.py --on cost --out /dev/full",
    ],
)
def test_an_output_that_cannot_be_written(say, words):
    assert "/dev/full" in say(words, status=2).splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("explain >&-", 0),
        ("explain --json >/dev/full", 2),
        ("explain nothing 2>/dev/full", 2),
        ("explain nothing 2>&-", 2),
        ("explain >&{closed}", 2),
    ],
)
def test_a_stream_that_cannot_be_written(cake, line, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = ["bash", "-c", f'"$0" -m cake {line.format(closed=writer)}', sys.executable]
    result = subprocess.run(command, env=cake.environment, capture_output=True, pass_fds=[writer])
    os.close(writer)
    assert (result.returncode, result.stdout) == (status, b"")
    assert b"Traceback" not in result.stderr and b"Exception" not in result.stderr
