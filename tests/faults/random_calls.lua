-- random_calls.lua SEED CALLS: calls the API at random, with right and wrong arguments, and closes
-- and collects objects in any order, also from finalizers. Every error must name this file's line,
-- and nothing may be left at the end. It needs a process of its own, as it closes devices.
local core = require "hmem.core"
local hmem = require "hmem"

local seed, calls = ...
math.randomseed(tonumber(seed))

-- It stays in bounds whatever it is given: kernels are trusted, so a stray one proves nothing.
local SOURCE = [[
typedef struct { int id; float2 at; } Point;
kernel void touch(global float *x, global const Point *p, Point q, local int *spare) {}]]

local function pick(list)
  return list[math.random(#list)]
end

local pool = {}
local CLASSES = {
  "device",
  "array",
  "view",
  "part",
  "program",
  "kernel",
  "queue",
  "event",
  "type",
  "access",
  "image",
}
for _, class in ipairs(CLASSES) do
  pool[class] = {}
end

local function keep(...)
  for _, value in ipairs { ... } do
    local objects = pool[type(value) == "userdata" and getmetatable(value):match "%.(.*)"]
    if objects then
      objects[math.random(math.min(#objects + 1, 6))] = value
    end
  end
end

local function any(class)
  return pool[class][1] and pick(pool[class])
end

local ODDITIES = {
  0,
  -1,
  1,
  3,
  0.5,
  0 / 0,
  math.huge,
  math.maxinteger,
  math.mininteger,
  1 << 47,
  "",
  "\0",
  "float",
  "rw",
  true,
  false,
  math.abs,
  io.stdout,
  {},
  { {} },
  { 1, 2 },
  { global = 1 },
}

local function oddity()
  return math.random(3) == 1 and any(pick(CLASSES)) or ODDITIES[math.random(#ODDITIES + 1)]
end

local function order(options)
  options.queue = math.random(3) == 1 and any "queue" or nil
  options.after = math.random(3) == 1 and { any "event", any "event" } or nil
  return options
end

local function size()
  return pick { 0, 1, 32, 64, 64, 64 }
end

local function element()
  return pick { "float", "float", "float", "uchar", "int3", "Point", "Point" }
end

local function access()
  return pick { "r", "w", "rw", "discard" }
end

local function value()
  return pick { 1, 2.5, { 1, 2, 3 }, { id = 1, at = { 2, 3 } } }
end

local function array_of(type)
  for _, array in ipairs(pool.array) do
    if array.type == type and not array.closed then
      return array
    end
  end
end

local function none() end

-- Plausible arguments, by class and method. Other methods are given none, or oddities.
-- stylua: ignore
local ARGUMENTS = {
  device = {
    array = function() return element(), math.random(4) == 1 and { 8, 8 } or size(), pick(core.memory_kinds) end,
    image = function() return "float", { 8, 8 } end,
    accessor = function() return any "array" end,
    program = function() return { source = SOURCE } end,
    queue = function() return { out_of_order = math.random(2) == 1, profiling = math.random(4) > 1 } end,
  },
  array = {
    write = function() return { value() }, 1 end,
    fill = function() return value(), order {} end,
    copy = function() return any(pick { "array", "array", "view", "image" }), order { count = pick { 1, 32, false } or nil } end,
    copy_rect = function() return any "array", order { to = pick { { 1, 1 }, { 2, 9 }, false } or nil } end,
    prefetch = function() return pick { "host", "device" }, order {} end,
    map = function() return access(), pick { 1, 33 } end,
    access = access,
    slice = function() return pick { 1, 33 }, pick { 0, 1, 32 } end,
    as = element,
    matches = function() return any "array" end,
  },
  view = {
    get = size,
    copy = function() return any(pick { "array", "view" }), order { count = 1 } end,
  },
  image = { copy = function() return any "array", order {} end },
  program = { kernel = function() return "touch" end, type = element },
  kernel = {
    bind = function() return array_of "float", array_of "Point", { id = 1, at = { 2, 3 } }, hmem.scratch(4) end,
    set = function() return math.random(2), any(pick { "array", "access" }) end,
    launch = function() return order { global = 1, group = 1 } end,
  },
}

-- These would write files, or run a compiler for long.
local LEFT_OUT = { save = true, resources = true }

local methods = {}
for _, class in ipairs(CLASSES) do
  for _, name in ipairs(require("hmem.base.lists").sorted_keys(core.methods[class] or {})) do
    local plausible = (ARGUMENTS[class] or {})[name]
    local weight = LEFT_OUT[name] and 0 or plausible and (name == "array" and 30 or 8) or 2
    for _ = 1, class == "device" and name == "close" and 0 or weight do
      methods[#methods + 1] = { class = class, name = name, arguments = plausible or none }
    end
  end
end

local succeeded = {}

local function call_method()
  local method = pick(methods)
  local arguments = table.pack(any(method.class), method.arguments())
  if math.random(5) == 1 then
    local place = math.random(arguments.n + 1)
    arguments[place], arguments.n = oddity(), math.max(arguments.n, place)
    local options = arguments[arguments.n]
    if
      place < arguments.n
      and type(options) == "table"
      and next(options)
      and not options.source
    then
      options[pick(require("hmem.base.lists").sorted_keys(options))] = oddity()
    end
  end
  keep(core.methods[method.class][method.name](table.unpack(arguments, 1, arguments.n)))
  succeeded[method.name] = true
end

local function use_operator()
  local object, key =
    any(pick(CLASSES)), pick { 1, 2, 33, "id", "at", "x", "name", "shape", "device" }
  if math.random(2) == 1 then
    object[key] = math.random(4) == 1 and oddity() or value()
  else
    keep(object[math.random(8) == 1 and oddity() or key], #object)
  end
end

local function run_sequence()
  keep(hmem.sequence({ { kernel = any "kernel", global = 1, group = 1 } }):run(3, order {}))
end

local function drop()
  local objects = pool[pick(CLASSES)]
  local _ = objects ~= pool.device and objects[1] and table.remove(objects, math.random(#objects))
  if math.random(10) == 1 then
    collectgarbage()
  end
end

---Closes an object in the middle of whichever call next lets the collector run.
local function close_from_finalizer()
  local victim = any(pick { "array", "view", "kernel", "event", "queue" })
  setmetatable({}, {
    __gc = function()
      pcall(victim and victim.close, victim)
    end,
  })
end

local ACTIONS = { use_operator, use_operator, run_sequence, drop, close_from_finalizer }
for _ = 1, 15 do
  ACTIONS[#ACTIONS + 1] = call_method
end

collectgarbage("incremental", 110) -- seldom at rest
for call = 0, tonumber(calls) - 1 do
  if call % 5000 == 0 then -- the old device's objects stay in the pool
    local _ <close> = math.random(2) == 1 and pool.device[1] or nil
    pool.device = { hmem.device(nil, { private = true }) }
    keep(pool.device[1]:program { source = SOURCE })
  end
  local ok, message = pcall(pick(ACTIONS))
  if not ok and not tostring(message):match "^[^\n]*random_calls%.lua:%d+: " then
    error(("call %d: %s"):format(call, message), 0)
  end
end

pool = nil
for _ = 1, 4 do
  collectgarbage()
end
assert(core.live_objects() == 0, core.live_objects() .. " objects were left alive")
print(table.concat(require("hmem.base.lists").sorted_keys(succeeded), " "))
