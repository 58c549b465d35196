"""What the speed scripts share."""

import os
import subprocess
import sys
import time


def seconds(*arguments: object, **environment: str) -> float:
    """How long a new Python process takes with these arguments."""
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began
