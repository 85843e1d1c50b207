// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{[invalid-ir] a role needs a name, and `cta` stands for the whole CTA}}
cake_role.role "cta" warps 1 {}

// -----

// expected-error @below {{'cake_role.role' op attribute 'warps' failed to satisfy constraint: 32-bit}}
cake_role.role "math" warps 0 {}

// -----

// expected-error @below {{[register-budget] needs a budget that is a multiple of 8 from 24 to 256}}
cake_role.role "math" warps 4 registers 100 {}

// -----

// expected-error @below {{[register-budget] needs a budget that is a multiple of 8 from 24 to 256}}
cake_role.role "math" warps 4 registers 16 {}

// -----

// expected-error @below {{[register-budget] needs a budget that is a multiple of 8 from 24 to 256}}
cake_role.role "math" warps 4 registers 264 {}

// -----

// expected-error @below {{custom op 'cake_role.elect' expected one of [team, warp] for the threads}}
// expected-error @below {{custom op 'cake_role.elect' failed to parse Role_AmongAttr parameter 'value'}}
cake_role.elect cluster {}
