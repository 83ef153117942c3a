-- A kernel on a small problem inside far larger arrays. It wrote an element if that changed, and it
-- read one if changing that changes the result. So helper functions, macros and pointer arithmetic
-- need no understanding.
local Instance = require "hmem.launch.instance"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local lengths = require "hmem.infer.lengths"

-- Elements before and from the start that the kernel sees. Sub-buffers must be aligned.
local FRONT, CAPACITY = 4096, 1 << 20
local MAX_BYTES, MAX_CONSTANT_BYTES = 16 << 20, 16 << 10
local REPEATS = 3

---An array argument in a trial. Positions count from the start of the padding.
---@class hmem.Probe
---@field argument hmem.Argument
---@field live hmem.Array what the kernel runs in
---@field usual hmem.Array its contents
---@field other hmem.Array other contents of the same kind
---@field first_written integer
---@field last_written integer 0 if none was

---@class hmem.Bench
---@field device hmem.Device
---@field plan hmem.KernelPlan
---@field n integer
---@field launch hmem.LaunchOptions
---@field probes hmem.Probe[]
---@field images { image: hmem.Image, pixels: hmem.Array }[] those that it writes
---@field owned hmem.Object[]
---@field result table<any, string> of the usual contents
local Bench = { __close = Instance.__close, own = Instance.own, new_image = Instance.new_image }
Bench.__index = Bench

