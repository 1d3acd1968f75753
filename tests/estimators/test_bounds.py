import os
import subprocess
import sys
from pathlib import Path


def test_no_kernel_reads_or_writes_past_an_array():
    tests = Path(__file__).parents[1]
    paths = {"PYTHONPATH": os.pathsep.join(map(str, [tests.parent, tests]))}
    script = tests / "estimators" / "interpreted.py"
    done = subprocess.run(
        [sys.executable, script], env=os.environ | paths, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
