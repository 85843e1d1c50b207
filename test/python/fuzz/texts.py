"""Mutates the tokens of a text, and the members of a JSON value."""

import copy
import re

_TOKEN = re.compile(r"(\\[0-9A-F]{2}|[%@]?[A-Za-z_][\w.]*|%\d+|0x[0-9a-fA-F]+|-?\d+|\S)")
_EDGES = [n + step for n in (2**7, 2**8, 2**15, 2**16, 2**31, 2**32, 2**63) for step in (-1, 0)]
INTEGERS = [0, 0, 0, 1, 1, -1, -1, 2, 3, 7, 8, 16, 24, 33, 64, 1025, 2**20, 2**30, 2**62]
INTEGERS += [*_EDGES, -(2**31), -(2**63), 2**64]
ELEMENTS = ["i1", "i8", "i16", "i32", "i64", "f8E4M3FN", "f8E5M2", "f16", "bf16", "f32"]
ODD_ELEMENTS = ["i0", "i3", "i128", "ui8", "si32", "f64", "tf32", "index", "none", "complex<f32>"]


def other_integer(random, number):
    near = [number + 1, number - 1, 2 * number, number // 2, 4 * number, -number]
    return random.choice(random.choice([near, INTEGERS]))


def _is_integer(token):
    return re.fullmatch(r"-?\d+|0x[0-9a-fA-F]+", token)


def mutate_text(random, text, words=()):
    """Changes one token. `words` are other tokens to try."""
    # Tokens stand at the odd places. A shape such as 4xf32 comes apart.
    parts = _TOKEN.split(re.sub(r"(?<=[^0]\d|\D[1-9]|\d\d)x", " x ", text))
    places = range(1, len(parts), 2)
    if not places:
        return text
    rich = [n for n in places if _is_integer(parts[n]) or parts[n] in ELEMENTS]
    at = random.choice(rich if rich and random.random() < 0.7 else places)
    token, luck = parts[at], random.random()
    if _is_integer(token) and luck < 0.85:
        parts[at] = str(other_integer(random, int(token, 16 if "x" in token else 10)))
    elif token in ELEMENTS and luck < 0.9:
        parts[at] = random.choice(ELEMENTS + ODD_ELEMENTS[: random.choice([0, 99])])
    elif token[0] in "%@" and luck < 0.8:
        parts[at] = random.choice([parts[n] for n in places if parts[n][0] == token[0]])
    else:
        other = random.choice(words or parts[1::2])
        parts[at] = random.choice(["", f"{token}, {token}", f"{token} {other}", other, other])
    return "".join(parts).replace(" x ", "x")


def _members(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from _members(value[key])


def mutate_json(random, value):
    value = copy.deepcopy(value)
    members = list(_members(value))
    (owner, key), (other_owner, other_key) = random.choices(members, k=2)
    old, other, luck = owner[key], copy.deepcopy(other_owner[other_key]), random.random()
    if type(old) is int and luck < 0.7:
        owner[key] = other_integer(random, old)
    elif type(old) is float and luck < 0.9:
        owner[key] = random.choice([1e-3, 0.5, 1, 1e5, 1e12, old * 100, old / 100, 0, -1, 1e308])
    elif luck < 0.3:
        operator = random.choice(["add", "sub", "mul", "ceildiv", "floordiv", "mod", "min", "lt"])
        owner[key] = [operator, old, random.choice(INTEGERS)]
    elif luck < 0.55:
        del owner[key]
    elif luck < 0.7 and isinstance(owner, list):
        owner.insert(key, copy.deepcopy(old))
    elif luck < 0.9:
        owner[key] = other
    else:
        owner[key] = random.choice([None, True, "", "é\0", [], {}, 0.5, [[old]]])
    return value
