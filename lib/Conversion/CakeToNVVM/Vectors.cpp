//===- Vectors.cpp - Ops that only rename a vector's elements -------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake::nvvm;

static void lowerBroadcast(Emitter &e, vector::BroadcastOp op) {
  Values elements = e.getElements(op.getSource());
  Value first = elements.front();
  elements.resize(Emitter::getElementCount(op.getType()), first);
  e.bind(op, elements);
}

// An empty position names the whole vector.
static int64_t getStart(ArrayRef<int64_t> position) {
  return position.empty() ? 0 : position.front();
}

static void lowerExtract(Emitter &e, vector::ExtractOp op) {
  Values elements = e.getElements(op.getSource());
  e.bind(op,
         ValueRange(elements).slice(getStart(op.getStaticPosition()),
                                    Emitter::getElementCount(op.getType())));
}

static void lowerInsert(Emitter &e, vector::InsertOp op) {
  Values elements = e.getElements(op.getDest());
  llvm::copy(e.getElements(op.getValueToStore()),
             elements.begin() + getStart(op.getStaticPosition()));
  e.bind(op, elements);
}

static void lowerFromElements(Emitter &e, vector::FromElementsOp op) {
  e.bind(op, llvm::map_to_vector(op.getElements(),
                                 [&](Value value) { return e.get(value); }));
}

static void lowerToElements(Emitter &e, vector::ToElementsOp op) {
  Values elements = e.getElements(op.getSource());
  for (auto [result, element] : llvm::zip_equal(op.getResults(), elements))
    e.bind(result, element);
}

static void lowerBitCast(Emitter &e, vector::BitCastOp op) {
  e.bind(op, e.regroup(e.getElements(op.getSource()),
                       Emitter::getElementType(op.getType())));
}

void cake::nvvm::addVectorLowerings(Lowerings &table) {
  table.add<vector::BroadcastOp>(lowerBroadcast);
  table.add<vector::ExtractOp>(lowerExtract);
  table.add<vector::InsertOp>(lowerInsert);
  table.add<vector::FromElementsOp>(lowerFromElements);
  table.add<vector::ToElementsOp>(lowerToElements);
  table.add<vector::BitCastOp>(lowerBitCast);
}
