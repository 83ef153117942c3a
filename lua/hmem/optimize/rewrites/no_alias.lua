-- `restrict` on the pointer parameters. The compiler may then keep a sum in a register, where it had to
-- store it on every turn of a loop in case an input lay at the same address.
local declarations = require "hmem.program.declarations"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local no_alias = { id = "no_alias", opening = true }

---@param subject hmem.Subject
---@return hmem.Parameter[]
local function pointers_of(subject)
  return lists.filter(subject.parameters, function(parameter)
    return parameter.kind == "array"
  end)
end

---`restrict` lets a value stay in a register across a barrier, so it is unsafe on memory through which
---work-items talk to each other. Which arrays those are is not known, as `const` can be cast away.
---@param subject hmem.Subject
---@return hmem.Obstacle?
function no_alias.obstacle(subject)
  local reach = subject.reach
  if subject.text == "" then
    return "no_source"
  elseif
    reach.barriers
    or reach.atomics
    or reach.volatile
    or reach.work_groups
    or reach.sub_groups
    or reach.async_copies
  then
    return "communicates"
  elseif subject.overlaps then
    return "overlaps"
  elseif #pointers_of(subject) < 2 then
    return "nothing_to_change"
  end
end

---@return boolean[]
function no_alias.choices()
  return { true }
end

---C has no place for `restrict` in a parameter whose type is the name of an array.
---@param found hmem.Declarations
---@param parameter hmem.Declarator
---@return boolean
local function can_restrict(found, parameter)
  local declarator = parameter --[[@as hmem.Declarator?]]
  while declarator and declarator.pointers == 0 and not declarator.dimensions[1] do
    declarator = declarations.origin(found, declarator)
  end
  return declarator == nil or declarator == parameter or not declarator.dimensions[1]
end

---@param draft hmem.Draft
---@param parameter hmem.Declarator
local function restrict(draft, parameter)
  for place = parameter.first, parameter.last do
    if draft:token(place):find "^_?_?restrict_?_?$" then
      return
    end
  end
  if draft:token(parameter.at + 1) == "[" then
    draft:insert_after(parameter.at + 1, "restrict ")
  else
    draft:insert_before(parameter.at, "restrict ")
  end
end

---@param draft hmem.Draft
function no_alias.apply(draft)
  draft.conditions.disjoint = true
  for i, parameter in ipairs(draft.kernel.parameters) do
    local is_pointer = draft.subject.parameters[i].kind == "array"
    if is_pointer and parameter.at and can_restrict(draft.found, parameter) then
      restrict(draft, parameter)
    end
  end
end

---@param subject hmem.Subject
---@return string
function no_alias.describe(subject)
  return "restrict on " .. text.join(lists.map(pointers_of(subject), "name"))
end

return no_alias
