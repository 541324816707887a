//! The functions of `shaderdump.h` as a library of their own. They are live in every profile, since
//! it is `NDEBUG` in the C code that decides whether they are called.

shaderdump::export_full_c_api!();
