"""Python threads, the pool, other processes and Ctrl-C."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import workloads

import oarlock
import processes


def test_eight_threads_call_and_compile_at_once():
    def polynomial(degree):
        return lambda x: (x**degree - x).sum(axis=0)

    shared, together = oarlock.jit.to_static(polynomial(2)), threading.Barrier(8)

    def work(number):
        own = oarlock.jit.to_static(polynomial(number))
        random = np.random.default_rng(number)
        together.wait()
        for iteration in range(40):
            x = random.integers(0, 5, (30_000 if iteration % 10 == 9 else 3 + iteration, 9))
            x = x.astype(np.int32) if number % 2 else x
            for function in (shared, own):
                np.testing.assert_array_equal(function(x), function.__wrapped__(x), strict=True)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(shared.signatures) <= 4  # For each dtype, the first size and an open one.


def scalar_loop(flags, x):
    flags[0] = 1
    total = 0.0
    for i in range(len(x) * 20):
        total = np.sin(total + x[i % len(x)])
    flags[0] = 2
    return total


def one_kernel(flags, x):
    flags[0] = 1
    x[:] = np.sin(np.sin(np.sin(x)))
    flags[0] = 2


@pytest.mark.parametrize("function", [scalar_loop, one_kernel])
def test_a_long_call_releases_the_gil(function):
    """With no switch interval to speak of, this thread can run in mid-call only if the GIL is given up."""
    compiled, flags, x = oarlock.jit.to_static(function), np.zeros(1), np.ones(200_000)
    compiled(flags, x)
    seen, interval = threading.Event(), sys.getswitchinterval()

    def call():
        for _ in range(2000):
            if not seen.is_set():
                compiled(flags, x)

    sys.setswitchinterval(100)
    try:
        (caller := threading.Thread(target=call)).start()
        while caller.is_alive() and flags[0] != 1:
            caller.join(0.0005)
        assert flags[0] == 1 or caller.is_alive()
    finally:
        seen.set()
        sys.setswitchinterval(interval)
        caller.join()


def test_a_forked_child_has_a_pool_of_its_own():
    script = """
        import multiprocessing, threading
        from oarlock.jit.compiled import host

        def child(size):
            while not all(host.core.chunks_by_thread()):
                w.check_wave()
            return w.check_wave(size)  # A new size, so it compiles too.

        def keep_calling():
            while not done.is_set():
                w.check_wave()

        w.check_wave()
        done = threading.Event()
        (busy := threading.Thread(target=keep_calling)).start()
        with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
            print(pool.map(child, range(300_000, 300_005), chunksize=1), w.check_wave())
        done.set()
        busy.join()
    """
    assert workloads.run(script, OARLOCK_NUM_THREADS=2) == f"{[True] * 5} True"


def test_a_child_that_is_forked_while_threads_compile_and_drop_functions_can_compile(tmp_path):
    (tmp_path / "model.py").write_text("def offset_by(k):\n    return lambda x: x + k\n")
    script = """
        import faulthandler, gc, itertools, os, threading, time
        import model, numpy as np, oarlock

        def works(k):
            return oarlock.jit.to_static(model.offset_by(k))(np.zeros(300_000))[-1] == k

        def churn(first):
            for k in itertools.takewhile(lambda _: not done.is_set(), itertools.count(first)):
                results.append(works(k))
                gc.collect(1)

        done, results = threading.Event(), []
        threads = [threading.Thread(target=churn, args=(first,)) for first in (1000, 2000)]
        for thread in threads:
            thread.start()
        for k in range(8):  # The first comes while the compiler is being imported.
            time.sleep(0.02)
            if (child := os.fork()) == 0:
                faulthandler.dump_traceback_later(60, exit=True)
                os._exit(0 if works(k) else 1)
            results.append(os.waitpid(child, 0)[1] == 0)
        done.set()
        for thread in threads:
            thread.join()
        print(all(results))
    """
    assert processes.run(script, tmp_path, PYTHONPATH=os.pathsep.join(sys.path)) == "True"


def test_an_idle_pool_sleeps():
    script = """
        import pathlib, threading, time

        def threads():
            return set(pathlib.Path("/proc/self/task").iterdir())

        def activity():
            lines = (line for task in helpers for line in (task / "status").read_text().splitlines())
            return [line for line in lines if "ctxt_switches" in line or line.startswith("State")]

        others = threads()
        w.check_wave()
        helpers = threads() - others
        for _ in range(100):
            before = activity()
            time.sleep(0.2)
            if asleep := activity() == before and str(before).count("sleeping") == len(helpers):
                break
        print(len(helpers), asleep)
    """
    assert workloads.run(script, OARLOCK_NUM_THREADS=3) == "2 True"


def test_processes_on_one_core_do_not_spin_for_each_other():
    """A caller that waited for helpers that are not running would burn a time slice on every call."""
    script = """
        import os, time
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        w.check_wave(x_size := 100_000)
        x, start = np.linspace(0, 9, x_size), time.process_time()
        for _ in range(300):
            w.wave(x)
        print(time.process_time() - start)
    """
    alone = float(workloads.run(script, OARLOCK_NUM_THREADS=1))
    crowd = [workloads.start(script, OARLOCK_NUM_THREADS=4) for _ in range(3)]
    assert max(float(processes.output_of(process)) for process in crowd) < 8 * alone


@pytest.mark.parametrize("function", ["endless_while", "endless_for", "endless_kernels"])
def test_ctrl_c_stops_an_endless_loop(function):
    script = f"""
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            w.{function}(np.ones(300_000))
        except KeyboardInterrupt:
            print(w.check_wave())
    """
    process = workloads.start(script)
    try:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert processes.output_of(process) == "True"
    finally:
        process.kill()


@pytest.mark.parametrize(
    "function", ["endless_while", "endless_for", "endless_kernels", "endless_nest", "endless_routines"]
)
def test_signals_are_noticed_within_a_second_of_work(function):
    """Counted in the process's own CPU time, which a busy machine does not stretch."""
    script = f"""
        import signal, sys, time
        class Started:
            def write(self, text):
                global start
                start = time.process_time()
                signal.setitimer(signal.ITIMER_PROF, 0.2)
            def flush(self):
                pass
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        sys.stdout = Started()
        try:
            w.{function}(np.ones(300_000))
        except KeyboardInterrupt:
            print(time.process_time() - start - 0.2, file=sys.__stdout__)
    """
    assert float(workloads.run(script, OARLOCK_NUM_THREADS=1)) < 1


