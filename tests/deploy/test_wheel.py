"""A wheel built from just what the image's build is given serves the whole product, away from the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile

from tests.server import ROOT


def test_the_wheel_serves_the_page_and_runs_programs(tmp_path, start_server):
    source, installed = tmp_path / "source", tmp_path / "installed"
    source.mkdir()
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("vendor", "__pycache__"))
        else:
            shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=source, check=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    assert {path.name for path in installed.iterdir() if path.suffix != ".dist-info"} == {"app", "engine"}

    server = start_server(cwd=installed)
    assert server.run("import sys, torch\nprint(sys.modules['engine'].__file__)")["stdout"].startswith(str(installed))
    files = set(re.findall(r'"(/static/[^"]+\.\w+)"', server.http.get("/").text))
    assert any("/vendor/" in path for path in files)
    assert [path for path in files if server.http.get(path).status_code != 200] == []
    assert server.http.get("/api/v1/lessons").json()
