-- The rewrites, and the kernel that a choice of them makes. To add one, write a module beside this
-- file and list it below.
local Draft = require "hmem.optimize.draft"
local lists = require "hmem.base.lists"
local work_items = require "hmem.optimize.work_items"

local rewrites = {}

---Why a rewrite does not apply. output/optimization.lua has a sentence for each reason.
---@alias hmem.Obstacle "no_source"|"observes_group"|"communicates"|"overlaps"|"calls_kernel"|"needs_tolerance"|"nothing_to_change"

---@class hmem.Rewrite
---@field id string
---@field obstacle fun(subject: hmem.Subject): hmem.Obstacle? nil if the rewrite is safe here
---@field choices fun(subject: hmem.Subject, recipe: hmem.Choices): any[] the values worth trying next
---@field apply fun(draft: hmem.Draft, value: any) edits the source, and states its conditions
---@field describe fun(subject: hmem.Subject, value: any, when: hmem.ChangeConditions): string
---@field opening? any a value that helps so often that the search starts with it

---The value of each rewrite that is used, by its id.
---@alias hmem.Choices table<string, any>

---In the order in which they are searched and applied.
---@type hmem.Rewrite[]
rewrites.ALL = {
  require "hmem.optimize.rewrites.no_alias",
  require "hmem.optimize.rewrites.constants",
  require "hmem.optimize.rewrites.order",
  require "hmem.optimize.rewrites.group",
  require "hmem.optimize.rewrites.unroll",
  require "hmem.optimize.rewrites.coarsen",
  (require "hmem.optimize.rewrites.fast_math"),
}

---@param subject hmem.Subject
---@return hmem.Rewrite[] usable
---@return table<string, hmem.Obstacle> obstacles of the others, by id
function rewrites.for_subject(subject)
  local obstacles = {}
  local usable = lists.filter(rewrites.ALL, function(rewrite)
    obstacles[rewrite.id] = rewrite.obstacle(subject)
    return not obstacles[rewrite.id]
  end)
  return usable, obstacles
end

---A rewritten kernel.
---@class hmem.Rewritten
---@field source? string nil if the program has none
---@field options string[]
---@field when hmem.ChangeConditions
---@field reshaping hmem.ChangeLaunch how its launch follows from the original's
---@field launch hmem.LaunchOptions for the subject's size
---@field is_checked? boolean

---@param draft hmem.Draft
---@return hmem.ChangeConditions
local function conditions_of(draft)
  local subject, conditions = draft.subject, draft.conditions
  local when = { disjoint = conditions.disjoint, dimensions = #subject.global, arguments = {} }
  for position in ipairs(subject.parameters) do
    local bytes = conditions.arguments[position]
    when.arguments[position] =
      { raw_bytes = bytes and ("%02x"):rep(#bytes):format(bytes:byte(1, -1)) }
  end
  if conditions.sizes then
    when.global, when.offset = subject.global, subject.offset
  end
  if conditions.group then
    when.group = subject.group
  end
  return when
end

---@param draft hmem.Draft
---@param choices hmem.Choices
---@param is_alone? boolean leave out the functions that the kernel does not reach
---@return hmem.Rewritten
function rewrites.complete(draft, choices, is_alone)
  for _, rewrite in ipairs(rewrites.ALL) do
    if choices[rewrite.id] then
      rewrite.apply(draft, choices[rewrite.id])
    end
  end
  work_items.finish(draft)
  local subject = draft.subject
  local rewritten = {
    options = draft.options,
    when = conditions_of(draft),
    reshaping = {},
    launch = { global = subject.global, group = subject.group, offset = subject.offset },
    is_checked = draft.is_checked,
  }
  if draft.group then
    rewritten.reshaping =
      { order = draft.order, divide = draft.items, group = draft.group, round_up = true }
    rewritten.launch.global, rewritten.launch.group = work_items.global(draft), draft.group
  elseif draft.conditions.group then
    rewritten.reshaping.group = subject.group -- so that a launch with a smaller last group is left
  end
  if draft.takes_sizes then
    rewritten.reshaping.pass_sizes, rewritten.launch.offset = true, nil
  end
  if draft.kernel then
    if is_alone then
      draft:remove_unused_functions()
    end
    rewritten.source = (draft.prelude or "") .. draft:render()
  end
  return rewritten
end

---@param subject hmem.Subject
---@param choices hmem.Choices
---@return hmem.Rewritten
function rewrites.make(subject, choices)
  return rewrites.complete(assert(Draft.new(subject, subject.text, subject.found)), choices, true)
end

---What dev:program takes to build a rewritten kernel.
---@param subject hmem.Subject
---@param rewritten hmem.Rewritten
---@return hmem.ProgramSpec
function rewrites.spec(subject, rewritten)
  if not rewritten.source then
    return subject.spec
  end
  local options = lists.append({ subject.spec.options }, rewritten.options)
  -- A warning would go to the program's standard error, or under its -Werror stop the build.
  table.insert(options, "-w")
  return { source = subject.undefines .. rewritten.source, options = table.concat(options, " ") }
end

return rewrites