def test_ctrl_c_during_a_compilation_leaves_the_compiler_usable():
    script = """
        import signal
        w.check_wave(10)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGPROF, lambda *given: signal.raise_signal(signal.SIGINT))
        stopped = 0
        for iteration in range(1, 25):
            compiled, x = oarlock.jit.to_static(w.relax), np.arange(iteration + 3.0)
            try:
                signal.setitimer(signal.ITIMER_PROF, iteration * 0.004)
                compiled(x.copy())
                signal.setitimer(signal.ITIMER_PROF, 0)
            except KeyboardInterrupt:
                stopped += 1
        np.testing.assert_allclose(compiled(x.copy()), w.relax(x))
        print(stopped)
    """
    assert int(workloads.run(script)) > 0


def test_the_interpreter_ends_while_daemon_threads_are_in_compiled_code():
    script = """
        import sys, threading, time
        started = threading.Semaphore(0)
        class Counting:
            def write(self, text):
                if "started" in text:
                    started.release()
            def flush(self):
                pass
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)  # Long enough for each thread to ask for the GIL again.
        sys.stdout, lingering = Counting(), Lingering()
        for function in (w.endless_while, w.endless_kernels):
            threading.Thread(target=function, args=(np.ones(300_000),), daemon=True).start()
            started.acquire()
        print("ended", file=sys.__stdout__, flush=True)
    """
    assert workloads.run(script) == "ended"


def test_ctrl_c_inside_the_rewrite_driver_does_not_abort():
    script = """
        import signal
        from oarlock.rewrite.matching import driver
        signal.signal(signal.SIGINT, signal.default_int_handler)
        begin = driver.Driver._begin
        driver.Driver._begin = lambda *given: (signal.raise_signal(signal.SIGINT), begin(*given))[1]

        @oarlock.ir.RegisterPass
        def double():
            return (lambda x: x + x), (lambda x: x * 2)

        try:
            oarlock.jit.to_static(w.doubled, passes=[double])(np.ones(3))
        except KeyboardInterrupt:
            print(w.check_wave(10))
    """
    assert workloads.run(script) == "True"


def test_the_lines_of_a_fourier_transform_have_the_same_bits_on_any_threads():
    script = """
        import numpy as np, oarlock

        def spectra(x):
            return np.fft.fft(x + 1j, axis=0), np.fft.rfft(x), np.fft.irfft(x + 1j)

        x = np.random.default_rng(0).random((203, 401), np.float32)
        results = oarlock.jit.to_static(spectra)(x)
        print([hash(result.tobytes()) for result in results], np.allclose(results[1], spectra(x)[1], atol=1e-4))
    """
    alone, shared = (workloads.run(script, OARLOCK_NUM_THREADS=count, PYTHONHASHSEED=0) for count in (1, 3))
    assert alone == shared and alone.endswith("True")
