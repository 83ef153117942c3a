-- Lengths as Lua expressions in `n`: evaluating them, and fitting one to what a trial measured.
local lengths = {}

---The entries in each row of a made-up sparse matrix. An unusual number tells its arrays from others.
lengths.PER_ROW = 7

lengths.GROUPS = "(n + group - 1) // group"

local POWERS = { "n", "n * n", "n * n * n", "n * n * n * n" }

---@param name string
---@return boolean
function lengths.is_identifier(name)
  return name:match "^[%a_][%w_]*$" ~= nil and load("local " .. name) ~= nil
end

---@param expression string
---@param n integer
---@param group? integer[]
---@param nonzeros? integer
---@return any
function lengths.evaluate(expression, n, group, nonzeros)
  return assert(load("return " .. expression, "=" .. expression, "t", {
    hmem = require "hmem",
    math = math,
    n = n,
    nonzeros = nonzeros or lengths.PER_ROW * n,
    group = group and (group[2] and group or group[1]),
  }))()
end

---@param expression string
---@param variable string
---@return boolean
function lengths.mentions(expression, variable)
  -- The key in "{ n = 1 }" is no variable.
  return expression:gsub("[%w_]+ = ", ""):find("%f[%w_]" .. variable .. "%f[^%w_]") ~= nil
end

---The power of n by which it grows.
---@param expression string
---@param group? integer[]
---@return integer
function lengths.degree(expression, group)
  local ratio = lengths.evaluate(expression, 1 << 13, group)
    / lengths.evaluate(expression, 1 << 12, group)
  return math.floor(math.log(ratio, 2) + 0.5)
end

---@param a integer
---@param b integer
---@return integer # the least
function lengths.common_multiple(a, b)
  local multiple = a
  while multiple % b ~= 0 do
    multiple = multiple + a
  end
  return multiple
end

---@param plan hmem.KernelPlan
---@return string # the number of rows or cells that the launch covers
local function items(plan)
  return table.concat(plan.global, " * "):match "n.*" or "n"
end

---The length of an array of which a trial has said nothing.
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@return string
function lengths.fallback(argument, plan)
  return POWERS[argument.rank]
    or argument.content == "offsets" and "n + 1"
    or argument.constant and "256"
    or plan.sparse and argument.const and not plan.global[2] and "nonzeros"
    or items(plan)
end

---Terms of at most that degree whose sum covers both extents.
---@param extents integer[] at n and at 2 n
---@param n integer
---@param degree integer
---@param terms string[] receives them
local function cover(extents, n, degree, terms)
  local small, large = extents[1], extents[2]
  if degree == 0 then
    terms[#terms + 1] = math.max(small, large) > 0 and tostring(math.max(small, large)) or nil
    return
  end
  local at_small, at_large = n ^ degree, (2 * n) ^ degree
  -- Extrapolating cancels the next term down, which is still large at these sizes.
  local exact = 2 * large / at_large - small / at_small
  if not terms[1] then -- this is exact for a grid with a halo, however wide
    exact = math.max(exact, ((large ^ (1 / degree) - small ^ (1 / degree)) / n) ^ degree)
  elseif degree > 1 then -- two terms are left below
    exact = math.ceil(large / at_large)
  end
  local factor = math.max(math.floor(exact + 0.75), terms[1] and 0 or 1)
  if factor > 0 and large > 0 then
    terms[#terms + 1] = (factor > 1 and factor .. " * " or "") .. POWERS[degree]
    small, large = small - factor * at_small, large - factor * at_large
  end
  cover({ math.floor(small), math.floor(large) }, n, degree - 1, terms)
end

---An expression that is at least the extents, and is exact where they follow a polynomial.
---@param extents integer[] how many elements the kernel reached, at n and at 2 n
---@param n integer
---@param plan hmem.KernelPlan
---@param argument hmem.Argument
---@return string
function lengths.fit(extents, n, plan, argument)
  local small, large = extents[1], extents[2]
  local is_per_group = plan.per_group and items(plan) == "n" and plan.group[1] > 1
  if small == large then
    return tostring(small)
  elseif is_per_group and small * plan.group[1] == n and large == 2 * small then
    return lengths.GROUPS
  end
  -- Where the data decide how far it reaches, other data may take it as far as seems natural.
  local is_linear = (large - small) % n == 0 and math.abs(2 * small - large) < n // 2
  local is_entries = large > 2 * n or argument.content == "indices"
  local natural = plan.sparse and is_entries and "nonzeros" or items(plan)
  if
    not is_linear
    and small <= lengths.evaluate(natural, n)
    and large <= lengths.evaluate(natural, 2 * n)
  then
    return natural
  end
  local degree = is_linear and 1 or lengths.degree(items(plan))
  while degree < #POWERS and large > (2 * n) ^ degree and large > 1.5 * 2 ^ degree * small do
    degree = degree + 1
  end
  local terms = {}
  cover(extents, n, degree, terms)
  if plan.sparse and terms[1] == lengths.PER_ROW .. " * n" then
    terms[1] = "nonzeros"
  end
  return table.concat(terms, " + ")
end

return lengths
