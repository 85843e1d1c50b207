// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'cake_pipe.ring' op attribute 'stages' failed to satisfy constraint: 32-bit}}
cake_pipe.ring "ring" stages 0 producers ["a"] consumers ["b"]

// -----

// expected-error @below {{'cake_pipe.ring' op attribute 'consumers' failed to satisfy constraint:}}
cake_pipe.ring "ring" stages 2 producers ["a"] consumers []

// -----

%slot = cake_pipe.wait "ring"
// expected-error @below {{[not-a-party] `commit` needs a producer's slot, but got a consumer's}}
// expected-note @below {{help: a producer acquires and}}
cake_pipe.commit %slot : !cake_pipe.slot<"ring", consumer>

// -----

%slot = cake_pipe.take "ring"
// expected-error @below {{[not-a-party] `signal` needs a producer's slot, but got a consumer's}}
// expected-note @below {{help: a producer acquires and}}
%full = cake_pipe.signal %slot : !cake_pipe.slot<"ring", consumer>

// -----

%slot = cake_pipe.acquire "ring"
// expected-error @below {{[not-a-party] `release` needs a consumer's slot, but got a producer's}}
// expected-note @below {{help: a producer acquires and}}
cake_pipe.release %slot : !cake_pipe.slot<"ring", producer>

// -----

%slot = cake_pipe.acquire "ring"
// expected-error @below {{[not-a-party] `wait_part` needs a consumer's slot, but got a producer's}}
// expected-note @below {{help: a producer acquires and}}
cake_pipe.wait_part %slot part 1 : !cake_pipe.slot<"ring", producer>

// -----

// expected-error @below {{'cake_pipe.acquire' op inferred type(s) '!cake_pipe.slot<"other", producer>'}}
// expected-error @below {{'cake_pipe.acquire' op failed to infer returned types}}
%slot = "cake_pipe.acquire"() <{ring = "other"}> : () -> !cake_pipe.slot<"ring", producer>
