// Copies between any two layouts of one shape, converting `From` to `To`. Axes are innermost first.

struct Copy {
  const From* from;
  To* to;
  u64 count;
  struct { u64 length; i64 from, to; } axes[RANK];
};

extern "C" __global__ void __launch_bounds__(THREADS) opsmith_copy(const Copy copy) {
  for (u64 flat = u64(blockIdx.x) * blockDim.x + threadIdx.x; flat < copy.count; flat += u64(gridDim.x) * blockDim.x) {
    u64 rest = flat;
    i64 from = 0, to = 0;
#pragma unroll
    for (int axis = 0; axis < RANK; ++axis) {
      const i64 index = axis + 1 < RANK ? rest % copy.axes[axis].length : rest;
      rest /= copy.axes[axis].length;
      from += index * copy.axes[axis].from;
      to += index * copy.axes[axis].to;
    }
    copy.to[to] = convert<To>(copy.from[from]);
  }
}
