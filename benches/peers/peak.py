"""Run a command that ends by printing a JSON object, and print that with the command's peak memory added."""

import json
import resource
import sys

from alternate import figures

if __name__ == "__main__":
    found = figures(sys.argv[1:])
    print(json.dumps({**found, "peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}))
