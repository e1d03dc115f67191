"""Each function runs once on nodes, and on each plain number, which gives the expected results."""

import runpy
import traceback

import numpy as np
import pytest

import dali_rs as dali
from dali_rs import fn, pipeline_def

NUMBERS = np.arange(-4, 8, dtype=np.int32)
scale = 3


@pipeline_def(batch_size=len(NUMBERS), device_id=None, enable_conditionals=True)
def applying(function):
    return function(fn.external_source([NUMBERS]))


def nested(x):
    y, pair = x, {"a": [x, 1]}
    if x < 0:
        y = -y
        only_here = "text"
    elif x % 2 == 0:
        if x:
            y, pair = 100 // x, {"a": [y * scale, 2]}
        else:
            y = 77
    else:
        only_here = y + sum(scale for scale in (1, 2))
        y = only_here
    return y, *pair["a"]


def returning(x, *, limit=5):
    if x > limit:
        return x * 0, x
    if limit > 9:
        raise AssertionError
    if x < 0:
        if x == -1:
            return x + 50, x
        x = x * 2
    return x + 1, x


def logic(x):
    y = 12 // x if x != 0 and 12 // x > 2 else x
    return y, not x, x < -2 or x > 2 or x == 0, (x and x + 1) + (None or 5)


def looping(x):
    for step in range(9):
        if step == 3:
            break
        if (x := x + 1) > step:
            for _ in range(9):
                x = x * 2
                break
    return (x,)


def binding(x):
    from errno import ENOENT as code

    first, rest, others = 2, [3], {"b": 4}
    if x > 0:
        from errno import EPERM as code

        match [[5, 6], {"a": 0, "b": 7}]:
            case [[first, *rest], {"a": _, **others}]:
                pass
    return x * code, x * first, x * rest[0], x * others["b"]


class Base:
    def private(self, x):
        if x > 0:
            __factor = 1
        else:
            __factor = 2
        return (x * __factor,)

    def shift(self, x):
        return x + 1 if x > 0 else x


class Derived(Base):
    __offset = 10

    def shift(self, x):
        def inner(value):
            if value > 2:
                return value + self.__offset
            return value

        note = """two
  lines"""
        if x != 1:
            x = inner(super().shift(x))
        return (x + len(note),)


@pytest.mark.parametrize("function", [nested, returning, logic, looping, binding, Base().private, Derived().shift])
def test_each_sample_takes_its_own_way(function):
    outputs = [output.as_array().tolist() for output in applying(function).run()]
    assert list(zip(*outputs, strict=True)) == [function(int(number)) for number in NUMBERS]


def test_a_variable_that_is_not_read_again_may_differ_in_type():
    def function(x):
        if x > 0:
            step = x * 0.5
            x = fn.cast(step, dtype=np.int32)
        else:
            step = fn.cast(x, dtype=np.int8)
        return x

    assert applying(function).run()[0].as_array().tolist() == [-4, -3, -2, -1, 0, 1, 1, 2, 2, 3, 3, 4]


def one_sided(x):
    if x > 0:
        y = x
    return y


def storing(x):
    found = {"a": 1}
    if x > 0:
        found["a"] = 2
    return x + found["a"]


def leaving(x):
    for _ in range(2):
        if x > 0:
            continue
    return x


def uneven(x):
    if x > 0:
        return x, x
    return x


def leaking(x):
    found = []
    if x > 0:
        found.append(x + 1)
    return found


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (one_sided, UnboundLocalError, "'y'"),
        (storing, NotImplementedError, "an item"),
        (leaving, NotImplementedError, "`continue`"),
        (uneven, ValueError, "`return`"),
        (leaking, dali.DaliError, "branch"),
        (eval("lambda x: 1 if x else 2"), TypeError, "source"),
    ],
)
def test_what_cannot_be_chosen_for_each_sample_is_an_error(function, error, message):
    pytest.raises(error, lambda: applying(function).run()).match(message)
    assert applying(looping).run()


def test_an_error_has_its_own_line():
    def failing(x):
        if x > 0:
            x = x + {}["missing"]
        return x

    last = traceback.extract_tb(pytest.raises(KeyError, applying, failing).tb)[-1]
    assert (last.name, last.line) == ("failing", 'x = x + {}["missing"]')


def test_a_callback_from_rewritten_code_pickles():
    from ray import cloudpickle

    def function(x):
        return fn.python_function(x, function=lambda it: it if it > 0 else -it)

    assert cloudpickle.loads(cloudpickle.dumps(applying(function))).run()[0].as_array().tolist() == list(abs(NUMBERS))


def test_plain_helpers_keep_their_meaning(tmp_path):
    guards = "".join(f"    if n > {at}:\n        if n == {at + 1}:\n            return -n\n" for at in range(60))
    (tmp_path / "long.py").write_text(f"def negated(n):\n{guards}    return n\n")
    negated = runpy.run_path(str(tmp_path / "long.py"))["negated"]

    def arguments(first, second=2):
        return locals()

    def function(x):
        assert arguments(1) == {"first": 1, "second": 2}
        assert [negated(n) for n in (0, 1, 55, 61)] == [0, -1, -55, 61]
        return x

    assert applying(function).run()


def test_what_is_drawn_in_one_branch_serves_in_a_branch_inside_it():
    @pipeline_def(batch_size=64, device_id=None, enable_conditionals=True)
    def scaled():
        value = fn.random.uniform(values=[1])
        if fn.random.coin_flip():
            factor = fn.random.uniform(values=[3])
            value = value * factor if fn.random.coin_flip() else value * 2
        return value

    assert set(scaled().run()[0].as_array().tolist()) == {1, 2, 3}
