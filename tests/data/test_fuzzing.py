import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_damaged_input_is_read_or_refused_within_the_caps():
    command = [sys.executable, "-m", "tests.fuzzing", "3000", "0"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    outcomes = json.loads(done.stdout)
    assert outcomes["faults"] == {}
    assert min(outcomes["read"], outcomes["refused"]) > 300
