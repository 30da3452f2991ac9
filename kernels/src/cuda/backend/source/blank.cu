// Fills the outputs of failed items with NaN, or -1 if they are integers. A warp shares the work on each.

template <int SLOT> INLINE void blank(const Call& call, i64 item) {
  if constexpr (SLOT < OPERANDS) {
    using Element = Stored<SLOT>;
    const f64 nan = with_bits<f64>(0x7ff8ull << 48);
    const bool is_inexact = IS_COMPLEX<Element> || IS_FLOAT<Element> || IS_HALF<Element>;
    const Element filler = is_inexact ? convert<Element>(c128{nan, nan}) : convert<Element>(SAME<Element, Flag> ? 0 : -1);
    const Item<SLOT> output(call, item);
    const i64 cols = call.operands[SLOT].cols, size = call.operands[SLOT].rows * cols;
    for (i64 at = threadIdx.x % WARP; at < size; at += WARP) output(at / cols, at % cols) = filler;
    blank<SLOT + 1>(call, item);
  }
}

KERNEL(THREADS) {
  const i64 item = thread_in_grid();
  const bool has_failed = item < call.count && call.statuses[offset_of(call, call.order, item)] != 0;
  for (u32 failed = __ballot_sync(WHOLE_WARP, has_failed); failed != 0; failed &= failed - 1) {
    blank<FIRST_OUTPUT>(call, item / WARP * WARP + __ffs(failed) - 1);
  }
}
