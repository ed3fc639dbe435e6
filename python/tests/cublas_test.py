"""The search for the cuBLAS that pip installs."""

import importlib
import os

import backtape as bt


def test_importing_adds_pips_folder_from_any_entry_of_the_path(monkeypatch, tmp_path):
    packages = tmp_path / "env [é]" / "site-packages"
    for package in ("cu13", "cudnn"):
        (packages / "nvidia" / package / "lib").mkdir(parents=True)
    added = []
    add = bt._native.add_cublas_folder
    monkeypatch.setattr(bt._native, "add_cublas_folder", lambda x: (added.append(x), add(x)))
    monkeypatch.syspath_prepend(packages)
    importlib.reload(bt)
    ours = [folder for folder in added if folder.startswith(os.fsencode(tmp_path))]
    assert ours == [os.fsencode(packages / "nvidia/cu13/lib")]
