import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dali_rs import Pipeline, fn

START = """
import os, time, numpy as np, dali_rs as dali
from dali_rs import fn
def endless(source=lambda: np.ones((2, 9))):
    with dali.Pipeline(2, 2) as pipeline:
        pipeline.set_outputs(fn.python_function(fn.external_source(source), function=lambda x: x + 1))
    return pipeline
"""


def python(code):
    return subprocess.Popen(
        [sys.executable, "-c", START + code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_the_gil_is_released_while_waiting():
    ready = threading.Event()
    with Pipeline(1) as pipeline:
        pipeline.set_outputs(fn.external_source(lambda: np.array([ready.wait(20)])))
    threading.Timer(0.1, ready.set).start()
    assert pipeline.run()[0].at(0)


def test_ctrl_c_ends_a_wait_for_a_stuck_source():
    # A shell's background job inherits an order to ignore Ctrl-C.
    child = python("""
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
endless(lambda: print('stuck', flush=True) or time.sleep(600)).run()
""")
    assert child.stdout.readline() == "stuck\n"
    child.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]


@pytest.mark.parametrize("ending", ["", "raise SystemExit", "del pipeline"])
def test_python_exits_cleanly_in_mid_epoch(ending):
    child = python(f"pipeline = endless(); kept = pipeline.run(); {ending}")
    assert child.communicate(timeout=30) == ("", "") and child.returncode == 0


def test_after_a_fork_new_work_runs_and_an_old_pipeline_says_why_it_cannot():
    child = python("""
old = endless(); [batch] = old.run(); batch + 1
if os.fork() == 0:
    print((batch * 2).at(0)[0], endless().run()[0].at(0)[0])
    try:
        old.run()
    except dali.DaliError as error:
        print(error)
else:
    print(os.wait()[1], old.run()[0].at(0)[0])
""")
    lines = child.communicate(timeout=30)[0].splitlines()
    assert lines[0] == "4.0 2.0" and "before a fork" in lines[1] and lines[2] == "0 2.0"


@pytest.mark.parametrize(
    "node",
    [
        "fn.external_source(lambda: time.sleep(0.02) or np.ones(1), batch=False)",
        "fn.python_function(fn.random.uniform(), function=lambda x: time.sleep(600))",
        "fn.external_source(lambda info: time.sleep(600), parallel=True)",
    ],
)
def test_python_exits_cleanly_while_its_callbacks_work(node):
    child = python(f"kept = dali.Pipeline(128, 2); kept.set_outputs({node}); kept.build(); time.sleep(0.3)")
    assert child.communicate(timeout=30) == ("", "") and child.returncode == 0


def test_no_worker_outlives_a_parent_that_is_killed():
    child = python("""
pipeline = dali.Pipeline(1, py_num_workers=1)
pipeline.set_outputs(fn.external_source(lambda _: print(os.getpid(), flush=True) or sum(range(10**12)), parallel=True))
pipeline.run()
""")
    worker = int(child.stdout.readline())
    assert worker != child.pid and Path(f"/proc/{worker}").exists()
    child.kill()
    # The worker has the other end of these pipes.
    assert child.communicate(timeout=30) == ("", "")


def test_threads_that_share_a_pipeline_get_their_own_results():
    with Pipeline(1, 2) as pipeline:
        pipeline.set_outputs(fn.external_source(name="x") + 0)
    with ThreadPoolExecutor(4) as pool:
        got = pool.map(lambda index: pipeline.run(x=[np.array(index)])[0].at(0).item(), range(400))
        assert list(got) == list(range(400))


def test_on_skip_may_call_its_pipeline():
    said = []
    with Pipeline(2, max_bad_samples=1, on_skip=lambda _: said.append(pipeline.statistics())) as pipeline:
        pipeline.set_outputs(
            fn.python_function(fn.readers.dataset([1, 0, 2]), function=lambda x: np.array(2 // int(x)))
        )
    assert pipeline.run()[0].as_array().tolist() == [2, 1] and len(said) == 1


def test_a_pipeline_that_its_source_refers_to_is_freed_with_its_threads():
    class Owner:
        def __init__(self):
            with Pipeline(1, 2) as self.pipeline:
                self.pipeline.set_outputs(fn.external_source(self.get))
            self.pipeline.run()

        def get(self):
            return [np.zeros(1)]

    threads, owners = len(os.listdir("/proc/self/task")), [weakref.ref(Owner()) for _ in range(10)]
    for _ in range(200):
        gc.collect()
        if not any(owner() for owner in owners) and len(os.listdir("/proc/self/task")) <= threads:
            return
        time.sleep(0.05)
    pytest.fail("the pipelines are still there")


def test_a_generator_goes_on_after_a_close():
    def slowly():
        for index in range(6):
            time.sleep(0.02)
            yield [np.array(index)]

    with Pipeline(1) as pipeline:
        pipeline.set_outputs(fn.external_source(slowly()))
    for index in range(6):
        assert pipeline.run()[0].at(0) == index
        pipeline.close()
