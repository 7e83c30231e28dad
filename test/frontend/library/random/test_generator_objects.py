"""Generators that are made, seeded, spawned, kept, shared between threads, and given to saved programs."""

import copy
import io
import random
import signal
import threading
import time
from contextlib import redirect_stdout

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock
from oarlock import jit
from oarlock.jit import to_static
from oarlock.runtime import generators
from oracle import assert_same, check

KINDS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64)


def described(rng):
    return repr(rng.bit_generator.state), repr(rng.bit_generator.seed_seq)


@to_static
def seeded(seed, more):
    made = [np.random.Generator(kind(seed)) for kind in KINDS]
    sequence = np.random.SeedSequence(more, spawn_key=(seed, 2**70), pool_size=5)
    made += np.random.default_rng([seed, 2**100, np.uint64(3)]), np.random.default_rng(sequence)
    return [rng.integers(9) for rng in made], made


@settings(max_examples=30)
@given(st.integers(0, 2**63 - 1), st.lists(st.integers(0, 2**64 - 1), min_size=3, max_size=3))
def test_a_generator_that_is_seeded_inside_comes_out_as_numpys(seed, more):
    (got, ours), (want, theirs) = (run(seed, np.array(more, "u8")) for run in (seeded, seeded.__wrapped__))
    assert_same([got, *map(described, ours)], [want, *map(described, theirs)])


def test_long_and_bad_seeds():
    check(lambda seed: np.random.default_rng(seed).random(), (-1,), (1.5,), (2**100,), (2**101,))


def test_a_copy_is_not_compiled():
    with pytest.raises(oarlock.CompileError, match="Random cannot be copied"):
        to_static(lambda rng: copy.copy(rng).random())(random.Random(1))


def test_an_unseeded_generator_differs_on_each_call_and_knows_its_entropy():
    def unseeded():
        rng = np.random.default_rng()
        return rng.random(), rng

    (first, rng), (second, _) = (compiled() for compiled in [to_static(unseeded)] * 2)
    assert first != second and first == np.random.default_rng(rng.bit_generator.seed_seq.entropy).random()


def families(rng, count):
    children = rng.spawn(count)
    grandchild = children[-1].spawn(2)[1]
    own = [np.random.default_rng(child) for child in np.random.SeedSequence(count).spawn(2)]
    return [child.random() for child in children], [grandchild, *own, *rng.spawn(1)]


def test_spawning():
    compiled = to_static(families)
    for seed, count in ((2**100, 3), ([1, 2, 3, 4, 5], 40)):
        ours, theirs = (np.random.default_rng(seed).spawn(2)[1] for _ in range(2))
        (got, mine), (want, others) = compiled(ours, count), families(theirs, count)
        assert (got, *map(described, (ours, *mine))) == (want, *map(described, (theirs, *others)))
    assert len(compiled.signatures) == 1


class Walker:
    def __init__(self):
        self.rng = np.random.default_rng(1)
        self.noise, self.place = self.rng.normal, 0.0

    def step(self, other):
        self.place += self.rng.random() + self.noise() + other.random()
        if self.place > 5:
            self.rng = np.random.default_rng(self.rng.integers(100))
        return self.place


def test_attributes_and_aliases_share_one_stream_with_the_interpreter():
    ours, theirs, step = Walker(), Walker(), to_static(Walker.step)
    for _ in range(12):
        assert step(ours, ours.rng) == theirs.step(theirs.rng)
        assert ours.rng.integers(9) == theirs.rng.integers(9)


def test_the_state_is_numpys_after_an_error():
    def fails(rng, x):
        for _ in range(100):
            x[rng.integers(len(x) + 1)] += 1

    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    for run, rng in ((to_static(fails), ours), (fails, theirs)):
        with pytest.raises(IndexError):
            run(rng, np.zeros(9))
    assert described(ours) == described(theirs) and is_free(ours.bit_generator.lock)


def is_free(lock):
    found = []
    other = threading.Thread(target=lambda: found.append(lock.acquire(False) and not lock.release()))
    other.start()
    other.join()
    return found == [True]


