"""Compiled code that calls Python."""

import sys
import traceback

import pytest

from seedsweep_workloads.numerics.callbacks import Callback, call
from seedsweep_workloads.numerics.compiling import compiled


@compiled
def add_up(callback, times):
    total = 0.0
    for count in range(times):
        number, counts = call(callback, count, count / 2, count > 1, None)
        total += number if counts else 0
    return total


def test_arguments_and_answers_cross_over_and_no_reference_is_left_behind():
    calls, answer = [], (2.5, True)

    def note(*arguments):
        calls.append(arguments)
        return answer

    callback = Callback(note, like=answer)
    references = sys.getrefcount(answer), sys.getrefcount(callback)
    assert add_up(callback, 3) == 7.5
    assert repr(calls) == "[(0, 0.0, False, None), (1, 0.5, False, None), (2, 1.0, True, None)]"
    assert (sys.getrefcount(answer), sys.getrefcount(callback)) == references


@pytest.mark.parametrize("error", [KeyError("lost"), KeyboardInterrupt(), SystemExit(3)])
def test_an_exception_comes_out_as_it_was_raised_with_its_traceback(error):
    def fail(*_):
        raise error

    with pytest.raises(type(error)) as caught:
        add_up(Callback(fail, like=(0.0, False)), 3)
    assert caught.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "fail"


def test_an_answer_of_another_type_is_an_error():
    with pytest.raises(TypeError):
        add_up(Callback(lambda *_: ("text", True), like=(0.0, False)), 1)
