// What has to come before the user's declarations.

// A macro of theirs must not silently replace `at`, or one of the driver's.
#pragma clang diagnostic error "-Wmacro-redefined"

// They may use every type that the device has.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
