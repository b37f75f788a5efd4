"""Run a command, then print its wall time and peak memory as a last line of JSON.

A child's peak memory includes its parent's at the fork, so the parent is this small process.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:])
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    print("\n" + json.dumps({"seconds": seconds, "peak_mb": peak / 1e6}))
    sys.exit(status)
