"""Single requests, and functions that are applied at random."""

import io
import threading

import numpy as np
import pytest
from pictures import picture
from support import graph

import dali_rs as dali
from dali_rs import eager, fn, transforms


def encoded():
    picture(30, 40).save(file := io.BytesIO(), "png")
    return file.getvalue()


@dali.jit
def thumbnail(file, side):
    return {"image": fn.resize(fn.decoders.image(file), size=side)}


def test_bytes_and_arrays_are_single_samples():
    want = eager.resize(np.asarray(picture(30, 40)), size=8)
    for file in encoded(), bytearray(encoded()), memoryview(encoded()), np.frombuffer(encoded(), np.uint8):
        assert np.array_equal(eager.decoders.image(file), picture(30, 40))
        assert np.array_equal(thumbnail(file, 8)["image"], want)
    assert np.array_equal(dali.jit(lambda it: fn.resize(it, size=8))(np.asarray(picture(30, 40))), want)
    with pytest.raises(TypeError, match="pass a batch"):
        thumbnail(3, 8)


def test_limits_hold_in_their_block_and_thread():
    file, elsewhere = encoded(), []
    calls = [
        eager.decoders.image,
        lambda it: thumbnail(it, 8),
        lambda it: eager.decoders.image(np.frombuffer(it, np.uint8)),
    ]
    for call in calls:
        call(file)
        with eager.limits(max_pixels=1199), eager.limits(max_window=9):
            with pytest.raises(dali.DaliError, match="max_pixels"):
                call(file)
            (thread := threading.Thread(target=lambda call=call: elsewhere.append(call(file)))).start()
            thread.join()
        call(file)
    assert len(elsewhere) == 3
    with pytest.raises(dali.DaliError, match="max_sample_bytes"):
        eager.limits(max_sample_bytes=99)(transforms.Resize(50))(picture())
    with pytest.raises(dali.DaliError, match="max_pixel"), eager.limits(max_pixel=1):
        pass


def test_functions_are_applied_as_often_as_asked():
    def define():
        one, two = fn.random.uniform(values=[1]), fn.random.uniform(values=[2])
        chosen = dali.one_of([lambda it: it * 2, lambda it: it * 3, lambda it: it * 4], [3, 0, 1])(one)
        return chosen, *dali.with_probability(0.2, lambda a, b: (b, a))(one, two)

    chosen, first, second = (it.as_array() for it in graph(define, 2000).run())
    assert [np.mean(chosen == it) for it in (2, 3, 4)] == pytest.approx([0.75, 0, 0.25], abs=0.04)
    assert np.mean(first == 2) == pytest.approx(0.2, abs=0.04) and (first + second == 3).all()
    with pytest.raises(ValueError, match="probability"):
        dali.with_probability(2, abs)
