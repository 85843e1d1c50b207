"""Programs that were written against a release still run. Each makes its own assertions."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from frozen import lost
from names import PACKAGE, ROOT


def run(*words, **variables):
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("script", ["library.py", "client.py"])
def test_python(release, script):
    run(sys.executable, script)


def test_passes(release):
    folders = [PACKAGE, *os.get_exec_path(), Path(sys.executable).parent]
    run("bash", "passes.sh", PATH=os.pathsep.join(map(str, folders)))


def test_the_c_api(release):
    library = [f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}", "-lcake"]
    run("cc", "-std=c11", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "host.c", *library)
    run("./a.out")


def test_the_interface_of_an_export(release, command):
    command("export", "scale.py", "-o", "package")
    no_driver = r"-DCMAKE_C_FLAGS=-DCAKE_DRIVER_LIBRARY=\"./absent.so\""
    run("cmake", "-S", "package", "-B", "built", "-DBUILD_SHARED_LIBS=OFF", no_driver)
    run("cmake", "--build", "built")
    run("cc", "-Ipackage", "exported.c", "built/libscale.a", "-ldl", "-lpthread", "-lm")
    run("./a.out")


def test_commands_keep_their_statuses_and_their_keys(release, command):
    for each in json.loads(Path("commands.json").read_text()):
        printed = command(*shlex.split(each["command"]), status=each["status"])
        if "json" in each:
            assert lost(each["json"], json.loads(printed.out)) == [], each["command"]
