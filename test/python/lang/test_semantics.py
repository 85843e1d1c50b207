"""Each function below gives the same answers in a simulated kernel as in Python."""

import functools
import itertools
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import cake
from cake.lang import In, Out, cdiv, cta_id, i32, thread_id, unroll

CASES = []
WEIGHTS = (3, -1, 4)


def case(function):
    CASES.append(function)
    return function


@case
def division(a, b):
    d = b if b else 3
    return a // d * 1000 + a % d * 10 + cdiv(a, d)


@case
def division_by_constants(a, b):
    return a // 4 + 7 * (a % 8) + 50 * (b // 3) + 400 * (b % -5) + abs(a) % 3 + cdiv(abs(b), 4)


@case
def bits(a, b):
    return ((a << 3) ^ (b >> 1) | ~a & 0xF0) + a**3 - -b


@case
def boolean_operators(a, b):
    return (a and b) + 20 * (a or b) + (400 if -2 < a <= b < 5 or not (a - b) else 0)


@case
def short_circuits(a, b):
    return 1 if b != 0 and a % b == 0 else 2 if a in (1, 3) else 3 if (a, b) != (2, 0) else 4


@case
def builtins(a, b):
    q, r = divmod(a, 3)
    flags = (1 if any(x > 4 for x in (a, b)) else 0) + (2 if all([a, b]) else 0)
    return min(a, b, 2) + 10 * max([a, b]) + 100 * sum(w * q for w in WEIGHTS) + r + 7 * flags


@case
def carried_numbers_and_tuples(a, b):
    total, pair = 0, (1, a)
    for i in range(b):
        pair = (pair[1], pair[0] + i)
        total += pair[0]
    return total + pair[1]


@case
def aliases_part_in_a_loop(a, b):
    before = a
    for _ in range(b):
        a += before
    return a


@case
def a_counter_that_turns_negative(a, b):
    x, total = abs(a), 0
    for _ in range(b):
        total += x // 3
        x -= 2
    return total


@case
def steps(a, b):
    total = 0
    for i in range(a, b, 3):
        total = total * 2 + i
    for i in range(a, b, -2):
        total = total * 2 + i // 3
    for i in reversed(range(a, b, 2)):
        total = total * 2 + i
    for i in range(0, 9, abs(a) + 1):
        total += i
    return total


@case
def lists_and_dictionaries_change_in_place(a, b):
    sums, seen = [0, 0, 0], {"odd": 0}
    for i in range(b):
        for j in unroll(3):
            sums[j] += a * j + i
        if i % 2:
            seen["odd"] += 1
    return sums[0] + 3 * sums[1] + 5 * sums[2] + 1000 * seen["odd"]


@case
def one_arm_changes_a_list_and_the_other_replaces_it(a, b):
    items = [a, b]
    if a < b:
        items[0] = 7
    else:
        items = [b, 9]
    return items[0] * 16 + items[1]


@case
def lists_swap_and_are_replaced(a, b):
    front, back, marks = [a, 0], [1, 1], [0, 0]
    total = 0
    for i in range(b):
        total += marks[0]
        marks[0] = 5
        marks = [marks[0], i]
        back[0] = front[0] + front[1]
        front, back = back, front
    return front[0] + 7 * back[0] + 100 * total + marks[1]


@case
def sequences_outlive_a_pass(a, b):
    first = next(w for w in WEIGHTS if w < 0)
    total = 0
    for i in range(3):
        for x, y in zip(map(abs, (a, b)), itertools.count(first)):
            total += x * y + i
    return total


@case
def while_loop(a, b):
    n, count = abs(a) + 1, 0
    while n != 1 and (count := count + 1) < 9 + b:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
    return 100 * n + count


@case
def break_and_continue(a, b):
    total = 0
    for i in range(8):
        if i == a:
            continue
        if i > 2:
            if i == b:
                break
            total += 100
        total += i
    return total


@case
def break_in_an_unrolled_loop(a, b):
    total = 0
    for w in WEIGHTS:
        if w == a:
            break
        if w == b:
            continue
        total = total * 10 + w
    return total


