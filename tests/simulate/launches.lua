-- Launches for the simulator alone, so that the device builds nothing.
local support = require "tests.support"

local launches = {}

function launches.constant(value)
  return function()
    return value
  end
end

---A kernel of `body`, which starts on line 2, over two arrays of an int for each work-item.
function launches.of(body, items, value_at)
  local values = {}
  for i = 1, items do
    values[i] = value_at and value_at(i - 1) or i
  end
  local contents = support.device():array("int", items, "host"):write(values):as "uchar"
  local function argument(name)
    return { kind = "array", name = name, bytes = contents.bytes, contents = contents }
  end
  local source = "kernel void k(global int *out, global const int *in) { "
    .. "int i = get_global_id(0), me = get_local_id(0);\n%s\n}"
  return {
    source = source:format(body),
    options = "-cl-nv-verbose",
    kernel = "k",
    arguments = { argument "out", argument "in" },
    global = { items },
    group = { 64 },
  }
end

return launches
