-- Files and constant sizes fix the size of a problem, so they must agree with each other and with
-- the kernels.
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local lengths = require "hmem.infer.lengths"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local sizes = {}

---@class hmem.FixedSize
---@field n integer
---@field nonzeros? integer

---The largest n at which an array of that length is long enough.
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@param count integer
---@return integer
local function largest_fit(argument, plan, count)
  local n, step = 0, 1 << 40
  while step > 0 do
    local fits = lengths.evaluate(argument.length, n + step + 0.0, plan) <= count
    n, step = fits and n + step or n, step // 2
  end
  return n
end

---The words that a problem of several sizes still needs on the command line.
---@param plans hmem.KernelPlan[]
---@return string
local function missing_words(plans)
  local words =
    { not plans[1].fixed_global and " --global " .. ("N"):rep(#plans[1].global, ",") or nil }
  for argument in lengths.each_argument(plans) do
    local word = (" --value %s=N"):format(argument.name)
    local is_open = argument.value == "n" and not (argument.stated or argument.given)
    words[#words + 1] = is_open and not lists.find(words, word) and word or nil
  end
  return table.concat(words)
end

---How far an index may reach: to n, or through a longer table whose length the user gave.
---@param plan hmem.KernelPlan
---@param n integer
---@return number
local function index_limit(plan, n)
  local limit = n
  for argument in lengths.each_argument { plan } do
    limit =
      math.max(limit, argument.shape_given and lengths.evaluate(argument.length, n, plan) or 0)
  end
  return limit
end

---Why a file does not suit the kernel, if it is too short or an index in it is out of range.
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@param file hmem.DataFile
---@param size hmem.FixedSize
---@param advice string
---@return string?
local function file_fault(argument, plan, file, size, advice)
  local length, name = assert(argument.length), argument.name
  local needed = math.ceil(lengths.evaluate(length, size.n, plan, size.nonzeros))
  local is_fixed = tonumber(length) or length == "nonzeros" and size.nonzeros
  local rows, columns = table.unpack(file.shape, argument.image and #file.shape - 1 or 1)
  local is_oblong = plan.global[2] and rows and columns and rows ~= columns and columns > 4
  local has = ("has %s elements, where"):format(text.join(file.shape, " x "))
  if argument.shape_given or plan.fixed_global then
    local is_wrong = argument.shape_given and file.count ~= needed
    return is_wrong and ("%s --shape gives %s %d"):format(has, name, needed) or nil
  elseif length == "nonzeros" and not size.nonzeros then
    return "holds a sparse matrix's entries; give its row offsets with --input too"
  elseif is_fixed and file.count < needed then
    return ("%s %s uses %d of %s"):format(has, plan.name, needed, name)
  elseif not is_fixed and (file.count ~= needed or is_oblong) then
    return ("%s %s takes %s for %s, and n is %d. %s"):format(
      has,
      plan.name,
      length,
      name,
      size.n,
      advice
    )
  elseif
    argument.content == "indices"
    and argument.input
    and file.max >= index_limit(plan, size.n)
  then
    return ("holds the index %d, and n is %d. Indices count from 0. %s"):format(
      file.max,
      size.n,
      advice
    )
  end
end

---The size that --global and --value state. Of several, n is the largest, which bounds the arrays
---that have no file and no --shape.
---@param plans hmem.KernelPlan[]
---@param advice string
---@return integer?
local function stated_size(plans, advice)
  local n
  local function include(formula, plan)
    local size = math.ceil(lengths.evaluate(formula, 1, plan))
    if n and size ~= n and not plan.fixed_global then
      errors.input("--value gives two sizes, %d and %d. %s", n, size, advice)
    end
    n = math.max(n or 1, size)
  end
  for argument, plan in lengths.each_argument(plans) do
    if argument.stated and argument.value == "n" then
      include(argument.stated, plan)
    end
    if plan.fixed_global and argument.content == "indices" and argument.input then
      include(tostring(argument.input.max + 1), plan)
    end
  end
  for _, plan in ipairs(plans) do
    for _, size in ipairs(plan.fixed_global or {}) do
      include(size, plan)
    end
  end
  return n
end

---The one size that the files and values fix, if they do.
---@param plans hmem.KernelPlan[] those of one measurement
---@return hmem.FixedSize?
function sizes.fix(plans)
  local missing = missing_words(plans)
  if plans[1].fixed_global and missing ~= "" then
    errors.input("with a constant --global, each size needs its value too: add%s", missing)
  end
  local advice = "For a problem of several sizes, add"
    .. missing
    .. "; or give an array of another length its --shape"
  local stated, fitted, loose, nonzeros = stated_size(plans, advice), nil, nil, nil
  for argument, plan, file in lengths.each_argument(plans) do
    if argument.content == "offsets" and argument.input then
      nonzeros = math.tointeger(argument.input.max)
    end
    if file and expression.mentions(argument.length, "n") then
      local fit = largest_fit(argument, plan, file.count)
      -- A count of work-groups leaves the size open by up to a group.
      loose = argument.length == lengths.per_group(plan) and fit or loose
      fitted = argument.length ~= lengths.per_group(plan) and math.min(fitted or fit, fit) or fitted
    end
  end
  local n = stated or fitted or loose
  local size = { n = math.max(n or 1, 1), nonzeros = nonzeros }
  for argument, plan, file in lengths.each_argument(plans) do
    local fault = file and file_fault(argument, plan, file, size, advice)
    if file and fault then
      errors.input("%s %s", file.path, fault)
    end
  end
  return n and size
end

return sizes
