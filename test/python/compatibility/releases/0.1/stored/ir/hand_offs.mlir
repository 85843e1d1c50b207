module {
  cake.kernel @hand_offs(%x: !cake.tensor<in [B, N, 64] f16, strided>, %y: !cake.tensor<inout [64, 64] f32, align 32>) target "sm_90a" attributes {cake.version = 1 : i64} {
    %0 = cake.multiprocessors
    cake.grid %0
    %1 = cake_res.shared "tiles" : !cake_res.buffer<2x64x64xf16, swizzle 128>
    %2 = cake_res.shared "padded" : !cake_res.buffer<64x64xf16, of 64x72>
    %c0_i32 = arith.constant 0 : i32
    %3 = cake_res.view %1[%c0_i32, :, :] : !cake_res.buffer<2x64x64xf16, swizzle 128>
    %4 = cake_res.alias "words" over %3 : !cake_res.buffer<64x64xf16, swizzle 128> -> !cake_res.buffer<32x64xi32>
    cake_pipe.ring "ring" stages 2 parts 2 producers ["load" by elected] consumers ["math"]
    %5 = cake_bar.mbarrier "ready" count 2 parties ["load" by elected from peer]
    %6 = cake_bar.named "turn" count 2 parties ["math"]
    %7 = cake.size "B"
    %8 = cake.size "N"
    cake_role.role "load" warps 1 {
      %9 = cake_pipe.acquire "ring"
      cake_role.elect  warp {
        %12 = cake_pipe.stage %9 : <"ring", producer>
        %13 = cake_res.view %1[%12, :, :] : !cake_res.buffer<2x64x64xf16, swizzle 128>
        %14 = cake_pipe.signal %9 part 1 : <"ring", producer>
        %c0_i32_0 = arith.constant 0 : i32
        cake.tma_load %13, %x[%c0_i32_0, %c0_i32_0, %c0_i32_0] dims [1, 2] signal %14 : !cake_res.buffer<64x64xf16, swizzle 128>, !cake.tensor<in [B, N, 64] f16, strided>
      }
      cake_pipe.commit %9 part 1 : <"ring", producer>
      %c1_i32 = arith.constant 1 : i32
      %10 = cake_bar.element %5[%c1_i32] : !cake_bar.mbarrier
      %11 = cake.cluster_rank
      cake_bar.arrive %10 to %11 : !cake_bar.mbarrier
      cake_pipe.skip "ring"  producer %c1_i32
    }
    cake_role.role "math" warps 4 instances 2 {
      %9 = cake_role.instance
      %10 = cake_bar.element %5[%9] : !cake_bar.mbarrier
      %c0_i32_0 = arith.constant 0 : i32
      cake_bar.wait %10 use %c0_i32_0
      %11 = cake_bar.element %6[%9] : !cake_bar.named
      cake_bar.meet %11
      %c1_i32 = arith.constant 1 : i32
      %12 = arith.subi %c1_i32, %9 : i32
      %13 = cake_bar.element %6[%12] : !cake_bar.named
      cake_bar.arrive %13 : !cake_bar.named
      %14 = cake_pipe.take "ring"
      cake_pipe.wait_part %14 part 1 : <"ring", consumer>
      %cst = arith.constant 0.000000e+00 : f32
      %15 = cake.splat %cst : f32 -> !cake.fragment<64x64xf32, wgmma_acc>
      %16 = cake.ldmatrix %2 as  wgmma_a : !cake_res.buffer<64x64xf16, of 64x72>
      %17 = cake_pipe.stage %14 : <"ring", consumer>
      %18 = cake_res.view %1[%17, :, :] : !cake_res.buffer<2x64x64xf16, swizzle 128>
      %19 = cake_role.warp
      %20 = arith.cmpi sgt, %19, %c0_i32_0 : i32
      %21 = cake.wgmma %16, %18 into %15 accumulate %20 : !cake.fragment<64x64xf16, wgmma_a>, !cake_res.buffer<64x64xf16, swizzle 128>, !cake.fragment<64x64xf32, wgmma_acc>
      %22 = cake.map %15 : !cake.fragment<64x64xf32, wgmma_acc> {
      ^bb0(%arg0: f32):
        %86 = arith.truncf %arg0 : f32 to f16
        cake.yield %86 : f16
      }
      %23 = cake.as_operand %22 : !cake.fragment<64x64xf16, wgmma_acc>
      %24 = cake.pin %23 : !cake.fragment<64x64xf16, wgmma_a>
      %25 = cake_res.view %1[%17, :, :] : !cake_res.buffer<2x64x64xf16, swizzle 128>
      %26 = cake_res.transpose %25 : !cake_res.buffer<64x64xf16, swizzle 128>
      %27 = cake.wgmma %24, %26 : !cake.fragment<64x64xf16, wgmma_a>, !cake_res.buffer<64x64xf16, swizzle 128, transposed>
      %28:2 = cake.wgmma_wait %21, %27 pending 0 : !cake.token<64x64>, !cake.token<64x64>
      cake_pipe.release %14 unfenced : <"ring", consumer>
      %29 = cake.coordinates : !cake.fragment<64x1xi32, wgmma_acc>
      %30 = cake.coordinates : !cake.fragment<1x64xi32, wgmma_acc>
      %31 = cake.map %29, %30 : !cake.fragment<64x1xi32, wgmma_acc>, !cake.fragment<1x64xi32, wgmma_acc> {
      ^bb0(%arg0: i32, %arg1: i32):
        %86 = arith.cmpi sge, %arg0, %arg1 : i32
        cake.yield %86 : i1
      }
      %32 = cake.map %31, %28#0 : !cake.fragment<64x64xi1, wgmma_acc>, !cake.fragment<64x64xf32, wgmma_acc> {
      ^bb0(%arg0: i1, %arg1: f32):
        %cst_2 = arith.constant 0xFF800000 : f32
        %86 = arith.select %arg0, %arg1, %cst_2 : f32
        cake.yield %86 : f32
      }
      %33 = cake.reduce %32 axis 1 partial : !cake.fragment<64x64xf32, wgmma_acc> {
      ^bb0(%arg0: f32, %arg1: f32):
        %86 = arith.maxnumf %arg0, %arg1 : f32
        cake.yield %86 : f32
      }
      %34 = cake.reduce %33 axis 1 : !cake.fragment<64x1xf32, wgmma_acc, partial> {
      ^bb0(%arg0: f32, %arg1: f32):
        %86 = arith.maxnumf %arg0, %arg1 : f32
        cake.yield %86 : f32
      }
      %35 = cake.map %32, %34 : !cake.fragment<64x64xf32, wgmma_acc>, !cake.fragment<64x1xf32, wgmma_acc> {
      ^bb0(%arg0: f32, %arg1: f32):
        %86 = arith.subf %arg0, %arg1 : f32
        cake.yield %86 : f32
      }
      %36 = cake.map %35 : !cake.fragment<64x64xf32, wgmma_acc> {
      ^bb0(%arg0: f32):
        %86 = math.exp2 %arg0 : f32
        cake.yield %86 : f32
      }
      %37:2 = cake.map %28#1, %30 : !cake.fragment<64x64xf32, wgmma_acc>, !cake.fragment<1x64xi32, wgmma_acc> {
      ^bb0(%arg0: f32, %arg1: i32):
        %cst_2 = arith.constant -2.000000e+00 : f32
        %cst_3 = arith.constant 1.000000e+00 : f32
        %86 = math.fma %arg0, %cst_2, %cst_3 : f32
        cake.yield %86, %arg1 : f32, i32
      }
      %38:2 = cake.reduce %37#0, %37#1 axis 1 : !cake.fragment<64x64xf32, wgmma_acc>, !cake.fragment<64x64xi32, wgmma_acc> {
      ^bb0(%arg0: f32, %arg1: i32, %arg2: f32, %arg3: i32):
        %86 = arith.cmpf ole, %arg0, %arg2 : f32
        %87 = arith.select %86, %arg0, %arg2 : f32
        %88 = arith.select %86, %arg1, %arg3 : i32
        cake.yield %87, %88 : f32, i32
      }
      %39 = cake.map %36, %38#0 : !cake.fragment<64x64xf32, wgmma_acc>, !cake.fragment<64x1xf32, wgmma_acc> {
      ^bb0(%arg0: f32, %arg1: f32):
        %86 = arith.addf %arg0, %arg1 : f32
        cake.yield %86 : f32
      }
      %40 = cake.load_fragment %y[%c0_i32_0, %c0_i32_0] : !cake.tensor<inout [64, 64] f32, align 32> -> !cake.fragment<1x64xf32, wgmma_acc>
      %41 = cake.map %39, %40 : !cake.fragment<64x64xf32, wgmma_acc>, !cake.fragment<1x64xf32, wgmma_acc> {
      ^bb0(%arg0: f32, %arg1: f32):
        %86 = arith.addf %arg0, %arg1 : f32
        cake.yield %86 : f32
      }
      %42 = cake.map %38#1 : !cake.fragment<64x1xi32, wgmma_acc> {
      ^bb0(%arg0: i32):
        %86 = arith.cmpi sgt, %arg0, %c0_i32_0 : i32
        cake.yield %86 : i1
      }
      cake.store_fragment %41, %y[%c0_i32_0, %c0_i32_0] if(%42 : !cake.fragment<64x1xi1, wgmma_acc>) : !cake.fragment<64x64xf32, wgmma_acc>, !cake.tensor<inout [64, 64] f32, align 32>
      %43 = cake.unpack %28#1 : !cake.fragment<64x64xf32, wgmma_acc>
      %44:32 = vector.to_elements %43 : vector<32xf32>
      %cst_1 = arith.constant 2.000000e+00 : f32
      %45 = arith.mulf %cst_1, %44#0 : f32
      %46 = arith.mulf %cst_1, %44#1 : f32
      %47 = arith.mulf %cst_1, %44#2 : f32
      %48 = arith.mulf %cst_1, %44#3 : f32
      %49 = arith.mulf %cst_1, %44#4 : f32
      %50 = arith.mulf %cst_1, %44#5 : f32
      %51 = arith.mulf %cst_1, %44#6 : f32
      %52 = arith.mulf %cst_1, %44#7 : f32
      %53 = arith.mulf %cst_1, %44#8 : f32
      %54 = arith.mulf %cst_1, %44#9 : f32
      %55 = arith.mulf %cst_1, %44#10 : f32
      %56 = arith.mulf %cst_1, %44#11 : f32
      %57 = arith.mulf %cst_1, %44#12 : f32
      %58 = arith.mulf %cst_1, %44#13 : f32
      %59 = arith.mulf %cst_1, %44#14 : f32
      %60 = arith.mulf %cst_1, %44#15 : f32
      %61 = arith.mulf %cst_1, %44#16 : f32
      %62 = arith.mulf %cst_1, %44#17 : f32
      %63 = arith.mulf %cst_1, %44#18 : f32
      %64 = arith.mulf %cst_1, %44#19 : f32
      %65 = arith.mulf %cst_1, %44#20 : f32
      %66 = arith.mulf %cst_1, %44#21 : f32
      %67 = arith.mulf %cst_1, %44#22 : f32
      %68 = arith.mulf %cst_1, %44#23 : f32
      %69 = arith.mulf %cst_1, %44#24 : f32
      %70 = arith.mulf %cst_1, %44#25 : f32
      %71 = arith.mulf %cst_1, %44#26 : f32
      %72 = arith.mulf %cst_1, %44#27 : f32
      %73 = arith.mulf %cst_1, %44#28 : f32
      %74 = arith.mulf %cst_1, %44#29 : f32
      %75 = arith.mulf %cst_1, %44#30 : f32
      %76 = arith.mulf %cst_1, %44#31 : f32
      %77 = vector.from_elements %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76 : vector<32xf32>
      %78 = cake.pack %77 : vector<32xf32> -> !cake.fragment<64x64xf32, wgmma_acc>
      %79 = cake.warp_slice %78 : !cake.fragment<64x64xf32, wgmma_acc>
      %80 = cake.reduce %79 axis 0 : !cake.fragment<16x64xf32, mma_acc> {
      ^bb0(%arg0: f32, %arg1: f32):
        %86 = arith.addf %arg0, %arg1 : f32
        cake.yield %86 : f32
      }
      %81 = cake.unpack %80 : !cake.fragment<1x64xf32, mma_acc>
      %82 = vector.extract %81[0] : f32 from vector<16xf32>
      %83 = cake_res.reshape %4 to [2048] : !cake_res.buffer<32x64xi32>
      %84 = cake_res.bitcast %83 to f32 : !cake_res.buffer<2048xi32>
      %85 = cake_role.thread
      cake.store %82, %84[%85] : f32, !cake_res.buffer<2048xf32>
    }
    cake_bar.sync  cluster
  }
}
