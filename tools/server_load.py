"""Load `slrzoo serve` on loopback: its rate, latency and memory, and whether each answer is `predict`'s.

Beside the clients, one more sends rubbish, oversized uploads and half a request, in turn.

    python tools/server_load.py MODEL CLIP...
"""

import argparse
import json
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import requests

SLRZOO = [sys.executable, "-m", "slrzoo"]
UPLOAD_MB = 5


def direct_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # no proxy
    return session


def client(address: str, expected: list[tuple[Path, dict]], until: float) -> list[tuple[str, float]]:
    session, results, clips = direct_session(), [], cycle(expected)
    while (began := time.monotonic()) < until:
        path, answer = next(clips)
        reply = session.post(f"{address}/predict", files={"file": (path.name, path.read_bytes())})
        kind = "busy" if reply.status_code == 503 else "equal" if reply.json() == answer else "DIFFERENT"
        results.append((kind, time.monotonic() - began))
    return results


def nuisance(address: str, until: float) -> Counter[int]:
    session, statuses = direct_session(), Counter[int]()
    while time.monotonic() < until:
        for content in (b"rubbish" * 1000, bytes((UPLOAD_MB + 1) * 2**20)):
            statuses[session.post(f"{address}/predict", files={"file": ("a.npz", content)}).status_code] += 1
        with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as link:
            link.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n")
            link.sendall(b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b")
        time.sleep(1)
    return statuses


def usage(server: psutil.Process) -> tuple[float, float]:
    """MB and CPU seconds, of the server and its workers."""
    family = [server, *server.children(recursive=True)]
    return sum(p.memory_info().rss for p in family) / 1e6, sum(sum(p.cpu_times()[:2]) for p in family)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    # One command a clip, since a batch may round differently.
    printed = (subprocess.check_output([*SLRZOO, "predict", args.model, c, "--json"]) for c in args.clips)
    expected = [
        (c, json.loads(line) | {"input": c.name}) for c, line in zip(args.clips, printed, strict=True)
    ]
    command = [*SLRZOO, "serve", args.model, "--port=0", f"--max-upload={UPLOAD_MB}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, server = process.stdout.readline().strip(), psutil.Process(process.pid)
            began, samples = time.monotonic(), [usage(server)]
            with ThreadPoolExecutor(args.clients + 1) as threads:
                until = began + args.seconds
                clients = [threads.submit(client, address, expected, until) for _ in range(args.clients)]
                refused = threads.submit(nuisance, address, until)
                for _ in range(6):
                    time.sleep(args.seconds / 6)
                    samples.append(usage(server))
            elapsed, cpu = time.monotonic() - began, usage(server)[1] - samples[0][1]
        finally:
            process.send_signal(signal.SIGINT)
    results = [result for done in clients for result in done.result()]
    seconds = [taken for kind, taken in results if kind != "busy"]
    print("Answers:", dict(Counter(kind for kind, _ in results)), "Bad requests:", dict(refused.result()))
    print(f"{len(seconds) / elapsed:.1f} requests a second, {1000 * cpu / len(seconds):.1f} ms of CPU each")
    print(f"Median {np.median(seconds):.3f} s, 95th percentile {np.percentile(seconds, 95):.3f} s")
    print("MB, at each sixth of the time:", *(f"{megabytes:.0f}" for megabytes, _ in samples))


if __name__ == "__main__":
    main()
