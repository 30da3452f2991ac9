// How the rows of an axis op are divided. GROUP threads share a segment of a row: one if neighbouring rows interleave or
// are short, and up to a work-group if they are long. With several segments, a second launch merges what they found.

typedef struct {
  i64 item, segment, segments, begin, end;
  int member, is_merging, is_live, is_last_word;
} Task;

// A task that merges goes over the segments. Spare threads get nothing of the first row, since they meet at barriers.
INLINE Task task_of(CALL) {
  Task task;
  const u64 number = thread_in_grid() / GROUP;
  task.segments = WORD(2), task.is_merging = WORD(3), task.member = THREAD_INDEX % GROUP;
  task.is_live = number < ITEM_COUNT * (task.is_merging ? 1 : task.segments);
  task.is_last_word = task.is_merging || task.segments == 1;
  task.item = task.is_live ? number % (u64)ITEM_COUNT : 0;
  task.segment = task.is_live ? number / (u64)ITEM_COUNT : 0;
  const i64 length = ROWS_OF(0), share = (u64)length / (u64)task.segments;
  task.begin = task.segment * share;
  task.end = task.is_merging ? task.segments : task.segment + 1 == task.segments ? length : task.begin + share;
  if (!task.is_live) task.end = 0;
  return task;
}
