# Runs each pass and pipeline of cake-opt, with its options.
set -euo pipefail

has() { grep -- "$1" > /dev/null || { echo "the output lacks: $1" >&2; exit 1; }; }

cake-opt gram.mlir --cake-verify="shape=K=200 budget=1000000" | has 'cake.kernel @gram'
cake-opt gram.mlir --mlir-print-op-generic | cake-opt --cake-check-bounds=shape=K=8 | has 'cake.kernel @gram'
cake-opt gram.mlir --cake-cost="shape=K=1024 calibration=../stored/calibration.json" | has cake.kernel
cake-opt --cake-report gram.mlir | has '"verdict": *"pass"'

cake-opt gram.mlir --cake-check-vocabulary --cake-check-schedule --cake-check-dispatch \
  --cake-expand-pipelines --cake-expand-counters --cake-count-pending --cake-allocate \
  --cake-expand-to-hardware --cake-check-machine=shape=K=200 \
  --convert-cake-to-nvvm="watchdog watchdog-ms=500" --cake-nvvm-to-ptx="line-info file=gram.ptx" |
  has cake_hw.watchdog_sites
has '.entry gram' < gram.ptx

cake-opt gram.mlir --cake-derive --convert-cake-to-nvvm=profile | has cake_hw.profile
cake-opt gram.mlir --cake-lower-to-nvvm | has cake_hw.kernel_plans
cake-opt gram.mlir --cake-lower-to-ptx | has cake_hw.ptx

cake-opt gram.mlir --cake-pipeline-depth="stages=3 ring=ring" | has 'stages 3'
cake-opt gram.mlir --cake-take-turns --cake-overlap-products --cake-unroll-loads=factor=2 --cake-verify |
  has 'cake.kernel @gram'

# A mutant without its commit hangs, and the pass fails.
if sed /cake_pipe.commit/d gram.mlir | cake-opt --cake-verify 2> errors.txt; then exit 1; fi
has 'error: \[' < errors.txt