---@param array hmem.Array
---@param argument hmem.Argument
---@param variant 0|1
function Bench:fill(array, argument, variant)
  local n, plan = self.n, self.plan
  array:fill(argument.content == "zeros" and variant or 0)
  if argument.content == "offsets" then
    local offsets = {}
    for row = 0, math.min(n, #array - FRONT - 1) do
      offsets[row + 1] = lengths.PER_ROW * row
    end
    array:fill(offsets[#offsets] - variant) -- the rows past n are empty
    for row = 1, variant * (#offsets - 1) do
      offsets[row] = offsets[row] + 1
    end
    offsets[#offsets] = offsets[#offsets] - variant
    array:write(offsets, FRONT + 1)
  elseif argument.content ~= "zeros" then
    local min, max =
      argument.min and lengths.evaluate(argument.min, n, plan),
      lengths.evaluate(argument.max, n, plan)
    array:random(2 * (n + #self.probes) + variant, { min = min, max = max })
    -- The largest value reaches farthest when it is an index, so it must not be left to chance.
    if variant == 0 and argument.element.lanes == 1 and #array > FRONT + n then
      array:write({ max == 1 and not min and 0.999 or max }, FRONT + n // 2)
    end
  end
end

---@param argument hmem.Argument
---@return hmem.Array|hmem.Image
function Bench:allocate(argument)
  local device, element = self.device, argument.element --[[@as hmem.Type]]
  if argument.image then
    -- Along the launch there is room for spare work-groups. Across it, a volume is kept small.
    local shape, rank = {}, #argument.shape
    for d = 1, rank do
      local is_along = d > rank - #self.plan.global
      shape[d] = is_along and 2 * self.n or rank == 3 and math.min(self.n, 64) or self.n
    end
    local pixels = self:own(device:array(element, shape)):random(self.n, { max = 1 })
    local image = self:new_image(element, shape, argument.image):copy(pixels)
    self.images[#self.images + 1] = argument.written and { image = image, pixels = pixels } or nil
    return image
  end
  local bytes = argument.constant and MAX_CONSTANT_BYTES or MAX_BYTES
  local count = FRONT + math.max(math.min(CAPACITY, bytes // element.size), 1)
  ---@type table<string, any>
  local probe = { argument = argument, first_written = 1, last_written = 0 }
  for _, role in ipairs { "live", "usual", "other" } do
    probe[role] = self:own(device:array(element, count))
  end
  table.insert(self.probes, probe)
  self:fill(probe.usual, argument, 0)
  self:fill(probe.other, argument, 1)
  return self:own(probe.live:copy(probe.usual):slice(FRONT + 1))
end

---@param probe hmem.Probe
---@param from hmem.Array
---@param first integer
---@param last integer
local function restore(probe, from, first, last)
  if first <= last then
    probe.live:copy(from, { to = first, from = first, count = last - first + 1 })
  end
end

---Runs the kernel, and gives the bytes of each array and image that it writes.
---@return table<any, string>
function Bench:run()
  errors.stop_if_cancelled()
  self.plan.kernel:launch(self.launch):close()
  local result = {}
  for _, probe in ipairs(self.probes) do
    local first, last = probe.first_written, probe.last_written
    if last > 0 then
      result[probe] = probe.live:tobytes(first, last - first + 1)
      restore(probe, probe.usual, 1, math.min(2 * last, #probe.live)) -- other data scatter otherwise
    end
  end
  for _, output in ipairs(self.images) do
    result[output] = output.pixels:copy(output.image):tobytes()
  end
  return result
end

---@param result table<any, string>
---@param except? hmem.Probe
---@return boolean
function Bench:is_unusual(result, except)
  for key, bytes in pairs(result) do
    if key ~= except and bytes ~= self.result[key] then
      return true
    end
  end
  return false
end

---The smallest number from `low` to `high` that passes, where all larger ones do.
---@param low integer
---@param high integer which passes
---@param passes fun(middle: integer, low: integer, high: integer): boolean
---@return integer
local function bisect(low, high, passes)
  while low < high do
    local middle = (low + high) // 2
    if passes(middle, low, high) then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

function Bench:find_writes()
  self:run()
  for _, probe in ipairs(self.probes) do
    local size, count = probe.argument.element.size, #probe.live
    local after = probe.argument.const and "" or probe.live:tobytes()
    local before = probe.argument.const and "" or probe.usual:tobytes()
    local function same(first, last)
      local from, to = (first - 1) * size + 1, last * size
      return after:sub(from, to) == before:sub(from, to)
    end
    if after ~= before then
      probe.last_written = bisect(1, count, function(middle, _, high)
        return same(middle + 1, high)
      end)
      probe.first_written = same(1, FRONT) and FRONT + 1 or 1
      probe.live:copy(probe.usual)
    end
  end
  self.result = self:run()
end

---The result with other contents in these positions.
---@param probe hmem.Probe
---@param first integer
---@param last integer
---@return table<any, string>
function Bench:run_changed(probe, first, last)
  restore(probe, probe.other, first, last)
  local result = self:run()
  restore(probe, probe.usual, first, last)
  return result
end

---@param probe hmem.Probe
---@param first integer
---@param last integer
---@return boolean
function Bench:depends_on(probe, first, last)
  return self:is_unusual(self:run_changed(probe, first, last))
end

---Whether an array's contents show in the result only where the kernel leaves them as they were,
---as a stencil leaves a border.
---@param probe hmem.Probe
---@return boolean
function Bench:only_overwrites(probe)
  local first, size = probe.first_written, probe.argument.element.size
  local changed = self:run_changed(probe, FRONT + 1, #probe.live)
  local count = probe.last_written - first + 1
  local usual, other = probe.usual:tobytes(first, count), probe.other:tobytes(first, count)
  for from = 1, #usual, size do
    local to = from + size - 1
    local a, b = self.result[probe]:sub(from, to), changed[probe]:sub(from, to)
    if a ~= b and (a ~= usual:sub(from, to) or b ~= other:sub(from, to)) then
      return false
    end
  end
  return not self:is_unusual(changed, probe)
end

---@param probe hmem.Probe
---@return integer # the last position that it reads; FRONT if there is none
function Bench:last_read(probe)
  return bisect(FRONT, #probe.live, function(middle, _, high)
    return not self:depends_on(probe, middle + 1, high)
  end)
end

---@return boolean
function Bench:is_repeatable()
  for _ = 1, REPEATS do
    if self:is_unusual(self:run()) then
      return false
    end
  end
  return true
end

---@class hmem.Reach
---@field extent integer
---@field read boolean
---@field gaps boolean it leaves elements as they were
---@field written boolean

---@class hmem.Reaches
---@field of table<hmem.Argument, hmem.Reach>
---@field underrun? string an array that it uses before the start of
---@field overrun? string an array that it uses up to the end of the padding
---@field erratic? boolean its result varies by itself, so what it reads cannot be told

---@param plan hmem.KernelPlan
---@param n integer
---@param spare_groups integer launched past the end of each dimension
---@return hmem.Reaches
return function(plan, n, spare_groups)
  local launch = { global = {}, group = plan.group, offset = {} }
  for d, size in ipairs(plan.global) do
    launch.global[d] = expression.sizes(lengths.evaluate(size, n, plan), {}, "--global")[1]
      + spare_groups * plan.group[d]
    launch.offset[d] = plan.offset
  end
  local bench <close> = setmetatable({ probes = {}, images = {}, owned = {} }, Bench)
  bench.device, bench.launch, bench.plan, bench.n = plan.device, launch, plan, n
  for i, argument in ipairs(plan.arguments) do
    local value = argument.kind == "sampler" and core.sampler {}
      or argument.content and bench:allocate(argument)
      or lengths.evaluate(argument.value, n, plan)
    plan.kernel:set(
      i,
      argument.kind == "scratch" and core.scratch(math.ceil(value --[[@as number]])) or value
    )
  end
  bench:find_writes()
  local found = { of = {}, erratic = not bench:is_repeatable() }
  for _, probe in ipairs(bench.probes) do
    local last_read, name = found.erratic and FRONT or bench:last_read(probe), probe.argument.name
    -- A result that varies only now and then has sent the search astray.
    for _ = 1, last_read > FRONT and REPEATS or 0 do
      found.erratic = found.erratic or not bench:depends_on(probe, last_read, #probe.live)
    end
    local last = math.max(last_read, probe.last_written)
    local written = probe.last_written > 0
    local gaps = written and last_read > FRONT and bench:only_overwrites(probe)
    found.of[probe.argument] = {
      extent = last - FRONT,
      read = last_read > FRONT and not gaps,
      gaps = gaps,
      written = written,
    }
    local reads_before = not found.erratic
    for _ = 1, REPEATS do
      reads_before = reads_before and bench:depends_on(probe, 1, FRONT)
    end
    if reads_before or probe.last_written > 0 and probe.first_written == 1 then
      found.underrun = name
    end
    found.overrun = last == #probe.live and name or found.overrun
  end
  for _, probe in ipairs(found.erratic and bench.probes or {}) do
    found.of[probe.argument].extent, found.overrun = math.max(probe.last_written - FRONT, 0), nil
  end
  return found
end
