// Copies between any two layouts of one shape. An element is one or two parts, of the dtypes FROM and TO. A complex number
// gives a real type its real part.

typedef struct {
  i64 from, to;
  u64 count;
  // Innermost first.
  struct { u64 length; i64 from, to; } axes[RANK];
} Copy;

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void opsmith_copy(
    constant Copy* copy, global const char* source, global char* target) {
  for (u64 flat = get_global_id(0); flat < copy->count; flat += get_global_size(0)) {
    u64 rest = flat;
    i64 from = 0, to = 0;
    for (int axis = 0; axis < RANK; ++axis) {
      const i64 index = axis + 1 < RANK ? rest % copy->axes[axis].length : rest;
      rest /= copy->axes[axis].length;
      from += index * copy->axes[axis].from;
      to += index * copy->axes[axis].to;
    }
    global const FROM* parts = (global const FROM*)(source + copy->from) + from * FROM_PARTS;
    global TO* place = (global TO*)(target + copy->to) + to * TO_PARTS;
    const TO re = CONVERT(TO, FROM, parts[0]), im = FROM_PARTS == 2 ? CONVERT(TO, FROM, parts[FROM_PARTS - 1]) : 0;
    place[0] = TO_BOOL && FROM_PARTS == 2 ? re || im : re;
    if (TO_PARTS == 2) place[1] = im;
  }
}
