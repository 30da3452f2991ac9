// Fills the outputs of failed items. After the buffers' words, each slot has one whose bytes are repeated to fill it.

INLINE void blank(CALL, int slot, global char* buffer, int size, i64 item) {
  constant Operand* output = &call->operands[slot];
  constant char* filler = (constant char*)&WORD(WORDS - OPERANDS + slot);
  for (i64 row = 0; row < output->rows; ++row) {
    for (i64 col = 0; col < output->cols; ++col) {
      const i64 element = start_of(call, slot, item) + row * output->row_stride + col * output->col_stride;
      for (int byte = 0; byte < size; ++byte) buffer[element + byte] = filler[byte % 8];
    }
  }
}

#define BLANK(slot) if (slot >= FIRST_OUTPUT) blank(call, slot, operand##slot, sizeof(STORED(slot)), item);

KERNEL(THREADS) {
  const i64 item = thread_in_grid();
  if (item >= ITEM_COUNT || statuses[call->statuses + offset_of(call, call->order, item)] == 0) return;
  EACH_SLOT(BLANK)
}
