-- Scalar arguments and sizes that did not vary become compile-time constants. The compiler can then
-- unroll loops whole, fold strides into addresses and drop bounds tests.
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

-- Real scalars are tried separately from integers, as they seldom help, and a program is likelier
-- to change them from run to run.
local constants = { id = "constants", opening = "integers" }

-- How string.unpack reads each type, and how C spells a value of it.
local SCALARS = {
  char = { "i1", "%d" },
  uchar = { "I1", "%d" },
  short = { "i2", "%d" },
  ushort = { "I2", "%d" },
  int = { "i4", "%d" },
  uint = { "I4", "%du" },
  long = { "i8", "(long)0x%xUL" },
  ulong = { "I8", "0x%xUL" },
  float = { "f", "%af", is_real = true },
  double = { "d", "%a", is_real = true },
}

---@param scalar hmem.FixedScalar
---@return string? literal nil for what C cannot spell
---@return string? shown
local function literal_of(scalar)
  local format, lanes, shown = SCALARS[scalar.type], {}, {}
  if not format then
    return nil
  end
  for lane = 1, scalar.lanes do
    local value = string.unpack(format[1], scalar.bytes, 1 + (lane - 1) * format[1]:packsize())
    if value ~= value or math.abs(value) == math.huge then
      return nil
    end
    lanes[lane], shown[lane] =
      format[2]:format(value), format.is_real and ("%g"):format(value) or value
  end
  if scalar.lanes == 1 then
    return lanes[1], tostring(shown[1])
  end
  return ("(%s%d)(%s)"):format(scalar.type, scalar.lanes, text.join(lanes)),
    ("(%s)"):format(text.join(shown))
end

---@param subject hmem.Subject
---@param which "integers"|"all"
---@return hmem.FixedScalar[]
local function chosen(subject, which)
  return lists.filter(subject.fixed_scalars, function(scalar)
    return literal_of(scalar) and (which == "all" or not SCALARS[scalar.type].is_real)
  end)
end

---@param subject hmem.Subject
---@return boolean
local function fixes_group(subject)
  local reach = subject.reach
  if
    not (subject.has_fixed_sizes and subject.group and reach.observes_group) or reach.required_group
  then
    return false
  end
  for d, side in ipairs(subject.group) do
    if subject.global[d] % side ~= 0 then -- the last group is smaller than the others
      return false
    end
  end
  return true
end

---@param subject hmem.Subject
---@return hmem.Obstacle?
function constants.obstacle(subject)
  if subject.text == "" then
    return "no_source"
  elseif not subject.has_fixed_sizes and not chosen(subject, "all")[1] then
    return "nothing_to_change"
  end
end

---@param subject hmem.Subject
---@return string[]
function constants.choices(subject)
  if #chosen(subject, "all") > #chosen(subject, "integers") then
    return { "integers", "all" }
  end
  return { "integers" }
end

---Where the kernel itself asks for its global size in a dimension that it names.
---@param draft hmem.Draft
local function fix_sizes(draft)
  local subject = draft.subject
  for place = draft.kernel.body, draft.declaration.last - 3 do
    if draft:token(place) == "get_global_size" then
      local d = draft:render(place + 1, place + 3):match "^%(%s*([012])%s*%)$"
      if d then
        draft:remove(place, place + 2)
        draft:replace(place + 3, ("((size_t)%d)"):format(subject.global[tonumber(d) + 1] or 1))
        draft.conditions.sizes = true
      end
    end
  end
end

---@param draft hmem.Draft
---@param which "integers"|"all"
function constants.apply(draft, which)
  local subject, kernel = draft.subject, draft.kernel
  for _, scalar in ipairs(chosen(subject, which)) do
    local parameter = kernel.parameters[scalar.position]
    if parameter.at then
      local declared = draft:render(parameter.first, parameter.last)
      draft:insert_after(kernel.body, ("\n    %s = %s;"):format(declared, (literal_of(scalar))))
      draft:replace(parameter.at, "hmem_unused_" .. draft:token(parameter.at))
      draft.conditions.arguments[scalar.position] = scalar.bytes
    end
  end
  if subject.has_fixed_sizes then
    draft.may_fix_sizes = true
    fix_sizes(draft)
  end
  if fixes_group(subject) then
    local group = subject.group --[[@as integer[] ]]
    local attribute = "__attribute__((reqd_work_group_size(%d, %d, %d)))\n"
    draft:insert_before(
      draft.declaration.first,
      attribute:format(group[1], group[2] or 1, group[3] or 1)
    )
    draft.conditions.group = true
  end
end

---@param subject hmem.Subject
---@param which "integers"|"all"
---@param when hmem.ChangeConditions
---@return string
function constants.describe(subject, which, when)
  local parts = lists.map(chosen(subject, which), function(scalar)
    return ("%s = %s"):format(
      subject.parameters[scalar.position].name,
      select(2, literal_of(scalar))
    )
  end)
  if when.global then
    table.insert(parts, "global size " .. text.join(subject.global, "x"))
  end
  if when.group then
    table.insert(parts, "work-group " .. text.join(subject.group --[[@as integer[] ]], "x"))
  end
  return text.join(parts)
end

return constants
