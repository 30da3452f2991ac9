// Signed overflow would be undefined.
INLINE Int wrapping_add(Int a, Int b) { return (Int)((UInt)a + (UInt)b); }
INLINE Int wrapping_sub(Int a, Int b) { return (Int)((UInt)a - (UInt)b); }
INLINE Int wrapping_mul(Int a, Int b) { return (Int)((UInt)a * (UInt)b); }
