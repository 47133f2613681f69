"""Measures what changing sequence lengths cost MiniLM, in time and in memory."""

import functools
import random
import statistics
from dataclasses import dataclass

from bench.models import workloads
from bench.runtimes import runner_class
from bench.tasks import memory
from bench.timing import seconds_of, wait_until_idle

USUAL_LENGTH = 16
UNSEEN_LENGTHS = (15, 17, 14, 18, 13, 19, 12, 20)
LONGEST = 500


@dataclass
class UnseenLength:
    runtime: str
    threads: int
    unseen_milliseconds: float
    repeated_milliseconds: float
    # The median over pairs of runs at one length.
    ratio: float


@dataclass
class ManyLengths:
    runtime: str
    length_count: int
    longest_alone_mebibytes: float
    all_lengths_mebibytes: float


def unseen_length(runtime: str, threads: int, rounds: int) -> UnseenLength:
    """Each round loads the model afresh, so that no length has a plan."""
    workload = workloads.minilm(USUAL_LENGTH)
    pairs = []
    for _ in range(rounds):
        runner = runner_class(runtime)(workload, threads)
        wait_until_idle()
        for _ in range(3):
            memory.run_on(runner, workload.inputs)
        for length in UNSEEN_LENGTHS:
            run = functools.partial(memory.run_on, runner, workloads.tokens(length))
            pairs.append((seconds_of(run), statistics.median(seconds_of(run) for _ in range(3))))
    unseen, repeated = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
    ratio = statistics.median(first / later for first, later in pairs)
    return UnseenLength(runtime, threads, unseen, repeated, ratio)


def many_lengths(runtime: str, threads: int, stride: int) -> ManyLengths:
    """Every `stride`-th length up to the longest, shuffled, against the longest alone."""
    workload = workloads.minilm(USUAL_LENGTH)
    lengths = list(range(LONGEST, 0, -stride))
    random.Random(0).shuffle(lengths)
    alone = memory.growth(runtime, workload, threads, [workloads.tokens(LONGEST)] * 2)
    after_all = memory.growth(runtime, workload, threads, [workloads.tokens(n) for n in lengths])
    return ManyLengths(runtime, len(lengths), alone, after_all)
