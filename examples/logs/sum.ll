; Adds up `x * i` for each `i` below `n`, and multiplies that by `x * 4`.
define i32 @sum(i32 %x, i32 %n) {
entry:
  %total = alloca i32
  store i32 0, ptr %total
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %term = mul i32 %x, %i
  %old = load i32, ptr %total
  %new = add i32 %old, %term
  store i32 %new, ptr %total
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit

exit:
  %scale = mul i32 %x, 4
  %result = mul i32 %new, %scale
  ret i32 %result
}
