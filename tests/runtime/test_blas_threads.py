import threading

import scipy.linalg  # noqa: F401  (with NumPy, it loads both BLAS libraries)
from threadpoolctl import threadpool_info

from spkbench.runtime.parallel import Threads, parallel_map, using


def blas_threads():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def test_blas_has_one_thread_in_tasks_and_all_of_them_again_whichever_task_ends_last():
    began = [threading.Event(), threading.Event()]
    first_ended = threading.Event()

    def task(number):
        began[number].set()
        assert (first_ended if number else began[1]).wait(30)
        return blas_threads()

    def in_turn(function, items):
        def ordered(number):
            assert not number or began[0].wait(30)
            answer = function(number)
            first_ended.set()
            return answer

        return Threads(2)(ordered, items)

    before = blas_threads()
    with using(in_turn):
        assert list(parallel_map(task, [0, 1])) == [[1] * len(before)] * 2
    assert blas_threads() == before
