-- What OpenCL C's own functions and keywords mean for a kernel's reach. A function that is not listed
-- here may do anything, so a vendor's extension or a new version of the language errs on the safe side.
local c_text = require "hmem.program.c_text"
local types = require "hmem.program.types"

local builtins = {}

builtins.WORK_ITEM = c_text.word_set [[get_global_id get_global_size get_global_offset
  get_local_id get_local_size get_enqueued_local_size get_group_id get_num_groups
  get_global_linear_id get_local_linear_id get_work_dim]]

---For each field of a reach, the keywords and types that set it wherever they stand.
local KEYWORDS = {
  local_memory = "local __local opencl_local __opencl_local__",
  volatile = "volatile __volatile __volatile__",
  assembly = "asm __asm __asm__",
  pipes = "pipe",
  enqueue = "queue_t",
  atomics = [[_Atomic atomic_int atomic_uint atomic_long atomic_ulong atomic_half atomic_float
    atomic_double atomic_flag atomic_intptr_t atomic_uintptr_t atomic_size_t atomic_ptrdiff_t]],
}

---For each field of a reach, patterns for the functions and attributes that set it.
local CALLS = {
  local_ids = "get_local_%g+ get_enqueued_local_size",
  group_ids = "get_group_id get_num_groups",
  barriers = "%g*barrier %g*mem_fence atomic_work_item_fence",
  local_memory = "to_local",
  sub_groups = "%g*sub_group%g*",
  work_groups = "work_group_%g+",
  async_copies = "async_work_group_%g+ wait_group_events",
  required_group = "reqd_work_group_size",
  atomics = "atomic_%g+ atom_%g+",
  printf = "printf",
  pipes = "%g+_pipe get_pipe_%g+ is_valid_reserve_id",
  enqueue = [[enqueue_%g+ get_kernel_%g+ get_default_queue ndrange_%dD retain_event release_event
    create_user_event is_valid_event set_user_event_status capture_event_profiling_info]],
}

---What may stand before a parenthesis and tells nothing of other work-items.
local HARMLESS = c_text.word_set [[
  if else for while do switch case return sizeof vec_step typeof alignof _Alignof _Alignas _Pragma
  _Static_assert void bool const restrict global constant private generic extension
  cl_mem_fence_flags memory_order memory_scope

  attribute aligned vector_size ext_vector_type vec_type_hint work_group_size_hint endian
  opencl_unroll_hint

  acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos cosh
  cospi divide erf erfc exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot
  ilogb ldexp lgamma lgamma_r log log2 log10 log1p logb mad maxmag minmag modf nan nextafter pow pown
  powr recip remainder remquo rint rootn round rsqrt sin sincos sinh sinpi sqrt tan tanh tanpi tgamma
  trunc

  abs abs_diff add_sat hadd rhadd clamp clz ctz mad_hi mad_sat max min mul_hi rotate sub_sat upsample
  popcount mad24 mul24 bitfield_insert bitfield_extract_signed bitfield_extract_unsigned bit_reverse
  degrees mix radians step smoothstep sign cross dot dot_acc_sat distance length normalize

  isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isfinite isinf isnan
  isnormal isordered isunordered signbit any all bitselect select shuffle shuffle2 prefetch
  to_global to_private

  astype convertvector shufflevector expect assume assume_aligned offsetof types_compatible_p
  inf inff huge_val huge_valf nanf int_as_float
]]

local HARMLESS_FAMILIES = [[convert_%g+ as_%g+ vload%g* vstore%g* read_image%g+ write_image%g+
  get_image_%g+ %g+_t]]

---@param name string
---@param patterns string
---@return boolean
local function matches(name, patterns)
  for pattern in patterns:gmatch "%S+" do
    if name:find("^" .. pattern .. "$") then
      return true
    end
  end
  return false
end

---The field of a reach that each keyword sets.
---@type table<string, string>
builtins.FIELD_OF_KEYWORD = {}
for field, words in pairs(KEYWORDS) do
  for word in words:gmatch "%S+" do
    builtins.FIELD_OF_KEYWORD[word] = field
  end
end

---What it means for a name to stand before a parenthesis.
---@param name string
---@return string[]? fields of a reach that it sets; nil if OpenCL C has no such name
function builtins.fields_of_call(name)
  local bare = name:gsub("^__builtin_", ""):gsub("^__(.-)_?_?$", "%1")
  local fields = {}
  for field, patterns in pairs(CALLS) do
    if matches(bare, patterns) and not HARMLESS[bare] then
      fields[#fields + 1] = field
    end
  end
  local exact = bare:gsub("^native_", ""):gsub("^half_", ""):gsub("^fast_", "")
  local is_known = fields[1]
    or HARMLESS[exact]
    or builtins.WORK_ITEM[name]
    or builtins.FIELD_OF_KEYWORD[name]
    or types.builtin(name)
    or name == bare and matches(name, HARMLESS_FAMILIES)
  if is_known then
    return fields
  end
end

return builtins
