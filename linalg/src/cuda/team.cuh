// The threads that share a matrix: a warp or part of one if IN_WARP, or else a block. `team.rs` is the other side.
//
// The teams of a warp keep in step, so that every shuffle has the whole warp. A branch that depends on the data may
// therefore hold a `sync` or a `reduce` only if its condition went through `any_in_step`.

// Its arrays are in shared memory if IN_SHARED, or else in global memory.
using Index = Either<IN_SHARED, i32, i64>::Type;

enum Word { TASKS, TEAM_SIZE, TEAM_BYTES, SCRATCH, OWN_WORDS };

INLINE Index own_word(const Call& call, int index) { return Index(call.words[OWN_WORDS + index]); }

// Merges the values of each `width` neighbouring lanes. All get the same bits if `merge` is commutative.
template <class T, class Merge> INLINE T merged_across(int width, T value, Merge merge) {
#pragma unroll 1
  for (int distance = 1; distance < width; distance *= 2) {
    value = merge(value, shuffled(value, [&](u32 word) { return __shfl_xor_sync(WHOLE_WARP, word, distance); }));
  }
  return value;
}

// Room for a value from each warp, twice over, so that a reduction need not wait for the readers of the last one.
__shared__ __align__(16) char partials[2][IN_WARP ? 1 : MOST_THREADS / WARP][16];

struct Team {
  // The size is a power of two.
  int rank, size;
  char* arrays;
  Index bytes_taken = 0;
  int side = 0;

  // An uninitialised array, which lasts for the task.
  template <class T> INLINE T* take(Index len) {
    T* array = reinterpret_cast<T*>(arrays + bytes_taken);
    bytes_taken += (len * Index(sizeof(T)) + 15) & ~Index(15);
    return array;
  }

  INLINE bool leads() const { return rank == 0; }

  INLINE void sync() const {
    if constexpr (IN_WARP) __syncwarp();
    else __syncthreads();
  }

  // For a condition on which each team agrees.
  INLINE bool any_in_step(bool condition) const { return IN_WARP ? __any_sync(WHOLE_WARP, condition) : condition; }

  // Shares `0..len` out. The same index always goes to the same thread.
  template <class Visit> INLINE void each(Index len, Visit visit) const {
#pragma unroll 1
    for (Index i = rank; i < len; i += size) {
      visit(i);
    }
  }

  // Gives every thread the merger of all their values. It is also a `sync`.
  template <class T, class Merge> INLINE T reduce(T value, Merge merge) {
    static_assert(sizeof(T) <= sizeof(partials[0][0]));
    value = merged_across(IN_WARP ? size : WARP, value, merge);
    if constexpr (IN_WARP) {
      sync();
      return value;
    } else {
      side ^= 1;
      if (rank % WARP == 0) *reinterpret_cast<T*>(partials[side][rank / WARP]) = value;
      sync();
      return merged_across(size / WARP, *reinterpret_cast<T*>(partials[side][rank & (size / WARP - 1)]), merge);
    }
  }

  template <class T> INLINE T sum(T value) { return reduce(value, [](T a, T b) { return a + b; }); }
  template <class T> INLINE T largest(T value) { return reduce(value, [](T a, T b) { return max(a, b); }); }
};

// The kernel's last file defines it.
INLINE void run_task(const Call& call, Team& team, i64 task);

// Left to itself, the assembler would spill registers to fit in more blocks than shared memory has room for.
#define BOUNDS MOST_THREADS, IN_WARP ? (sizeof(Scalar) == 4 ? 6 : 4) : 1

KERNEL(BOUNDS) {
  extern __shared__ __align__(16) char shared[];
  const int size = IN_WARP ? int(call.words[TEAM_SIZE]) : blockDim.x, teams = IN_WARP ? blockDim.x / size : 1;
  const int place = IN_WARP ? threadIdx.x / size : 0, first_of_warp = IN_WARP ? place & -(WARP / size) : 0;
  char* const arrays = IN_SHARED ? shared + place * int(call.words[TEAM_BYTES])
                                 : reinterpret_cast<char*>(call.words[SCRATCH]) + blockIdx.x * call.words[TEAM_BYTES];
  const i64 tasks = call.words[TASKS];
  for (i64 first = i64(blockIdx.x) * teams; first + first_of_warp < tasks; first += i64(gridDim.x) * teams) {
    // A spare team repeats the last task, to keep in step.
    Team team{int(threadIdx.x) & (size - 1), size, arrays};
    run_task(call, team, min(first + place, tasks - 1));
    team.sync();
  }
}