@case
def break_leaves_only_the_inner_loop(a, b):
    total = 0
    for i in range(a):
        j = 0
        while True:
            j += 1
            if j > b - i:
                break
        total += j
    return total


@case
def early_returns(a, b):
    if a < 0:
        if b < 0:
            return 1
        a = -a
    elif a == b:
        return b
    return a + 20


@case
def return_from_nested_loops(a, b):
    for i in range(a):
        for j in range(b):
            if i * j == 6:
                return i * 10 + j
    return -1


@case
def return_from_an_endless_loop(a, b):
    while True:
        a += 3
        if a > b:
            return a


@case
def set_only_where_nothing_jumps(a, b):
    if a > 0:
        if b > 0:
            return 5
        x = a * b
    else:
        x = a - b
    return x


def triangle(n):
    for i in range(n):
        for j in range(i + 1):
            if (i + j) % 3:
                yield i, j
    yield -1, n


@case
def generator(a, b):
    total = 0
    for count, (i, j) in enumerate(triangle(a)):
        total += count * i + j * b
    return total


@case
def jumps_in_a_loop_over_a_generator(a, b):
    total = 0
    for i, j in triangle(a):
        if j == 1:
            continue
        if i == b:
            break
        if total > 12:
            return -total
        total += i
    return total


def both(a, b):
    yield from range(a)
    if a == b:
        return
    yield from (b, 7)


@case
def generators_nest(a, b):
    total = 0
    for x in both(a, b):
        for y in both(b, 1):
            if y > x:
                break
            total += x - 2 * y
    return total


def pair_of(x):
    yield x
    yield x + 1


@case
def generator_as_a_sequence(a, b):
    first, *rest = pair_of(a)
    return first + sum(x * y for x, y in zip(pair_of(b), [*rest, 2], strict=True))


@case
def nested_functions(a, b):
    count = 0

    def bump(by=1, *, times=1):
        nonlocal count
        if by > 0:
            count += by * times

    for i in range(b):
        bump(i - a, times=2)
    bump()
    return functools.reduce(lambda x, y: x - y if x > y else x + y, [count, a, b])


class Point(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True)
class Span:
    first: int
    last: int

    @property
    def length(self):
        return self.last - self.first if self.last > self.first else 0

    def __iter__(self):
        yield from range(self.first, self.last)


class Counter:
    def __init__(self, start):
        self.value = start if start > 0 else 0

    def __call__(self, amount):
        self.value += amount


class Wrapping(Counter):
    def __call__(self, amount):
        super().__call__(amount)
        if self.value >= 5:
            self.value -= 5


@case
def classes(a, b):
    counter, point, span = Wrapping(a), Point(0, b), Span(a, b)
    for i in span:
        counter(2)
        point = Point(point.y, point.x + i)
        span = Span(span.first + 1, span.last + i)
    return counter.value + 10 * point.x + 1000 * span.length


def next_power_of_two(n):
    power = 1
    while power < n:
        power *= 2
    return power


def parse(text):
    try:
        return int(text)
    except ValueError:
        return 2


def horner(x, coefficients):
    return coefficients[0] + x * horner(x, coefficients[1:]) if coefficients else 0


@case
def constants_stay_constants(a, b):
    table = {n: n * n for n in range(next_power_of_two(5)) if n % 2}
    index = 0
    for n in range(3):
        index += n
    return horner(a, [table[index], b, *WEIGHTS][: parse("x") + 2]) + operator.mul(b, np.int64(3))


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_kernel_agrees_with_python(function):
    @cake.kernel(warps=1, grid=lambda N: N // 32)
    def apply(a: In[i32, "N"], b: In[i32, "N"], result: Out[i32, "N"]):
        i = cta_id() * 32 + thread_id()
        result[i] = function(a[i], b[i])

    pairs = list(itertools.product(range(-7, 9), repeat=2))
    a, b = (np.array(column, np.int32) for column in zip(*pairs, strict=True))
    result = np.zeros_like(a)
    report = cake.simulate(apply, a, b, result)
    assert not report.errors, report.render()
    assert result.tolist() == [function(*pair) for pair in pairs]
