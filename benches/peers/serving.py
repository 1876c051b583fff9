"""Compare a servable with mosec, on the same two Python stages. It needs wrk, and a Python with mosec and hivemem."""

import argparse
import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from alternate import TUNED, Command, medians

MEASURE = "--measure"
PATHS = {"hivemem": "/v2/models/m/infer", "mosec": "/inference"}
ROW, ANSWER = (struct.pack("16f", *[value] * 16) for value in (3, 6))
# To hivemem it means that the body is one raw row.
HEADER = "Inference-Header-Content-Length"
SCRIPT = f"""
wrk.method, wrk.body, wrk.headers["{HEADER}"] = "POST", string.char{tuple(ROW)}, "0"
function done(all, latency)
  local failed = all.errors.status + all.errors.timeout + all.errors.read + all.errors.write + all.errors.connect
  io.write(string.format('{{"requests_per_s": %f, "p50_ms": %f, "p99_ms": %f, "failed": %d}}\\n',
    1e6 * all.requests / all.duration, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed))
end
"""


def await_the_right_answer(url: str, server: subprocess.Popen[bytes]) -> None:
    opener, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            with opener.open(urllib.request.Request(url, ROW, {HEADER: "0"}), timeout=60) as answer:
                if not answer.read().endswith(ANSWER):
                    sys.exit(f"{url} gives a wrong answer")
                return
        except OSError:
            time.sleep(0.1)
    sys.exit(f"{url} does not answer")


def measure(kind: str, work: str, batch: str, clients: str) -> None:
    """Start a server, warm it up, and print wrk's figures."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, program = f"http://127.0.0.1:{port}{PATHS[kind]}", Path(__file__).with_name("serving_server.py")
    command: Command = [*TUNED, f"SERVER={kind}", sys.executable, program, work, str(port), batch]
    with subprocess.Popen(command, stdout=sys.stderr) as server, tempfile.NamedTemporaryFile("w") as script:
        try:
            print(SCRIPT, file=script, flush=True)
            await_the_right_answer(url, server)
            for seconds in (1, 4):
                load = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "-s", script.name, url]
                figures = subprocess.run(load, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[-1]
        finally:
            server.terminate()
    if json.loads(figures)["failed"]:
        sys.exit(f"{kind} failed some requests: {figures}")
    print(figures)


def main() -> None:
    if sys.argv[1:2] == [MEASURE]:
        return measure(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    for work, clients, settings in [
        ("large", 1, [("hivemem", 1), ("mosec", 1)]),
        ("small", 64, [("hivemem", 64), ("mosec", 1), ("mosec", 16), ("mosec", 32), ("mosec", 64)]),
    ]:
        commands = {
            f"{kind}, batches of up to {batch}": [
                sys.executable,
                __file__,
                MEASURE,
                kind,
                work,
                str(batch),
                str(clients),
            ]
            for kind, batch in settings
        }
        for name, run in medians(commands, rounds).items():
            latency = f"p50 {run['p50_ms']:.2f} ms, p99 {run['p99_ms']:.2f} ms"
            print(f"{work}, {clients} at once: {name}: {run['requests_per_s']:.0f} requests/s, {latency}")


if __name__ == "__main__":
    main()
