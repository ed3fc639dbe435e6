"""Each conformance case as a test, on BACKTAPE_TEST_DEVICE or else the host."""

import json
import os
import sys

import pytest

import backtape as bt
from python.conformance import run


@pytest.mark.parametrize("case", run.load([run.CASES]), ids=lambda case: case["id"])
def test_case(case):
    with bt.device(os.environ.get("BACKTAPE_TEST_DEVICE", "CPU:0")):
        run.check(bt, case)


@pytest.mark.parametrize("expects_error", [False, True])
def test_a_missing_op_fails(expects_error):
    case = {"id": "missing", "op": "NoSuchOp", "args": {}, "error": expects_error}
    # A skip is not an Exception, and would otherwise skip this test too.
    with pytest.raises((run.MismatchError, pytest.skip.Exception)) as raised:
        test_case(case)
    assert raised.type is run.MismatchError
    assert "no op NoSuchOp" in str(raised.value)


def test_one_missing_op_fails_the_command(tmp_path, monkeypatch, capsys):
    good = run.load([run.CASES])[0]
    (tmp_path / "two.jsonl").write_text(
        json.dumps(good) + "\n" + json.dumps(good | {"op": "NoSuchOp"})
    )
    monkeypatch.setattr(sys, "argv", ["run.py", str(tmp_path)])
    assert run.main() == 1
    assert capsys.readouterr().out.endswith("1 passed, 1 failed\n")


def test_a_folder_or_a_file_without_cases_fails(tmp_path):
    with pytest.raises(ValueError, match="has no cases"):
        run.load([run.CASES, tmp_path])
    (tmp_path / "empty.jsonl").touch()
    with pytest.raises(ValueError, match=r"empty\.jsonl has no cases"):
        run.load([run.CASES, tmp_path])
