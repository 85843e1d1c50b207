"""A loaded file gets the helpers that lie beside it, as they are now."""

import sys
import types

import pytest

from cake import UsageError
from cake.harness.loading import load_module


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return folder / "main.py"


def test_helpers_of_one_name_stay_apart(tmp_path):
    main = "from tiling import WIDTH\ndef later():\n    import tiling\n    return tiling.WIDTH"
    paths = [write(tmp_path / str(n), main=main, tiling=f"WIDTH = {n}") for n in (64, 128)]
    modules = list(map(load_module, paths))
    assert [(module.WIDTH, module.later()) for module in modules] == [(64, 64), (128, 128)]
    assert "tiling" not in sys.modules


def test_the_programs_own_module_is_shared_only_if_it_is_that_file(tmp_path, monkeypatch):
    own = types.ModuleType("tiling")
    own.__file__, own.WIDTH = str(tmp_path / "own/tiling.py"), 1
    monkeypatch.setitem(sys.modules, "tiling", own)
    files = {"main": "from tiling import WIDTH", "tiling": "WIDTH = 2"}
    assert load_module(write(tmp_path / "other", **files)).WIDTH == 2
    assert load_module(write(tmp_path / "own", **files)).WIDTH == 1
    assert sys.modules["tiling"] is own


def test_a_change_in_a_helpers_helper_is_seen(tmp_path):
    path = write(tmp_path, main="from near import N", near="from far import N", far="N = 1")
    assert load_module(path) is load_module(path)
    write(tmp_path, far="N = 2")
    assert load_module(path).N == 2
    (tmp_path / "far.py").unlink()
    with pytest.raises(UsageError, match=r"near\.py:1: ModuleNotFoundError"):
        load_module(path)


def test_helpers_may_import_each_other(tmp_path):
    path = write(tmp_path, main="import ping", ping="import pong", pong="import ping")
    ping = load_module(path).ping
    assert ping.pong.ping is ping is load_module(path).ping


def test_a_file_does_not_hide_cake_or_what_python_has_loaded(tmp_path):
    module = load_module(write(tmp_path, main="import cake, types", cake="1 / 0", types="1 / 0"))
    assert (module.cake, module.types) == (sys.modules["cake"], types)
