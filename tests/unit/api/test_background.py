import threading

import pytest

from plugins.module_utils._engine.api.background import at_once


def test_the_jobs_run_at_the_same_time_and_answer_in_their_order():
    meeting = threading.Barrier(3, timeout=60)

    def job(number):
        meeting.wait()
        return number

    assert at_once(lambda n=n: job(n) for n in range(3)) == [0, 1, 2]


def test_a_job_that_fails_lets_all_the_others_end():
    done = []

    def fail():
        raise ValueError("the first")

    with pytest.raises(ValueError, match="the first"):
        at_once([fail, *(lambda n=n: done.append(n) for n in range(40))])
    assert sorted(done) == list(range(40))
