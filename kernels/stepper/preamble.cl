// What has to come before the user's declarations.

// A macro of the user's must not silently replace `at`, or one of the driver's macros.
#pragma clang diagnostic error "-Wmacro-redefined"

// The user's declarations may use every type that the device has.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
