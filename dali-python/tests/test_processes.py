import signal
import subprocess
import sys
import threading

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
