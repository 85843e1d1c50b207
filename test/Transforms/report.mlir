// RUN: cake-opt --cake-report %s | FileCheck %s
// RUN: echo 'cake.kernel @' | cake-opt --cake-report - | FileCheck %s --check-prefix=BROKEN
// RUN: not cake-opt --cake-report 2>&1 | FileCheck %s --check-prefix=USAGE

// CHECK: "findings":[]{{.*}}"verdict":"pass"
// BROKEN: "rule":"invalid-ir"{{.*}}"verdict":"fail"
// USAGE: --cake-report needs one file
cake.kernel @empty() target "sm_90a" warps 1 {}
