import threading

import pytest
import torch

from zonehop.transforms.threads import side_by_side, torch_threads


def test_calls_run_at_once_each_on_one_thread_and_keep_their_order():
    both = threading.Barrier(2, timeout=20)

    def call(number):
        both.wait()
        return number, torch.get_num_threads()

    with torch_threads(2):
        assert side_by_side(call, range(4)) == [(number, 1) for number in range(4)]
        assert torch.get_num_threads() == 2


def test_an_error_reaches_the_caller_and_gives_the_threads_back():
    with torch_threads(3):
        with pytest.raises(ZeroDivisionError):
            side_by_side(lambda number: 1 / number, [1, 0, 2])
        assert torch.get_num_threads() == 3
