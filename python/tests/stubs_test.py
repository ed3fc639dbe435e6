"""raw_ops.pyi matches the schemas. `tools/bazel run //python/tests:stubs_test` rewrites it."""

import os
from pathlib import Path

import backtape as bt
from backtape._generate import make_stub


def test_stub_is_current():
    stub = Path(bt.__file__).with_name("raw_ops.pyi")
    if checkout := os.environ.get("BUILD_WORKSPACE_DIRECTORY"):
        stub = Path(checkout, "python/backtape/raw_ops.pyi")
        stub.write_text(make_stub())
    assert stub.read_text() == make_stub(), "raw_ops.pyi is out of date; run tools/regenerate"
