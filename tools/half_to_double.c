// Stands in for __extendhfdf2, which libgcc_s has had only since GCC 12. The compiler links its own
// copy of that function into this library. See tools/build_wheels.py.
double boresight_half_to_double(_Float16 half) { return half; }
