"""docs/language.md names the whole vocabulary."""

import inspect
import re
from pathlib import Path

import cake.lang

DOCS = Path(__file__).parents[3] / "docs"
PAGE, BLACKWELL = ((DOCS / name).read_text() for name in ("language.md", "blackwell.md"))


def test_every_name_is_documented():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", PAGE))
    assert set(cake.lang.__all__) - set(re.findall(r"\w+", quoted)) == set()


def test_every_optional_parameter_is_documented():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE + BLACKWELL))))
    functions = filter(inspect.isfunction, map(vars(cake.lang).get, cake.lang.__all__))
    missing = [
        f"{function.__name__}({parameter.name}=)"
        for function in functions
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is not parameter.empty and parameter.name not in words
    ]
    assert missing == []
