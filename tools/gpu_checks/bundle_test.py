"""The bundle's runner, and its quicker sections on the simulated GPU."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tools.gpu_checks import run_sections
from tools.gpu_checks.run_sections import Job, Section

HERE = Path("tools/gpu_checks")
NO_LIMIT = float("inf")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    for name in ("bin", "checks"):
        (folder / name).mkdir()
    shutil.copy(HERE / "run_sections.py", folder / "run")
    for script in HERE.glob("*.py"):
        shutil.copy(script, folder / "checks")
    (folder / "bin/op_table").symlink_to((HERE / "op_table").absolute())
    (folder / "python").symlink_to(Path(os.environ["PACKAGE"]).absolute())
    return folder


def run(bundle, *arguments, **variables):
    command = [sys.executable, bundle / "run", *arguments]
    environment = os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("section", ["training", "dlpack", "runtime", "shapes"])
def test_a_section_passes_each_of_its_checks(bundle, section):
    result = run(bundle, "--simulated", section)
    checks = (HERE / f"{section}_test.py").read_text().count("def test_")
    # Finding the device is a check too.
    ending = f"Nothing ran on a GPU.\n0 skipped\n{checks + 1} passed, 0 failed\n"
    assert (result.returncode, result.stdout[-len(ending) :]) == (0, ending), result.stdout


def test_it_fails_without_a_gpu(bundle):
    result = run(bundle, CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "0 passed, 1 failed")


def test_ctrl_c_ends_the_run_with_its_totals(bundle):
    command = [sys.executable, bundle / "run", "--simulated", "ops", "large"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "== ops\n" in process.stdout
        process.send_signal(signal.SIGINT)
        output = process.stdout.read()
    assert process.returncode == 3
    assert re.search(r"enlarged 1/\d: SKIPPED.*\n\d+ passed, 0 failed\n$", output, re.DOTALL)


def test_the_default_run_is_in_order_of_value_and_under_eight_minutes():
    options = run_sections.parse_options([])
    assert list(options.sections)[:4] == ["training", "conformance", "benchmarks", "ops"]
    assert "sanitizer" not in options.sections
    assert options.seconds < 8 * 60


def job(program):
    return Job("job", [sys.executable, "-u", "-c", program])


def test_a_job_that_is_cut_short_keeps_its_totals_and_is_not_passed(capsys):
    # Its child holds the pipe open, and has to end too.
    slow = job("import os, time; print('3 passed, 0 failed'); os.fork(); time.sleep(3600)")
    quick = job("print('1 passed, 0 failed')")
    sections = {"slow": Section(lambda: [slow], 1), "quick": Section(lambda: [quick], 99)}
    totals = run_sections.run_sections(sections, time.monotonic() + 500)
    assert run_sections.report(totals) == 3
    output = capsys.readouterr().out
    assert "job: CUT SHORT, 3 passed" in output
    assert output.endswith("1 skipped\n4 passed, 0 failed\n")


def test_output_is_not_held_back(monkeypatch, tmp_path):
    seen = tmp_path / "seen"
    monkeypatch.setattr(run_sections, "_say", lambda line: line == "a row" and seen.touch())
    program = f"""
import os, time
print("a row")
while not os.path.exists({str(seen)!r}):
    time.sleep(0.01)
print("1 passed, 0 failed")
"""
    assert run_sections.run_job(job(program), time.monotonic() + 60) == {"passed": 1, "failed": 0}


@pytest.mark.parametrize(
    "program", ["", "print('2 passed, 0 failed'); exit(3)", "print('2 passed, 1 failed')"]
)
def test_a_silent_job_a_crash_and_a_failed_check_all_fail(program):
    assert run_sections.report(run_sections.run_job(job(program), NO_LIMIT)) == 1


def test_a_section_that_cannot_run_is_not_passed(monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    sections = run_sections.parse_options(["sanitizer"]).sections
    assert run_sections.report(run_sections.run_sections(sections, NO_LIMIT)) == 3
    assert "SKIPPED, since compute-sanitizer is not installed" in capsys.readouterr().out


def test_the_packages_have_machine_code_for_the_current_cards():
    """Code for sm_XY runs on a GPU of the same X and a Y that is no lower."""
    (line,) = re.findall("^build:package .*", Path(".bazelrc").read_text(), re.MULTILINE)
    built = [divmod(int(number), 10) for number in re.findall(r"sm_(\d+)", line)]
    cards = {"RTX 20": 75, "A100": 80, "RTX 30": 86, "RTX 40": 89, "H100": 90, "B200": 100}
    for card, number in (cards | {"RTX 50": 120}).items():
        assert any(x == number // 10 and y <= number % 10 for x, y in built), card
