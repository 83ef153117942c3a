-- Lengths as Lua expressions in `n`: evaluating them, and fitting one to what a trial measured.
local expression = require "hmem.launch.expression"
local group = require "hmem.launch.group"

local lengths = {}

---The entries in each row of a made-up sparse matrix. An unusual number tells its arrays from others.
lengths.PER_ROW = 7

local POWERS = { "n", "n * n", "n * n * n", "n * n * n * n" }

---@param plans hmem.KernelPlan[]
---@return fun(): hmem.Argument, hmem.KernelPlan, hmem.DataFile?
function lengths.each_argument(plans)
  return coroutine.wrap(function()
    for _, plan in ipairs(plans) do
      for _, argument in ipairs(plan.arguments) do
        coroutine.yield(argument, plan, argument.input or argument.expect)
      end
    end
  end)
end

---@param formula string
---@param n number
---@param plan? hmem.KernelPlan gives the macros and the work-group
---@param nonzeros? integer
---@return any
function lengths.evaluate(formula, n, plan, nonzeros)
  local variables = group.with_variables(plan and plan.macros or {}, plan and plan.group)
  variables.n, variables.nonzeros = n, nonzeros or lengths.PER_ROW * n
  return expression.resolve(formula, variables)
end

---The length of an array with an element for each work-group of a 1-D launch.
---@param plan hmem.KernelPlan
---@return string
function lengths.per_group(plan)
  return ("(%s + group - 1) // group"):format(
    plan.global[1] == "n" and "n" or "math.ceil(" .. plan.global[1] .. ")"
  )
end

---The power of n by which it grows.
---@param formula string
---@param plan hmem.KernelPlan
---@return integer
function lengths.degree(formula, plan)
  local ratio = lengths.evaluate(formula, 2 ^ 17, plan) / lengths.evaluate(formula, 2 ^ 16, plan)
  return ratio >= 1 and math.min(math.floor(math.log(ratio, 2) + 0.5), #POWERS) or 0
end

---@param plan hmem.KernelPlan
---@return string # the number of rows or cells that the launch covers
---@return integer degree
function lengths.items(plan)
  local degree = math.max(lengths.degree(expression.product(plan.global), plan), 1)
  return POWERS[degree], degree
end

---The length of an array of which a trial has said nothing.
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@return string
function lengths.fallback(argument, plan)
  return argument.content == "offsets" and "n + 1"
    or argument.constant and "256"
    or plan.sparse and argument.const and not plan.global[2] and "nonzeros"
    or lengths.items(plan)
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
  local is_per_group = plan.per_group and not plan.global[2] and plan.group[1] > 1
  if small == large then
    return tostring(small)
  elseif
    is_per_group
    and small == lengths.evaluate(lengths.per_group(plan), n, plan)
    and large == 2 * small
  then
    return lengths.per_group(plan)
  end
  -- Where the data decide how far it reaches, other data may take it as far as seems natural.
  local is_linear = (large - small) % n == 0 and math.abs(2 * small - large) < n // 2
  local is_entries = large > 2 * n or argument.content == "indices"
  local natural = plan.sparse and is_entries and "nonzeros" or lengths.items(plan)
  if
    not is_linear
    and small <= lengths.evaluate(natural, n)
    and large <= lengths.evaluate(natural, 2 * n)
  then
    return natural
  end
  local degree = is_linear and 1 or select(2, lengths.items(plan))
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
