"""Prints a kernel that applies each arithmetic op to each type that it takes."""

from itertools import count, permutations, product

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
FLOATS = {"f16": 16, "bf16": 16, "f32": 32}
BITS = INTEGERS | FLOATS
INTEGER_OPS = {
    1: "math.absi math.ctpop math.ctlz math.cttz",
    2: "addi subi muli divsi divui remsi remui ceildivsi floordivsi minsi minui maxsi maxui "
    "andi ori xori shli shrsi shrui",
}
FLOAT_OPS = {
    1: "negf math.absf math.floor math.ceil math.roundeven math.sqrt math.rsqrt math.exp "
    "math.exp2 math.log math.log2 math.tanh math.sin math.cos",
    2: "addf subf mulf divf minnumf maxnumf minimumf maximumf math.copysign",
    3: "math.fma",
}
numbers = count()


def emit(text):
    name = f"%{next(numbers)}"
    print(f"  {name} = {text}")
    return name


def vector(element):
    return f"vector<2x{element}>"


def load(element):
    if element == "i1":
        return emit(f"arith.trunci {load('i8')} : {vector('i8')} to {vector('i1')}")
    kind = vector(element)
    zero = emit(f"arith.constant dense<{'0.0' if element in FLOATS else '0'}> : {kind}")
    return emit(f"cake_hw.load_global %data[%at] if %mask else {zero} : {kind}")


def keep(text, element):
    value = emit(text)
    if element == "i1":
        return keep(f"arith.extui {value} : {vector('i1')} to {vector('i8')}", "i8")
    return print(f"  cake_hw.store_global {value}, %data[%at] if %mask : {vector(element)}")


def casts(source, result):
    if source in FLOATS and result in INTEGERS:
        return ["fptosi", "fptoui"]
    if source in INTEGERS and result in FLOATS:
        return ["sitofp", "uitofp"]
    if BITS[source] == BITS[result]:
        return ["bitcast"]
    if BITS[source] < BITS[result]:
        return ["extf"] if source in FLOATS else ["extsi", "extui"]
    return ["truncf"] if source in FLOATS else ["trunci"]


print("""cake_hw.kernel @every_type plan "{'name':'every_type','arguments':[{'name':'data',\
'dtype':'i8','shape':[16],'access':'inout'}],'grid':[1],'threads':32,'parameters':['data']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%data: !cake_hw.pointer):
  %at = arith.constant 0 : i64
  %mask = cake_hw.elect""")
for elements, ops, compare in (INTEGERS, INTEGER_OPS, "cmpi slt"), (FLOATS, FLOAT_OPS, "cmpf une"):
    for element, (arity, names) in product(elements, ops.items()):
        operands = ", ".join(load(element) for _ in range(arity))
        for name in names.split():
            op = name if "." in name else f"arith.{name}"
            keep(f"{op} {operands} : {vector(element)}", element)
        if arity == 2:
            keep(f"arith.{compare}, {operands} : {vector(element)}", "i1")
            keep(f"arith.select %mask, {operands} : {vector(element)}", element)
            types = f"{vector('i1')}, {vector(element)}"
            keep(f"arith.select {load('i1')}, {operands} : {types}", element)
for source, result in permutations(BITS, 2):
    for name in casts(source, result):
        keep(f"arith.{name} {load(source)} : {vector(source)} to {vector(result)}", result)
print("}")