def in_threads(*targets):
    threads = [threading.Thread(target=target, daemon=True) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(120)
    assert not any(thread.is_alive() for thread in threads)


def one_by_one(rng, count):
    drawn = np.empty(count)
    for k in range(count):
        drawn[k] = rng.random()
    return drawn


@pytest.mark.parametrize("make", [np.random.default_rng, random.Random])
def test_threads_that_share_a_generator_draw_each_value_once(make):
    rng, drawn, compiled = make(3), [], to_static(one_by_one)
    compiled(make(0), 1)
    runs = [(compiled, 3_000_000), (compiled, 3_000_000), (one_by_one, 100_000)]
    in_threads(*(lambda run=run, count=count: drawn.append(run(rng, count)) for run, count in runs))
    assert np.array_equal(np.sort(np.concatenate(drawn)), np.sort(compiled(make(3), 6_100_000)))


def test_a_call_waits_for_the_lock_and_two_orders_of_locks_do_not_deadlock():
    a, b, results = np.random.default_rng(1), np.random.default_rng(2), []
    both = to_static(lambda a, b: a.random(20_000)[-1] + b.random())
    both(a, b)
    with b.bit_generator.lock:
        (waiting := threading.Thread(target=lambda: results.append(both(a, b)))).start()
        waiting.join(0.2)
        assert not results and is_free(a.bit_generator.lock)
    waiting.join()
    in_threads(
        *(lambda pair=pair: results.extend(both(*pair) for _ in range(300)) for pair in ((a, b), (b, a)))
    )
    assert len(results) == 601


def test_the_interpreter_may_draw_in_the_middle_of_a_call():
    def prints(rng):
        first = rng.random()
        print("between")
        return first, rng.random()

    class Drawing(io.StringIO):
        def write(self, text):
            assert is_free(rng.bit_generator.lock)
            return int(rng.random())

    rng, want = np.random.default_rng(0), np.random.default_rng(0).random(4)
    with redirect_stdout(Drawing()):
        assert to_static(prints)(rng) == (want[0], want[3])


def test_a_signal_handler_and_another_thread_may_draw_during_a_long_call():
    def endless(rng, count):
        while count:
            count += rng.random() < 2

    def handler(*_):
        in_threads(rng.random)
        rng.random()
        raise TimeoutError

    def later():
        time.sleep(0.1)
        rng.random()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    rng, compiled = np.random.default_rng(0), to_static(endless)
    compiled(rng, 0)
    before = signal.signal(signal.SIGUSR1, handler)
    try:
        threading.Thread(target=later, daemon=True).start()
        with pytest.raises(TimeoutError):
            compiled(rng, 1)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert is_free(rng.bit_generator.lock)


def from_everywhere(rng, count):
    shared = np.random.random_sample(count), random.random(), oarlock.randn([2])
    return rng.gamma(2, size=count), shared, np.random.default_rng(count).random(), rng


def reseeded(run):
    np.random.seed(1)
    random.seed(2)
    oarlock.seed(3)
    rng = np.random.default_rng(4)
    results = [run(rng, count) for count in (2, 5)]
    assert results[0][-1] is rng
    return [result[:-1] for result in results]


def test_saved_and_exported_programs_draw_from_the_generators_of_their_callers(tmp_path):
    jit.save(from_everywhere, tmp_path / "f", input_spec=[np.random.Generator, int])
    jit.export(loaded := jit.load(tmp_path / "f"), tmp_path / "f")
    for run in (loaded, jit.load_exported(tmp_path / "f"), to_static(lambda rng, count: loaded(rng, count))):
        assert_same(reseeded(run), reseeded(from_everywhere))
    with pytest.raises(TypeError, match="`rng` must be a PCG64, but it is a SFC64"):
        loaded(np.random.Generator(np.random.SFC64()), 1)


def test_a_captured_generator_is_not_frozen_into_a_file(tmp_path):
    rng = np.random.default_rng(0)
    with pytest.raises(oarlock.CompileError, match=r"draws from `rng`.*\n.*as an argument"):
        jit.save(lambda: rng.random(), tmp_path / "f", input_spec=[])


def test_the_gpu_refuses_a_generator(tmp_path):
    with pytest.raises(oarlock.CompileError, match=r"objects.py:\d+.*GPU cannot draw"):
        jit.export(lambda rng: rng.random(), tmp_path / "f", [np.random.Generator], device="cuda")


@pytest.mark.interpreter
def test_what_is_not_modelled_runs_in_the_interpreter_on_the_same_stream():
    class Doubled(np.random.Generator):
        def random(self):
            return 2 * super().random()

    def mixed(rng):
        return one_by_one(rng, 500)[-1], rng.bytes(3), rng.bit_generator.state, one_by_one(rng, 500)[-1]

    with pytest.warns(oarlock.InterpreterWarning):
        for kind in (np.random.Generator, Doubled):
            assert to_static(mixed)(kind(np.random.PCG64(1))) == mixed(kind(np.random.PCG64(1)))


def test_seeding_in_the_old_way_drops_the_seed_sequence():
    def reseeds(legacy, seed):
        own = np.random.MT19937(1)
        np.random.RandomState(own).seed(seed)
        legacy.seed(seed)
        return own.seed_seq, np.random.Generator(own)

    check(reseeds, (np.random.RandomState(np.random.MT19937(1)), 5))
    _, rng = to_static(reseeds)(np.random.RandomState(bits := np.random.MT19937(1)), 5)
    assert bits.seed_seq is None and rng.bit_generator.seed_seq is None


def test_entropy_that_changes_later_shows_in_children_but_not_in_the_pool():
    def changed(last):
        seed = np.array([1, last])
        sequence = np.random.SeedSequence(seed)
        seed[0] = 7
        return sequence, *sequence.spawn(1)

    assert_same(*([x.pool for x in run(3)] for run in (to_static(changed), changed)))
    child = to_static(lambda sequence: sequence.spawn(1)[0].generate_state(1))
    child(sequence := np.random.SeedSequence(seed := [1, 2]))
    seed[0] = 7
    with pytest.raises(oarlock.CompileError, match="has changed"):
        child(sequence)


def test_a_method_that_is_replaced_on_an_instance_is_not_ignored():
    compiled, rng = to_static(lambda rng: rng.uniform(0, 2)), random.Random(1)
    rng.label = "harmless"
    assert compiled(rng) == random.Random(1).uniform(0, 2)
    rng.random = lambda: 0.5
    with pytest.raises(oarlock.CompileError, match="has been replaced"):
        compiled(rng)


def test_a_state_keeps_its_lock_however_many_generators_come_between():
    many = [random.Random(seed) for seed in range(300)]
    spares = [generators.standard_spare_of(rng) for rng in many]
    many[0].gauss_next = 1.5
    generators.LOCKS[generators.standard_spare_of](many[0]).acquire()
    assert spares[0].view("f8")[1] == 1.5
