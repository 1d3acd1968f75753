"""Troubles that people reported with other tools, run where their script lies."""

import importlib.util
import subprocess

import pytest

from uavhsi.cli import run


def test_every_reported_fault_is_right(scenes, tmp_path, monkeypatch, capsys):
    spec = importlib.util.spec_from_file_location("faults", scenes / "reported_faults.py")
    faults = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(faults)

    def in_this_process(*words):
        """The script starts a process for each command, which would take a minute in all."""
        with pytest.raises(SystemExit) as ended:
            run([str(word) for word in words])
        out, err = capsys.readouterr()
        done = subprocess.CompletedProcess(words, int(bool(ended.value.code)), out, err)
        done.text = " ".join(f"{out} {err} {ended.value.code or ''}".split())
        return done

    faults.run = in_this_process
    wrong = []
    for name, case in faults.CASES.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        if not case():
            wrong.append(name)
    assert faults.CASES and wrong == []
