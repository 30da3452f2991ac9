// Rearranges each row, with a thread for each element of the output.

KERNEL(THREADS) {
  const i64 item = thread_in_grid() % call.count, to = thread_in_grid() / call.count;
  if (to >= call.operands[OPERANDS - 1].rows) return;
  Item<OPERANDS - 1>(call, item)(to) = Item<0>(call, item)(reinterpret_cast<const i64*>(call.words[0])[to]);
}
