// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'cake_bar.mbarrier' op attribute 'parties' failed to satisfy constraint:}}
%b = cake_bar.mbarrier "b" parties []

// -----

// expected-error @below {{'cake_bar.mbarrier' op attribute 'count' failed to satisfy constraint:}}
%b = cake_bar.mbarrier "b" count 0 parties ["cta"]

// -----

// expected-error @below {{custom op 'cake_bar.mbarrier' expected one of [warp, thread, elected, mma] for}}
%b = cake_bar.mbarrier "b" parties ["cta" by lane]

// -----

// expected-error @below {{[instruction-form] a named barrier counts whole warps of its own CTA}}
// expected-note @below {{help: use an mbarrier}}
%b = cake_bar.named "b" parties ["load" by elected]

// -----

// expected-error @below {{[instruction-form] a named barrier counts whole warps of its own CTA}}
// expected-note @below {{help: use an mbarrier}}
%b = cake_bar.named "b" parties ["load" from cluster]

// -----

%i = cake.lane
%b = cake_bar.named "b" parties ["cta"]
// expected-error @below {{[instruction-form] a named barrier cannot be reached from another CTA}}
// expected-note @below {{help: use an mbarrier}}
cake_bar.arrive %b to %i : !cake_bar.named

// -----

%b = cake_bar.mbarrier "b" count 2 parties ["cta"]
// expected-error @below {{[type-mismatch] needs one barrier, but `b` is an array of 2}}
// expected-note @below {{help: index it}}
cake_bar.arrive %b : !cake_bar.mbarrier

// -----

%b = cake_bar.mbarrier "b" count 2 parties ["cta"]
// expected-error @below {{[type-mismatch] needs one barrier, but `b` is an array of 2}}
// expected-note @below {{help: index it}}
cake_bar.wait %b

// -----

%b = cake_bar.named "b" count 2 parties ["cta"]
// expected-error @below {{[type-mismatch] needs one barrier, but `b` is an array of 2}}
// expected-note @below {{help: index it}}
cake_bar.meet %b

// -----

%i = cake.lane
%b = cake_bar.mbarrier "b" count 2 parties ["cta"]
%one = cake_bar.element %b[%i] : !cake_bar.mbarrier
// expected-error @below {{[type-mismatch] needs a declared array of barriers}}
%twice = cake_bar.element %one[%i] : !cake_bar.mbarrier
