//===- Peers.cpp - Accesses to the shared memory of other CTAs ------------===//
//
// Such an access races as any other does. Besides, the memory exists only while
// its CTA runs, and the CTAs of a cluster neither start nor end together.
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

/// An address just before a CTA's memory still counts as that CTA's.
static int64_t getRank(int64_t address) {
  return (address + (1 << (kRankShift - 1))) >> kRankShift;
}

bool machine::forEachPeer(Warp &warp, const Instruction &op,
                          const Request &request,
                          llvm::function_ref<bool(Cta &, Request &)> visit) {
  if (request.blurred &&
      getRank(request.address.min) != getRank(request.address.max)) {
    giveUp(warp, op, "which CTA this accesses depends on unknown data");
    warp.run.stop();
    return false;
  }
  for (Lanes rest = request.lanes; rest != 0;) {
    int64_t rank = getRank(request.blurred ? request.address.min
                                           : request.at[firstLane(rest)]);
    int64_t base = rank * (1 << kRankShift);
    Request part = request;
    if (request.blurred) {
      part.address.min -= base;
      part.address.max -= base;
    } else {
      part.lanes = 0;
      for (unsigned lane : EachLane{rest}) {
        part.lanes |= getRank(request.at[lane]) == rank ? laneBit(lane) : 0;
        part.at[lane] -= base;
      }
      part.certain &= part.lanes;
    }
    rest &= ~part.lanes;
    if (rank < 0 || rank >= warp.run.clusterCtas) {
      Fault(warp, op, Rule::OutOfBounds,
            formatv("{0} accesses CTA {1}, but the cluster has {2}",
                    nameRole(warp), rank, count(warp.run.clusterCtas, "CTA")))
          .doubt(part.certain == 0);
      warp.run.stop();
      return false;
    }
    if (!visit(warp.cluster.ctas[rank], part))
      return false;
  }
  return true;
}

static void reportAbsent(const Warp &visitor, const Access &access,
                         const Cta &peer, bool early) {
  Fault(visitor, access.instruction,
        early ? Rule::SharedRace : Rule::InFlightAtExit,
        formatv("{0} {1} the shared memory of CTA {2}, which {3}",
                nameRole(visitor),
                access.kind == Access::Read ? "reads" : "writes", peer.rank,
                early ? "need not have started" : "can have exited"))
      .help(early ? "put a cluster barrier before the first access to a peer"
                  : "put a cluster barrier after the last access to a peer");
}

/// Whether each of `lanes` knows of some step that a warp of `peer` has taken.
static bool knowsStart(const Warp &warp, Lanes lanes, const Cta &peer) {
  unsigned warps = warp.run.ctaWarps;
  for (const Knowledge::View &view : warp.knowledge.getViews()) {
    bool known = (view.lanes & lanes) == 0;
    for (unsigned n = 0; n < warps && !known; ++n)
      known = view.clock.getKnown(Plane::Done, peer.rank * warps + n, 1) != 0;
    if (!known)
      return false;
  }
  return true;
}

void machine::visitPeer(Warp &warp, const Access &access, Cta &peer) {
  if (!knowsStart(warp, access.lanes, peer))
    reportAbsent(warp, access, peer, /*early=*/true);
  else if (peer.liveWarps == 0)
    reportAbsent(warp, access, peer, /*early=*/false);
  llvm::erase_if(peer.peerAccesses, [&](const Access &old) {
    return old.warp == access.warp && old.kind == access.kind &&
           (old.lanes & ~access.lanes) == 0;
  });
  peer.peerAccesses.push_back(access);
}

void machine::exitPeerAccesses(Cluster &cluster, Cta &cta) {
  for (const Access &access : cta.peerAccesses) {
    Plane plane = access.kind == Access::Read ? Plane::Done : Plane::Visible;
    if ((access.lanes & ~cta.exits.getKnown(plane, access.warp, access.time)) !=
        0)
      reportAbsent(cluster.warps[access.warp], access, cta, /*early=*/false);
  }
}
