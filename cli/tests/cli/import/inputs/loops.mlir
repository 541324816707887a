#next = affine_map<(d0) -> (d0 * 3 + 1)>
func.func @sum(%x: f32, %n: index) -> f32 {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %step = arith.addi %c0, %c1 : index
  %end = affine.apply #next(%n)
  %sum = scf.for %i = %c0 to %end step %step iter_args(%so_far = %zero) -> f32 {
    %more = arith.addf %so_far, %x : f32
    scf.yield %more : f32
  }
  return %sum : f32
}
func.func @square(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  %1 = arith.addi %a, %a : i32
  %2 = arith.muli %0, %1 : i32
  return %2 : i32
}
