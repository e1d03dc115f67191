"""Seeded damage to files, which a decoder must survive."""

import multiprocessing
import random
import resource

import dali_rs as dali


def versions(file, seed, count):
    draw = random.Random(seed)
    for _ in range(count):
        data = bytearray(file)
        if draw.random() < 0.2:
            del data[draw.randrange(len(data)) :]
        else:
            for _ in range(draw.choice([1, 2, 8])):
                # Headers are at the start, or at the end.
                place = draw.randrange(min(len(data), draw.choice([64, 400, len(data)])))
                data[draw.choice([place, place, -place])] = draw.choice([0, 127, 255, draw.randrange(256)])
        yield bytes(data)


def _attempt(decode, files, count, sender):
    refused, faults = 0, []
    with dali.eager.limits(max_pixels=1 << 18, max_sample_bytes=16 << 20):
        decode(next(iter(files.values())))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for name, file in files.items():
            for data in versions(file, name, count):
                try:
                    decode(data)
                except dali.DaliError as error:
                    refused += 1
                    faults += [f"{name}: {error}"] * ("panic" in str(error))
            grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
            faults += [f"{name}: {grown >> 10} MiB"] * (grown > 300 << 10)
    sender.send((refused, faults))


def check_survives(decode, files, count):
    """In a process of its own, so that a crash, a hang and the peak of its memory can be seen."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_attempt, args=(decode, files, count, sender))
    process.start()
    sender.close()
    try:
        assert receiver.poll(60 + count), "the decoder hangs"
        refused, faults = receiver.recv()
    finally:
        process.kill()
        process.join()
    assert not faults and refused > len(files) * count // 8, (refused, faults)
