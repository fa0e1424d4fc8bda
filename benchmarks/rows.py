"""One row of a benchmark, with its own peak memory; and a surface of any size that needs no data."""

import time
from threading import Event, Thread

import numpy as np
import psutil
from harness import best_time, report

_REPEAT_THRESHOLD = 0.5  # seconds; a shorter job is run again, and its best time counts


def measure_time(job):
    seconds, result = best_time(job, 1)
    if seconds < _REPEAT_THRESHOLD:
        seconds = min(seconds, best_time(job, 1)[0])
    return seconds, result


def benchmark_job(title, job, peer="", peer_job=None, note=lambda result, peer_result: "", peer_scale=1):
    """Print the times of `job` and of `peer_job`, which does one of `peer_scale` equal parts of the work."""
    process = psutil.Process()
    done = Event()
    resident_sizes = []

    def sample_memory():
        while not done.is_set():
            resident_sizes.append(process.memory_info().rss)
            time.sleep(0.01)

    Thread(target=sample_memory, daemon=True).start()
    seconds, result = measure_time(job)
    done.set()
    peer_seconds, peer_result = measure_time(peer_job) if peer_job else (0, None)
    notes = filter(None, [f"peak {max(resident_sizes) / 1e9:.2f} GB", note(result, peer_result)])
    report(title, seconds, peer if peer_job else "", peer_scale * peer_seconds, "; ".join(notes))
    return result


def build_shell(count):
    """Return the vertices (about `count`) and the nonuniform triangles of an open spiral shell."""
    column_count = round((count / 4) ** 0.5)
    turn, angle = np.mgrid[0 : 3 * np.pi : 4j * column_count, 0 : 1.8 * np.pi : 1j * column_count].reshape(
        2, -1
    )
    size = np.exp(0.12 * turn)
    radius = size * (1 + 0.4 * np.cos(angle))
    vertices = np.column_stack(
        [radius * np.cos(turn), radius * np.sin(turn), size * (1.5 + 0.4 * np.sin(angle))]
    )
    first_vertices = np.arange(len(turn)).reshape(-1, column_count)[:-1, :-1].reshape(-1, 1, 1)
    return vertices, (
        first_vertices + np.array([[0, column_count, column_count + 1], [0, column_count + 1, 1]])
    ).reshape(-1, 3)


def evaluate_wave(points):
    """Return a field with several length scales."""
    x, y, z = points.T
    return np.sin(2 * x + y) + np.hypot(y - 1, z - 2) + 0.2 * np.cos(7 * z)
