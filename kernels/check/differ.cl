// Sets a flag if two arrays differ in any bit, so that equal ones need not travel to the host.
kernel void differ(global const uint *a, global const uint *b, ulong count, global uint *flag) {
    size_t i = get_global_id(0);
    if (i < count && a[i] != b[i])
        atomic_xchg(flag, 1);
}
