import statistics
import subprocess
import time

PACE = 0.025
TEXT = "x" * 200


def quantiles(samples):
    """The median and the 99th percentile."""
    return statistics.median(samples), statistics.quantiles(samples, n=100, method="inclusive")[98]


def milliseconds(seconds):
    return f"{seconds * 1e3:,.{2 if seconds < 0.01 else 0}f} ms"


def paced(action, rounds):
    samples = []
    for _ in range(rounds):
        time.sleep(PACE)
        start = time.perf_counter()
        action()
        samples.append(time.perf_counter() - start)
    return samples


def process_time(box, *argv, env=None):
    """Seconds for a whole process, from its start until it is reaped."""
    start = time.perf_counter()
    subprocess.run(
        argv,
        env={**box.env, **(env or {})},
        cwd=box.cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - start
