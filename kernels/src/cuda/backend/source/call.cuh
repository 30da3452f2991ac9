// A call as a kernel sees it. `Launcher::argument` writes the same layout, and `Job::compile` defines the sizes and `Slot`.

// One input or output as a batch of matrices, a vector being one column. Distances are in bytes.
struct Operand {
  char* start;
  i64 rows, cols, row_stride, col_stride;
  // Whether what is read must be conjugated. The sides of an adjoint are already exchanged.
  i64 conjugated;
  i64 strides[AXES];
};

struct Call {
  i64 count;
  // The batch's axes, innermost first, and the stride along each through the caller's order of items.
  i64 lengths[AXES], order[AXES];
  // A fallible op has one of these: a zeroed byte per item, or a word for the lowest failing item and its cause.
  u8* statuses;
  u64* first_failure;
  i64 dims[DIMS];
  // The inputs, then the outputs. A host argument, or an output that was not asked for, has no rows.
  Operand operands[OPERANDS];
  // The kernel's own arguments.
  i64 words[WORDS];
};

template <int SLOT> using Stored = typename Slot<SLOT>::Type;

INLINE i64 offset_of(const Call& call, const i64 (&strides)[AXES], u64 item) {
  i64 offset = 0;
#pragma unroll
  for (int axis = 0; axis < AXES - 1; ++axis) {
    offset += i64(item % u64(call.lengths[axis])) * strides[axis];
    item /= u64(call.lengths[axis]);
  }
  return offset + i64(item) * strides[AXES - 1];
}

// One item of an input or output.
template <int SLOT> struct Item {
  char* start;
  i64 row_stride, col_stride;

  INLINE Item(const Call& call, i64 item)
      : start(call.operands[SLOT].start + offset_of(call, call.operands[SLOT].strides, item)),
        row_stride(call.operands[SLOT].row_stride),
        col_stride(call.operands[SLOT].col_stride) {}

  INLINE Stored<SLOT>& operator()(i64 row, i64 col = 0) const {
    return *reinterpret_cast<Stored<SLOT>*>(start + row * row_stride + col * col_stride);
  }
};

// Records that an item has no result. Its outputs may be left as they are.
INLINE void fail(const Call& call, i64 item, int cause) {
  const i64 index = offset_of(call, call.order, item);
  if (call.statuses) call.statuses[index] = u8(cause);
  else atomicMin(call.first_failure, u64(index) << 8 | u64(cause));
}

INLINE i64 thread_in_grid() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

// The spellings of the sources that back ends share.
#define CALL const Call& call
#define ITEM_COUNT call.count
#define WORD(index) call.words[index]
#define DIM(index) call.dims[index]
#define BUFFER(index) reinterpret_cast<char*>(call.words[index])
#define ROWS_OF(slot) call.operands[slot].rows
#define STORED(slot) Stored<slot>
#define AT(slot, item, row, col) Item<slot>(call, item)(row, col)
#define KEY_OF_SLOT(slot) decltype(+Signed<Stored<slot>>())
#define BITS_IN_SLOT(slot, element) bits_of(element)
#define GLOBAL
#define IN_BLOCK __shared__
#define SYNC_BLOCK() __syncthreads()
#define BLOCK_INDEX i64(blockIdx.x)
#define THREAD_INDEX int(threadIdx.x)
