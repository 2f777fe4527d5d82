import gc
import itertools
import random
import threading
import time
import weakref

import pytest

from readwhence.engine.workers import Exhausted, InTurn, Workers

pytestmark = pytest.mark.parametrize("threads", [1, 2, 8])


def dawdle(item):
    time.sleep(random.Random(item).random() / 1000)
    return item


def test_stages_keep_order_and_in_turn_never_overlaps(threads):
    busy, seen = threading.Lock(), []

    def alone(item):
        assert busy.acquire(blocking=False)
        seen.append(dawdle(item))
        busy.release()
        return item

    with Workers(threads) as workers:
        results = list(workers.line(range(100), dawdle, InTurn(alone), dawdle))
    assert results == seen == list(range(100))


def test_map_uses_every_thread(threads):
    meeting = threading.Barrier(threads, timeout=20)
    with Workers(threads) as workers:
        assert sorted(workers.map(lambda _: meeting.wait(), range(threads))) == list(range(threads))


def test_a_slow_consumer_holds_back_the_source(threads):
    source = itertools.count()
    with Workers(threads) as workers:
        next(workers.map(dawdle, source))
        time.sleep(0.02)
    assert next(source) <= 2 * threads + 1


def test_a_failure_arrives_in_its_place(threads):
    results = []
    with pytest.raises(ZeroDivisionError), Workers(threads) as workers:
        for result in workers.map(lambda item: 6 // (3 - item), itertools.count()):
            results.append(result)
    assert results == [2, 3, 6]


def test_no_later_item_takes_its_turn_after_a_failure(threads):
    seen = []
    with Workers(threads) as workers, pytest.raises(ZeroDivisionError):
        list(workers.line(range(20), dawdle, lambda item: item + 0 // (3 - item), InTurn(seen.append)))
    assert seen == [0, 1, 2]


def test_a_step_can_end_the_line(threads):
    def up_to_five(item):
        if item > 5:
            raise Exhausted
        return item

    with Workers(threads) as workers:
        assert list(workers.line(itertools.count(), InTurn(up_to_five), dawdle)) == [0, 1, 2, 3, 4, 5]


def test_a_failure_does_not_wait_for_a_stuck_task(threads):
    release, finished = threading.Event(), []
    with pytest.raises(ZeroDivisionError), Workers(threads) as workers:
        list(workers.map(lambda item: 1 / item and finished.append(release.wait(20)), range(2)))
    assert not finished
    release.set()


def test_an_ended_line_frees_its_steps_without_the_garbage_collector(threads):
    class Reader:
        def take(self, _):
            raise Exhausted

    reader = Reader()
    reference = weakref.ref(reader)
    gc.disable()
    try:
        with Workers(threads) as workers:
            assert list(workers.line(itertools.count(), InTurn(reader.take))) == []
            meeting = threading.Barrier(threads, timeout=20)
            list(workers.map(lambda _: meeting.wait(), range(threads)))  # the line's later items have now ended too
        del reader
        assert reference() is None
    finally:
        gc.enable()
