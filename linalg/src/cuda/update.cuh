// The product that does most of the work of the blocked factorisations.

// They finish so many columns before they update the rest of the matrix.
constexpr Index PANEL = 8;

// Takes `a * b` from the wanted entries of `c`, one term at a time and in order. If an entry is wanted, so are those
// below it and to its left.
//
// Four threads take a patch: each has its four rows, and every fourth of its columns. Patches lie below one another,
// so the threads of a warp are in different banks.
template <class Right, class Wanted = Everywhere>
INLINE void subtract_product(const Team& team, Matrix c, Index rows, Index cols, Matrix a, Right b, Index depth,
                             Wanted is_wanted = {}) {
  constexpr int QUAD = 4, HEIGHT = 4, WIDTH = sizeof(Scalar) > 8 || (sizeof(Scalar) > 4 && !IN_SHARED) ? 2 : 4;
  if (cols < QUAD) {
    return each_entry(team, rows, cols, true, [&](Index i, Index j) {
      if (!is_wanted(i, j)) return;
      Scalar sum = c(i, j);
#pragma unroll 4
      for (Index k = 0; k < depth; ++k) sum = mul_add(-a(i, k), b(k, j), sum);
      c(i, j) = sum;
    });
  }
  const Index patches_down = (rows + HEIGHT - 1) / HEIGHT;
#pragma unroll 1
  for (Cursor patch(team.rank / QUAD, team.size / QUAD, patches_down); patch.line < cols; patch.advance()) {
    const Index top = patch.at * HEIGHT, left = patch.line * (QUAD * WIDTH) + team.rank % QUAD;
    if (left >= cols) break;
    if (!is_wanted(top + HEIGHT - 1, left)) continue;
    Scalar sums[HEIGHT][WIDTH] = {};
    const auto each_sum = [&](auto visit) {
#pragma unroll
      for (int flat = 0; flat < HEIGHT * WIDTH; ++flat) {
        const Index i = top + flat / WIDTH, j = left + flat % WIDTH * QUAD;
        if (i < rows && j < cols && is_wanted(i, j)) visit(sums[flat / WIDTH][flat % WIDTH], c(i, j));
      }
    };
    each_sum([](Scalar& sum, Scalar& entry) { sum = entry; });
#pragma unroll 2
    for (Index k = 0; k < depth; ++k) {
      Scalar row[WIDTH];
#pragma unroll
      for (int x = 0; x < WIDTH; ++x) row[x] = b(k, min(left + x * QUAD, cols - 1));
#pragma unroll
      for (int y = 0; y < HEIGHT; ++y) {
        const Scalar factor = -a(min(top + y, rows - 1), k);
#pragma unroll
        for (int x = 0; x < WIDTH; ++x) sums[y][x] = mul_add(factor, row[x], sums[y][x]);
      }
    }
    each_sum([](Scalar& sum, Scalar& entry) { entry = sum; });
  }
}
