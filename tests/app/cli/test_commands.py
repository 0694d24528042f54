"""The command line, as a user runs it."""

import json
import socket

import pytest
from click import unstyle
from click.testing import CliRunner

from app.api.programs import FAILING_VIEW
from app.cli.commands import main
from app.cli.report import report


@pytest.fixture
def trace(tmp_path):
    def invoke(code, *flags):
        (tmp_path / "p.py").write_text(code, encoding="utf-8")
        patient = ["--wall-seconds=80", "--fix-seconds=60"]
        return CliRunner(env={"LC_ALL": "C"}).invoke(main, ["trace", str(tmp_path / "p.py"), *patient, *flags])

    return invoke


def test_the_report_says_what_each_line_did(run):
    code = "import torch\nx = torch.ones(2, 3)\ny = x.t()\nz = y.contiguous()\ndel z\nprint('\\x1b[2J')\n"
    lines = [" ".join(line.split()) for line in unstyle(report(run(code), "p.py")).splitlines()]
    assert lines[1:5] == [
        "2 x = torch.ones(2, 3) new 24 B",
        "3 y = x.t() view (0 B)",
        "4 z = y.contiguous() copy 24 B",
        "5 del z freed 24 B",
    ]
    assert "\\x1b[2J" in lines, "a program's escape sequences must not reach the terminal"
    assert lines[-1].endswith("48 B")


def test_check_fails_on_an_error_and_shows_the_tried_fix(trace):
    result = trace(FAILING_VIEW, "--check")
    assert result.exit_code == 1
    assert "p.py:4: RuntimeError: view size is not compatible" in result.output
    assert "- z = y.view(6)\n    + z = y." in result.output


def test_check_fails_on_a_finding(trace):
    result = trace("import torch\nx = torch.zeros(4)\nx[[0, 1]][0] = 1\nprint(x)\n", "--check", "--json", "--lang=ko")
    assert result.exit_code == 1
    (finding,) = json.loads(result.output)["findings"]
    assert (finding["code"], finding["message"].isascii()) == ("lost_write", False)


def test_a_clean_program_passes_the_check_and_can_be_written_as_a_page(trace, tmp_path):
    result = trace("a_telling_name = []", "--check", "--html", str(tmp_path / "out.html"))
    assert result.exit_code == 0
    assert "a_telling_name" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["trace", "missing.py"], "missing.py: No such file"),
        (["trace", "p.py", "--json", "--html", "out.html"], "not both"),
        (["serve", "--cpu-seconds", "soon"], "--cpu-seconds or STRIDESCOPE_CPU_SECONDS"),
        (["serve", "--sandbox", "none", "--host", "0.0.0.0"], "only loopback"),
        (["serve", "--sandbox", "none", "--trusted-proxies", "127.0.0.1"], "only loopback"),
    ],
)
def test_a_command_that_cannot_run_says_why(arguments, words):
    result = CliRunner(env={"LC_ALL": "C"}).invoke(main, arguments)
    assert result.exit_code == 2
    assert words in result.output


def test_a_port_in_use_is_named(start_server):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RuntimeError, match=r"Port \d+ is in use"):
        start_server("--port", taken.getsockname()[1], env={"LC_ALL": "C.UTF-8"})
