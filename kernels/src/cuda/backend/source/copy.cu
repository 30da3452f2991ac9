// Copies between any two layouts of one shape, converting `From` to `To`. Axes are innermost first.

struct Copy {
  const From* from;
  To* to;
  // Of elements, or if it TRANSPOSES of tiles.
  u64 count;
  struct { u64 length; i64 from, to; } axes[RANK];
};

// Where an element or a tile starts, and how far the first two axes go on from there.
struct Corner {
  const From* from;
  To* to;
  u64 left[2];

  INLINE Corner(const Copy& copy, u64 flat) : from(copy.from), to(copy.to) {
#pragma unroll
    for (int axis = 0; axis < RANK; ++axis) {
      const u64 side = TRANSPOSES && axis < 2 ? WARP : 1, steps = (copy.axes[axis].length + side - 1) / side;
      const i64 index = (axis + 1 < RANK ? flat % steps : flat) * side;
      flat /= steps;
      from += index * copy.axes[axis].from;
      to += index * copy.axes[axis].to;
      if (axis < 2) left[axis] = copy.axes[axis].length - index;
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) opsmith_copy(const Copy copy) {
  if constexpr (TRANSPOSES) {
    // A warp reads along the second axis, and writes along the first. The spare column spreads the banks.
    __shared__ To tile[WARP][WARP + 1];
    const auto &inner = copy.axes[0], &outer = copy.axes[RANK > 1];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    for (u64 flat = blockIdx.x; flat < copy.count; flat += gridDim.x) {
      const Corner corner(copy, flat);
#pragma unroll
      for (int round = 0; round < WARP * WARP / THREADS; ++round) {
        const int line = round * (THREADS / WARP) + warp;
        if (line >= corner.left[0] || lane >= corner.left[1]) continue;
        tile[line][lane] = convert<To>(corner.from[line * inner.from + lane * outer.from]);
      }
      __syncthreads();
#pragma unroll
      for (int round = 0; round < WARP * WARP / THREADS; ++round) {
        const int line = round * (THREADS / WARP) + warp;
        if (lane >= corner.left[0] || line >= corner.left[1]) continue;
        corner.to[lane * inner.to + line * outer.to] = tile[lane][line];
      }
      __syncthreads();
    }
  } else {
    for (u64 flat = u64(blockIdx.x) * THREADS + threadIdx.x; flat < copy.count; flat += u64(gridDim.x) * THREADS) {
      const Corner corner(copy, flat);
      *corner.to = convert<To>(*corner.from);
    }
  }
}
