// RUN: %{round-trip}

// The types of views are inferred, so each one is spelled where the next op uses it.

cake.kernel @buffers(%i: i32) target "sm_90a" {
  // CHECK: %[[TILES:.+]] = cake_res.shared "tiles" : !cake_res.buffer<4x128x128xbf16, swizzle 128>
  %tiles = cake_res.shared "tiles" : !cake_res.buffer<4x128x128xbf16, swizzle 128>
  // CHECK: %[[PADDED:.+]] = cake_res.shared "padded" : !cake_res.buffer<2x16x32xf32, of 2x16x36>
  %padded = cake_res.shared "padded" : !cake_res.buffer<2x16x32xf32, of 2x16x36>
  // CHECK: %[[FLAT:.+]] = cake_res.alias "flat" over %[[TILES]] : {{.*}} -> !cake_res.buffer<256xi32>
  %flat = cake_res.alias "flat" over %tiles : !cake_res.buffer<4x128x128xbf16, swizzle 128> -> !cake_res.buffer<256xi32>

  // CHECK: %[[ROWS:.+]] = cake_res.view %[[TILES]][%i, %i size 64, :] :
  %rows = cake_res.view %tiles[%i, %i size 64, :] : !cake_res.buffer<4x128x128xbf16, swizzle 128>
  // CHECK: %[[TURNED:.+]] = cake_res.transpose %[[ROWS]] : !cake_res.buffer<64x128xbf16, swizzle 128, of 128x128>
  %turned = cake_res.transpose %rows : !cake_res.buffer<64x128xbf16, swizzle 128, of 128x128>
  // CHECK: %[[PART:.+]] = cake_res.view %[[TURNED]][%i size 16, :] : !cake_res.buffer<128x64xbf16, swizzle 128, of 128x128, transposed>
  %part = cake_res.view %turned[%i size 16, :] : !cake_res.buffer<128x64xbf16, swizzle 128, of 128x128, transposed>
  // CHECK: cake_res.transpose %[[PART]] : !cake_res.buffer<16x64xbf16, swizzle 128, of 128x128, transposed>
  %back = cake_res.transpose %part : !cake_res.buffer<16x64xbf16, swizzle 128, of 128x128, transposed>

  // Indexing away a middle dimension widens the stride of the one before it.
  %line = cake_res.view %padded[:, %i, :] : !cake_res.buffer<2x16x32xf32, of 2x16x36>
  // CHECK: %[[HALVES:.+]] = cake_res.bitcast %{{.+}} to f16 : !cake_res.buffer<2x32xf32, of 2x576>
  %halves = cake_res.bitcast %line to f16 : !cake_res.buffer<2x32xf32, of 2x576>
  // CHECK: cake_res.transpose %[[HALVES]] : !cake_res.buffer<2x64xf16, of 2x1152>
  %columns = cake_res.transpose %halves : !cake_res.buffer<2x64xf16, of 2x1152>

  // CHECK: %[[SQUARE:.+]] = cake_res.reshape %[[FLAT]] to [16, 16] :
  %square = cake_res.reshape %flat to [16, 16] : !cake_res.buffer<256xi32>
  // CHECK: cake_res.transpose %[[SQUARE]] : !cake_res.buffer<16x16xi32>
  %mirrored = cake_res.transpose %square : !cake_res.buffer<16x16xi32>
}
