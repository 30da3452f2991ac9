// Signed overflow would be undefined.
INLINE Int wrapping_add(Int a, Int b) { return (Int)((UInt)a + (UInt)b); }
INLINE Int wrapping_sub(Int a, Int b) { return (Int)((UInt)a - (UInt)b); }
INLINE Int wrapping_mul(Int a, Int b) { return (Int)((UInt)a * (UInt)b); }

// So would a shift by the width or more, a division by zero, and that of the least integer by -1.
INLINE int shift_count(Int count) { return (int)(count & (Int)(8 * sizeof(Int) - 1)); }
INLINE Int quotient(Int a, Int b) { return b == 0 ? 0 : b == -1 ? wrapping_sub(0, a) : a / b; }
INLINE Int unsigned_quotient(Int a, Int b) { return b == 0 ? 0 : (Int)((UInt)a / (UInt)b); }
