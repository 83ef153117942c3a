-- Times each bulk function of the Lua API, on a small array and a large one.
-- It uses only the released API, so that any build can run it: hmem bulk.lua [-- PATTERN]
local hmem = require "hmem"

local SMALL, LARGE = 1 << 8, 1 << 24
local dev, file = hmem.device(), os.tmpname()

local function reals(n, type)
  return dev:array(type or "float", n):random(1)
end

local function random(type, options)
  return function(n)
    local a = dev:array(type, n)
    return function()
      a:random(1, options)
    end
  end
end

local function method(type, name, ...)
  local arguments = { ... }
  return function(n)
    local a = reals(n, type)
    return function()
      a[name](a, table.unpack(arguments))
    end
  end
end

local function matches(type, options)
  return function(n)
    local a, b = reals(n, type), reals(n, type)
    return function()
      assert(a:matches(b, options))
    end
  end
end

local function load(stored, wanted)
  return function(n)
    reals(n, stored):save(file .. ".npy")
    return function()
      dev:load(file .. ".npy", { type = wanted }):close()
    end
  end
end

-- Each prepares its arrays, and returns the call to time.
local FUNCTIONS = {
  { "random float", random "float" },
  { "random half", random "half" },
  { "random int, in a range", random("int", { min = 0, max = 999 }) },
  { "random uchar", random "uchar" },
  { "random normal float", random("float", { distribution = "normal" }) },
  { "random normal double", random("double", { distribution = "normal" }) },
  { "random log_uniform", random("float", { distribution = "log_uniform", min = 1, max = 9 }) },
  { "random float3", random "float3" },
  { "fill", method("float", "fill", 1) },
  { "summary float", method("float", "summary") },
  { "summary half", method("half", "summary") },
  { "summary uchar", method("uchar", "summary") },
  { "tally uchar", method("uchar", "tally", 256) },
  { "read", method("float", "read") },
  { "tobytes", method("float", "tobytes") },
  { "save .npy", method("float", "save", file .. ".npy") },
  { "load .npy", load("float", "float") },
  { "load .npy, double as float", load("double", "float") },
  { "matches float", matches "float" },
  { "matches float, typical", matches("float", { typical = true }) },
  { "matches half", matches "half" },
  { "matches uchar", matches "uchar" },
  {
    "write a list",
    function(n)
      local a = reals(n)
      local values = a:read()
      return function()
        a:write(values)
      end
    end,
  },
  {
    "copy",
    function(n)
      local a, b = reals(n), dev:array("float", n, "host")
      return function()
        b:copy(a)
      end
    end,
  },
}

---The least of three timings, in nanoseconds.
local function time(call, repeats)
  local least = math.huge
  for _ = 1, 3 do
    local started = hmem.now()
    for _ = 1, repeats do
      call()
    end
    dev:finish()
    least = math.min(least, (hmem.now() - started) / repeats)
    collectgarbage()
  end
  return least * 1e9
end

print(("%-28s %10s %10s"):format("", "2^8", "2^24"))
for _, each in ipairs(FUNCTIONS) do
  local name, prepare = table.unpack(each)
  if name:find(arg[1] or "") then
    local small, large = time(prepare(SMALL), 20), time(prepare(LARGE), 1)
    print(("%-28s %10s %10s"):format(name, hmem.units.time(small), hmem.units.time(large)))
  end
end
os.remove(file)
os.remove(file .. ".npy")
