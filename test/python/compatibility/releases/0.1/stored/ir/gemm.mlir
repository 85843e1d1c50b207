module {
  cake.kernel @gemm(%a: !cake.tensor<in [M, K] bf16>, %b: !cake.tensor<in [N, K] bf16>, %d: !cake.tensor<out [M, N] bf16>) target "sm_90a" cluster [2] occupancy 1 attributes {cake.version = 1 : i64} {
    %0 = cake.size "K" multiple_of 8
    %1 = cake.size "N" multiple_of 8
    %2 = cake.resident_ctas
    %3 = cake.size "M"
    %c255_i32 = arith.constant 255 : i32
    %4 = arith.addi %3, %c255_i32 : i32
    %c256_i32 = arith.constant 256 : i32
    %5 = arith.divui %4, %c256_i32 : i32
    %c2_i32 = arith.constant 2 : i32
    %6 = arith.muli %c2_i32, %5 : i32
    %7 = arith.addi %1, %c255_i32 : i32
    %8 = arith.divui %7, %c256_i32 : i32
    %9 = arith.muli %6, %8 : i32
    %10 = arith.minsi %2, %9 : i32
    cake.grid %10
    %11 = cake_res.shared "a_tiles" : !cake_res.buffer<4x128x64xbf16, swizzle 128>
    %12 = cake_res.shared "b_tiles" : !cake_res.buffer<4x256x64xbf16, swizzle 128>
    %13 = cake_res.shared "staging" : !cake_res.buffer<2x64x64xbf16, swizzle 128>
    cake_pipe.ring "ring" stages 4 producers ["load"] consumers ["math" from cluster]
    cake_role.role "load" warps 4 registers 40 {
      %c255_i32_0 = arith.constant 255 : i32
      %14 = arith.addi %3, %c255_i32_0 : i32
      %c256_i32_1 = arith.constant 256 : i32
      %15 = arith.divui %14, %c256_i32_1 : i32
      %16 = arith.addi %1, %c255_i32_0 : i32
      %17 = arith.divui %16, %c256_i32_1 : i32
      %18 = cake.cta_id  x
      %c2_i32_2 = arith.constant 2 : i32
      %19 = arith.divui %18, %c2_i32_2 : i32
      %20 = arith.muli %15, %17 : i32
      %21 = cake.grid_size  x
      %22 = arith.divui %21, %c2_i32_2 : i32
      scf.for %arg0 = %19 to %20 step %22  : i32 {
        %c4_i32 = arith.constant 4 : i32
        %23 = arith.muli %c4_i32, %17 : i32
        %24 = arith.divui %arg0, %23 : i32
        %25 = arith.remui %arg0, %23 : i32
        %26 = arith.muli %24, %c4_i32 : i32
        %27 = arith.subi %15, %26 : i32
        %28 = arith.minsi %27, %c4_i32 : i32
        %c1_i32 = arith.constant 1 : i32
        %29 = arith.maxsi %28, %c1_i32 : i32
        %30 = arith.divui %25, %29 : i32
        %31 = arith.remui %25, %29 : i32
        %32 = arith.addi %31, %26 : i32
        %33 = arith.muli %32, %c2_i32_2 : i32
        %34 = cake.cluster_rank
        %35 = arith.addi %33, %34 : i32
        %c128_i32 = arith.constant 128 : i32
        %36 = arith.muli %35, %c128_i32 : i32
        %37 = arith.muli %30, %c256_i32_1 : i32
        %c0_i32 = arith.constant 0 : i32
        %c64_i32 = arith.constant 64 : i32
        scf.for %arg1 = %c0_i32 to %0 step %c64_i32  : i32 {
          %38 = cake_pipe.acquire "ring"
          %39 = cake_pipe.stage %38 : <"ring", producer>
          %40 = cake_res.view %11[%39, :, :] : !cake_res.buffer<4x128x64xbf16, swizzle 128>
          %41 = cake_pipe.signal %38 : <"ring", producer>
          cake.tma_load %40, %a[%36, %arg1] signal %41 cache  evict_first : !cake_res.buffer<128x64xbf16, swizzle 128>, !cake.tensor<in [M, K] bf16>
          %42 = cake_res.view %12[%39, :, :] : !cake_res.buffer<4x256x64xbf16, swizzle 128>
          %43 = cake_pipe.signal %38 : <"ring", producer>
          cake.tma_load %42, %b[%37, %arg1] signal %43 multicast  cluster : !cake_res.buffer<256x64xbf16, swizzle 128>, !cake.tensor<in [N, K] bf16>
          cake_pipe.commit %38 : <"ring", producer>
        }
      }
      cake_pipe.drain "ring"
    }
    cake_role.role "math" warps 4 instances 2 registers 232 {
      %c255_i32_0 = arith.constant 255 : i32
      %14 = arith.addi %3, %c255_i32_0 : i32
      %c256_i32_1 = arith.constant 256 : i32
      %15 = arith.divui %14, %c256_i32_1 : i32
      %16 = arith.addi %1, %c255_i32_0 : i32
      %17 = arith.divui %16, %c256_i32_1 : i32
      %18 = cake.cta_id  x
      %c2_i32_2 = arith.constant 2 : i32
      %19 = arith.divui %18, %c2_i32_2 : i32
      %20 = arith.muli %15, %17 : i32
      %21 = cake.grid_size  x
      %22 = arith.divui %21, %c2_i32_2 : i32
      scf.for %arg0 = %19 to %20 step %22  : i32 {
        %c4_i32 = arith.constant 4 : i32
        %23 = arith.muli %c4_i32, %17 : i32
        %24 = arith.divui %arg0, %23 : i32
        %25 = arith.remui %arg0, %23 : i32
        %26 = arith.muli %24, %c4_i32 : i32
        %27 = arith.subi %15, %26 : i32
        %28 = arith.minsi %27, %c4_i32 : i32
        %c1_i32 = arith.constant 1 : i32
        %29 = arith.maxsi %28, %c1_i32 : i32
        %30 = arith.divui %25, %29 : i32
        %31 = arith.remui %25, %29 : i32
        %32 = arith.addi %31, %26 : i32
        %33 = arith.muli %32, %c2_i32_2 : i32
        %34 = cake.cluster_rank
        %35 = arith.addi %33, %34 : i32
        %c128_i32 = arith.constant 128 : i32
        %36 = arith.muli %35, %c128_i32 : i32
        %37 = arith.muli %30, %c256_i32_1 : i32
        %38 = cake_role.instance
        %c64_i32 = arith.constant 64 : i32
        %39 = arith.muli %c64_i32, %38 : i32
        %40 = cake_pipe.wait "ring"
        %41 = cake_pipe.stage %40 : <"ring", consumer>
        %42 = cake_res.view %11[%41, %39 size 64, :] : !cake_res.buffer<4x128x64xbf16, swizzle 128>
        %43 = cake_res.view %12[%41, :, :] : !cake_res.buffer<4x256x64xbf16, swizzle 128>
        %44 = cake_res.transpose %43 : !cake_res.buffer<256x64xbf16, swizzle 128>
        %45 = cake.wgmma %42, %44 : !cake_res.buffer<64x64xbf16, swizzle 128, of 128x64>, !cake_res.buffer<64x256xbf16, swizzle 128, transposed>
        %46:2 = scf.for %arg1 = %c64_i32 to %0 step %c64_i32 iter_args(%arg2 = %40, %arg3 = %45) -> (!cake_pipe.slot<"ring", consumer>, !cake.token<64x256>)  : i32 {
          %65 = cake_pipe.wait "ring"
          %66 = cake_pipe.stage %65 : <"ring", consumer>
          %67 = cake_res.view %11[%66, %39 size 64, :] : !cake_res.buffer<4x128x64xbf16, swizzle 128>
          %68 = cake_res.view %12[%66, :, :] : !cake_res.buffer<4x256x64xbf16, swizzle 128>
          %69 = cake_res.transpose %68 : !cake_res.buffer<256x64xbf16, swizzle 128>
          %70 = cake.wgmma %67, %69 into %arg3 : !cake_res.buffer<64x64xbf16, swizzle 128, of 128x64>, !cake_res.buffer<64x256xbf16, swizzle 128, transposed>, !cake.token<64x256>
          %71 = cake.wgmma_wait %arg3 : !cake.token<64x256>
          cake_pipe.release %arg2 : <"ring", consumer>
          scf.yield %65, %70 : !cake_pipe.slot<"ring", consumer>, !cake.token<64x256>
        }
        %47 = cake.wgmma_wait %46#1 : !cake.token<64x256>
        %48 = cake.map %47 : !cake.fragment<64x256xf32, wgmma_acc> {
        ^bb0(%arg1: f32):
          %65 = arith.truncf %arg1 : f32 to bf16
          cake.yield %65 : bf16
        }
        cake_pipe.release %46#0 : <"ring", consumer>
        cake.tma_wait read pending 0
        cake_bar.sync  team
        %49 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %50 = cake.slice %48 at [0, 0] size [64, 64] : !cake.fragment<64x256xbf16, wgmma_acc>
        cake.stmatrix %50, %49 : !cake.fragment<64x64xbf16, wgmma_acc>, !cake_res.buffer<64x64xbf16, swizzle 128>
        cake_bar.fence_proxy  shared
        cake_bar.sync  team
        %51 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %52 = arith.addi %36, %39 : i32
        cake.tma_store %51, %d[%52, %37] : !cake_res.buffer<64x64xbf16, swizzle 128>, !cake.tensor<out [M, N] bf16>
        cake.tma_commit
        cake.tma_wait read pending 0
        cake_bar.sync  team
        %53 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %54 = cake.slice %48 at [0, 64] size [64, 64] : !cake.fragment<64x256xbf16, wgmma_acc>
        cake.stmatrix %54, %53 : !cake.fragment<64x64xbf16, wgmma_acc>, !cake_res.buffer<64x64xbf16, swizzle 128>
        cake_bar.fence_proxy  shared
        cake_bar.sync  team
        %55 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %56 = arith.addi %37, %c64_i32 : i32
        cake.tma_store %55, %d[%52, %56] : !cake_res.buffer<64x64xbf16, swizzle 128>, !cake.tensor<out [M, N] bf16>
        cake.tma_commit
        cake.tma_wait read pending 0
        cake_bar.sync  team
        %57 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %58 = cake.slice %48 at [0, 128] size [64, 64] : !cake.fragment<64x256xbf16, wgmma_acc>
        cake.stmatrix %58, %57 : !cake.fragment<64x64xbf16, wgmma_acc>, !cake_res.buffer<64x64xbf16, swizzle 128>
        cake_bar.fence_proxy  shared
        cake_bar.sync  team
        %59 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %60 = arith.addi %37, %c128_i32 : i32
        cake.tma_store %59, %d[%52, %60] : !cake_res.buffer<64x64xbf16, swizzle 128>, !cake.tensor<out [M, N] bf16>
        cake.tma_commit
        cake.tma_wait read pending 0
        cake_bar.sync  team
        %61 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %62 = cake.slice %48 at [0, 192] size [64, 64] : !cake.fragment<64x256xbf16, wgmma_acc>
        cake.stmatrix %62, %61 : !cake.fragment<64x64xbf16, wgmma_acc>, !cake_res.buffer<64x64xbf16, swizzle 128>
        cake_bar.fence_proxy  shared
        cake_bar.sync  team
        %63 = cake_res.view %13[%38, :, :] : !cake_res.buffer<2x64x64xbf16, swizzle 128>
        %c192_i32 = arith.constant 192 : i32
        %64 = arith.addi %37, %c192_i32 : i32
        cake.tma_store %63, %d[%52, %64] : !cake_res.buffer<64x64xbf16, swizzle 128>, !cake.tensor<out [M, N] bf16>
        cake.tma_commit
      }
      cake.tma_wait pending 0
    }
  }
}
