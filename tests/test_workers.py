import os
import signal
import subprocess
import sys
from itertools import count, islice

import psutil
import pytest

from topiclink.errors import InputError
from topiclink.workers import WorkerError, parallel_map, reuse_workers


def test_results_come_in_order_from_other_collect_pids():
    results = list(parallel_map(lambda number: (number, os.getpid()), range(50), workers=2))
    assert [number for number, _ in results] == list(range(50))
    assert os.getpid() not in {process for _, process in results}


@pytest.mark.parametrize(("items", "workers"), [(3, 1), (1, 2), (0, 2)])
def test_a_small_job_starts_no_process(items, workers):
    assert list(parallel_map(lambda _: os.getpid(), range(items), workers=workers)) == [os.getpid()] * items


def test_reused_workers_serve_several_maps_and_then_stop():
    def collect_pids():
        return set(parallel_map(lambda _: os.getpid(), range(8), workers=2))

    with reuse_workers():
        used = collect_pids() | collect_pids() | collect_pids()
    assert len(used) <= 2
    assert not any(map(psutil.pid_exists, used))


def test_only_a_few_items_are_read_ahead():
    items = count()
    assert list(islice(parallel_map(abs, items, workers=2), 5)) == [0, 1, 2, 3, 4]
    assert next(items) <= 5 + 6


def test_an_error_arrives_with_its_type_and_message():
    def raise_error(number):
        raise InputError("Bad.", "a.csv", number)

    with pytest.raises(InputError, match=r"^a\.csv, line 1: Bad\.$"):
        list(parallel_map(raise_error, [1, 2], workers=2))


def test_a_dead_worker_is_an_error_and_no_hang():
    with pytest.raises(WorkerError, match="fewer `workers`"):
        list(parallel_map(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(4), workers=2))


def test_workers_do_not_outlive_a_killed_parent():
    script = """if True:
        import time
        from topiclink.workers import parallel_map
        list(parallel_map(lambda _: (print("busy", flush=True), time.sleep(90)), range(2), workers=2))
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert parent.stdout.readline().startswith(b"busy")
        parent.kill()
        parent.communicate(timeout=60)  # The pipe closes once the last worker is gone.


def test_a_cluster_that_loses_a_worker_gives_the_same_output(tmp_path):
    distributed = pytest.importorskip("distributed")
    killed = tmp_path / "killed"

    def square(number):
        if number == 20 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number * number

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        results = list(parallel_map(square, range(60), scheduler=cluster.scheduler_address))
    assert killed.exists()
    assert results == [number * number for number in range(60)]


def test_a_bad_scheduler_address_says_what_to_do():
    pytest.importorskip("distributed")
    with pytest.raises(WorkerError, match="dask scheduler"):
        list(parallel_map(abs, [1], scheduler="nonsense://"))
