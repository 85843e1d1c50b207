// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'cake_hw.kernel' op `kernel` is not JSON: [1:2, byte=2]: Invalid JSON value}}
cake_hw.kernel @k plan "no json" roles [] buffers [] mbarriers [] named [] {}

// -----

// expected-error @below {{'cake_hw.kernel' op needs one argument for each of its plan's 0 parameters}}
cake_hw.kernel @k plan "{'name':'k','grid':[1],'threads':32}" roles [] buffers [] mbarriers [] named [] {
^bb0(%extra: i32):
}

// -----

// expected-error @below {{'cake_hw.kernel' op disagrees with its plan on parameter 0}}
cake_hw.kernel @k plan "{'name':'k','arguments':[{'name':'a','dtype':'f32'}],'grid':[1],'threads':32,'parameters':['a']}" roles [] buffers [] mbarriers [] named [] {
^bb0(%a: i32):
}

// -----

// expected-error @below {{'cake_hw.program' op `program.steps[0].fill[0]` names the unknown argument}}
cake_hw.program @p plan "{'name':'p','steps':[{'fill':['missing',{'bits':0}]}]}"

// -----

%won = cake_hw.elect
// expected-error @below {{'cake_hw.expect' op names the unknown rule no-such-rule}}
cake_hw.expect %won "no-such-rule" "message"

// -----

%id = cake_hw.thread_id
// expected-error @below {{'cake_hw.mbarrier_init' op attribute 'arrivals' failed to satisfy}}
cake_hw.mbarrier_init %id arrivals 0

// -----

%id = cake_hw.thread_id
// expected-error @below {{'cake_hw.ldmatrix' op result #0 must be fixed-length vector of 32-bit}}
%three = cake_hw.ldmatrix %id in %id : vector<3xi32>

// -----

// expected-error @below {{needs a name}}
"cake_hw.program"() <{sym_name = "", plan = "{'name':'p'}"}> : () -> ()

// -----

// expected-error @below {{needs the role "math" to have some of its 4 warps, and no others}}
cake_hw.kernel @k plan "{'name':'k','threads':128}"
    roles [#cake_hw.role<name = "math", first = 1, warps = 4, instances = 1>]
    buffers [] mbarriers [] named [] {
^bb0:
}

// -----

// expected-error @below {{needs the ids of "turn" to be below 16}}
cake_hw.kernel @k plan "{'name':'k','threads':128}" roles [] buffers [] mbarriers []
    named [#cake_hw.named<name = "turn", first = 15, count = 2>] {
^bb0:
}
