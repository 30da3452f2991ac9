// Rearranges each row, with a thread for each element of the output.

KERNEL(THREADS) {
  const i64 item = thread_in_grid() % ITEM_COUNT, to = thread_in_grid() / ITEM_COUNT;
  if (to < ROWS_OF(OUTPUT)) AT(OUTPUT, item, to, 0) = AT(0, item, ((GLOBAL const i64*)BUFFER(0))[to], 0);
}
