import os
import signal
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def cluster():
    """The address of a Dask cluster with two workers, and the process ID of one."""
    pytest.importorskip("distributed")
    program = """if True:
        import sys, distributed
        with distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            print(cluster.scheduler_address, cluster.workers[0].pid, flush=True)
            sys.stdin.read()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, **pipes) as run:
        try:
            address, worker = run.stdout.readline().split()
            yield address, int(worker)
        finally:
            os.killpg(run.pid, signal.SIGKILL)
