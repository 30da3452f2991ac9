// A thread for each item of a traced body, whose definition follows this. A thread takes ROUNDS items.

// A warp moves its items through a tile of shared memory, so that its accesses to global memory are consecutive.
struct Thread {
  char* tile;
  int lane;
  // The warp's first item, and how many it has.
  i64 first;
  int live;

  INLINE bool is_live() const { return lane < live; }
  // A spare thread repeats the last item, so that it too reaches each `__syncwarp`.
  INLINE int place() const { return min(lane, live - 1); }
  INLINE i64 item() const { return first + place(); }

  // Copies all the warp's items, of SIZE elements each. An odd distance between them in the tile spreads the banks.
  template <int SLOT, int SIZE, bool INWARD> INLINE void move(const Call& call) const {
    Stored<SLOT>* start = reinterpret_cast<Stored<SLOT>*>(call.operands[SLOT].start);
    const i64 own = AXES == 1 ? 0 : offset_of(call, call.operands[SLOT].strides, item()) / i64(sizeof(*start));
    const auto copy = [&](u32 at, bool exists) {
      Stored<SLOT>* global = start + first * SIZE + at;
      // With several batch axes, a warp may span several runs of items. Each thread has found where its own is.
      if constexpr (AXES > 1) global = start + __shfl_sync(WHOLE_WARP, own, at / SIZE) + at % SIZE;
      Stored<SLOT>& shared = in_tile<SLOT, SIZE>(at / SIZE)[at % SIZE];
      if (!exists) return;
      if constexpr (INWARD) shared = *global;
      else *global = shared;
    };
    __syncwarp();
    if (live == WARP) {
      // With no guard between them, all the loads can be in flight together.
#pragma unroll
      for (int round = 0; round < SIZE; ++round) copy(round * WARP + lane, true);
    } else {
#pragma unroll 1
      for (int done = 0; done < live * SIZE; done += WARP) copy(done + lane, done + lane < live * SIZE);
    }
    __syncwarp();
  }

  template <int SLOT, int SIZE> INLINE Stored<SLOT>* in_tile(int item) const {
    return reinterpret_cast<Stored<SLOT>*>(tile) + item * (SIZE | 1);
  }

  // A stage holds STRETCH rows of each item of a long operand. OFFSET is where it starts among one item's bytes.
  template <int SLOT, int OFFSET, int STRETCH, int WIDTH> INLINE Stored<SLOT>* in_stage(int item, i64 row) const {
    return reinterpret_cast<Stored<SLOT>*>(tile + WARP * OFFSET) + item * (STRETCH * WIDTH | 1) + int(row & (STRETCH - 1)) * WIDTH;
  }

  // Copies the stretch that holds `row`, of all the warp's items. Neighbouring threads take neighbouring elements.
  template <int SLOT, int OFFSET, int STRETCH, int WIDTH, bool TRANSPOSED, bool INWARD>
  INLINE void move_rows(const Call& call, i64 row, i64 rows) const {
    constexpr int SIZE = STRETCH * WIDTH;
    const i64 first_row = row & -i64(STRETCH);
    const Item<SLOT> own(call, item());
    __syncwarp();
#pragma unroll 8
    for (int round = 0; round < SIZE; ++round) {
      const int at = round * WARP + lane, whose = at / SIZE, element = at % SIZE;
      const int down = TRANSPOSED ? element % STRETCH : element / WIDTH, col = TRANSPOSED ? element / STRETCH : element % WIDTH;
      Item<SLOT> other = own;
      other.start += __shfl_sync(WHOLE_WARP, i64(own.start), whose) - i64(own.start);
      if (whose >= live || first_row + down >= rows) continue;
      Stored<SLOT>& global = TRANSPOSED ? other(col, first_row + down) : other(first_row + down, col);
      Stored<SLOT>& shared = in_stage<SLOT, OFFSET, STRETCH, WIDTH>(whose, down)[col];
      if constexpr (INWARD) shared = global;
      else global = shared;
    }
    __syncwarp();
  }

  // Word `index` of this item's scratch arrays. The items' words interleave.
  template <class Lane> INLINE Lane& scratch(const Call& call, i64 index) const {
    return *reinterpret_cast<Lane*>(reinterpret_cast<Real*>(BUFFER(0)) + index * call.count + item());
  }

  INLINE void clear(const Call& call, i64 first, i64 count) const {
#pragma unroll 1
    for (i64 index = first; is_live() && index < first + count; ++index) scratch<Real>(call, index) = 0;
  }
};

#define ITEM thread.item()
#define IS_LIVE thread.is_live()
#define OPEN(slot) const Item<slot> item##slot(call, ITEM)
#define ENTRY(slot, row, col) item##slot(row, col)
#define SCRATCH(Lane, index) thread.scratch<Lane>(call, index)
#define CLEAR(first, count) thread.clear(call, first, count)
#define FAIL(cause) fail(call, ITEM, cause)
#define MOVE_TILE(slot, size, inward) thread.move<slot, size, inward>(call)
#define IN_TILE(slot, size, inward) thread.in_tile<slot, size>(inward ? thread.place() : thread.lane)
#define MOVE_ROWS(slot, offset, stretch, width, transposed, inward, row, rows) \
  thread.move_rows<slot, offset, stretch, width, transposed, inward>(call, row, rows)
#define IN_STAGE(slot, offset, stretch, width, inward, row) \
  thread.in_stage<slot, offset, stretch, width>(inward ? thread.place() : thread.lane, row)
#define SYNC_TILE() __syncwarp()

INLINE void body(const Call& call, const Thread& thread);

// Asking for just one block at a time keeps the assembler from spilling to fit more.
#define BOUNDS THREADS, 1
KERNEL(BOUNDS) {
  __shared__ __align__(16) char tiles[THREADS / WARP][TILE_BYTES];
#pragma unroll
  for (int round = 0; round < ROUNDS; ++round) {
    const i64 first = (i64(blockIdx.x) * ROUNDS + round) * THREADS + threadIdx.x / WARP * WARP;
    if (first >= call.count) return;
    body(call, {tiles[threadIdx.x / WARP], int(threadIdx.x % WARP), first, int(min(call.count - first, i64(WARP)))});
  }
}
