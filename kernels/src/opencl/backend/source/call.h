// A call as a kernel sees it. `Launcher::argument` writes the same layout, and `Job::compile` defines the sizes, NAME,
// EACH_SLOT and each slot's dtype. Every tensor is a buffer, and an offset into that.

// One input or output as a batch of matrices, a vector being one column. Distances are in bytes.
typedef struct {
  i64 start, rows, cols, row_stride, col_stride, conjugated;
  i64 strides[AXES];
} Operand;

typedef struct {
  i64 count;
  // The batch's axes, innermost first, and the stride along each through the caller's order of items.
  i64 lengths[AXES], order[AXES];
  i64 statuses, first_failure;
  i64 dims[DIMS];
  Operand operands[OPERANDS];
  i64 words[WORDS];
} Call;

// A fallible op has `statuses`, a zeroed byte per item, or a word for the lowest failing item and its cause.
#define CALL constant Call* call
#define OPERAND(slot) , global char* operand##slot
#define KERNEL(threads) \
  kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void NAME( \
      CALL, global u8* statuses, global u64* first_failure EACH_SLOT(OPERAND), global char* buffer0, global char* buffer1)

INLINE i64 offset_of(CALL, constant i64* strides, u64 item) {
  i64 offset = 0;
  for (int axis = 0; axis < AXES - 1; ++axis) {
    offset += (i64)(item % (u64)call->lengths[axis]) * strides[axis];
    item /= (u64)call->lengths[axis];
  }
  return offset + (i64)item * strides[AXES - 1];
}

INLINE i64 start_of(CALL, int slot, i64 item) {
  return call->operands[slot].start + offset_of(call, call->operands[slot].strides, item);
}

// The element of an item that starts so far into its buffer.
#define FROM_START(slot, start, row, col) \
  (*(global STORED(slot)*)(PASTE(operand, slot) + \
                           ((start) + (row) * call->operands[slot].row_stride + (col) * call->operands[slot].col_stride)))

// The spellings of the sources that back ends share.
#define ITEM_COUNT call->count
#define WORD(index) call->words[index]
#define DIM(index) call->dims[index]
#define BUFFER(index) buffer##index
#define ROWS_OF(slot) call->operands[slot].rows
#define STORED(slot) PASTE(DTYPE_, slot)
#define AT(slot, item, row, col) FROM_START(slot, start_of(call, slot, item), row, col)
#define KEY_OF_SLOT(slot) PASTE(KEY_, STORED(slot))
#define BITS_IN_SLOT(slot, element) PASTE(bits_of_, STORED(slot))(element)
#define GLOBAL global
#define IN_BLOCK local
#define SYNC_BLOCK() barrier(CLK_LOCAL_MEM_FENCE)
#define BLOCK_INDEX ((i64)get_group_id(0))
#define THREAD_INDEX ((int)get_local_id(0))
#define thread_in_grid() ((i64)get_global_id(0))

// An element's bits as a signed integer, of 32 bits at least.
#define KEYED(T, Key, bits) \
  typedef Key KEY_##T; \
  INLINE Key bits_of_##T(T x) { return bits; }
KEYED(Flag, i32, x != 0)
KEYED(u8, i32, as_char(x))
KEYED(u16, i32, as_short(x))
KEYED(u32, i32, as_int(x))
KEYED(u64, i64, as_long(x))
KEYED(i8, i32, x)
KEYED(i16, i32, x)
KEYED(i32, i32, x)
KEYED(i64, i64, x)
KEYED(f16, i32, as_short(x))
KEYED(bf16, i32, as_short(x))
KEYED(f32, i32, as_int(x))
WITH_F64(KEYED(f64, i64, as_long(x)))
