-- Writes the scenario around its cases.
local Writer = require "hmem.cli.new.writer"
local lengths = require "hmem.cli.new.lengths"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"
local write_case = require "hmem.cli.new.case"

local script = {}

local quote = Writer.quote

---@class hmem.Draft
---@field job hmem.NewJob
---@field sections hmem.KernelPlan[][] the kernels that one case launches
---@field fixed? hmem.FixedSize
---@field sizes table<hmem.KernelPlan[], integer[]> each section's values of n, unless it is fixed

---@param out hmem.Writer
---@param job hmem.NewJob
local function write_program(out, job)
  local defines, include = {}, {}
  for i, name in ipairs(lists.sorted_keys(job.defines)) do
    local value = job.defines[name]
    defines[i] = ("%s = %s"):format(
      Writer.key(name),
      value:match "^[1-9]%d?%d?%d?%d?%d?$" or quote(value)
    )
  end
  for i, directory in ipairs(job.include) do
    include[i] = out:beside(directory)
  end
  local fields = { "file = " .. quote(paths.relative(job.file, job.directory)) }
  fields[#fields + 1] = defines[1] and ("defines = { %s }"):format(text.join(defines))
  fields[#fields + 1] = include[1] and ("include = { %s }"):format(text.join(include))
  fields[#fields + 1] = job.compiler_options and "options = " .. quote(job.compiler_options)
  out:table("local program = case.device:program ", fields, "")
end

---@param draft hmem.Draft
---@param test fun(argument: hmem.Argument): any
---@return boolean
local function any_argument(draft, test)
  for _, section in ipairs(draft.sections) do
    for _, plan in ipairs(section) do
      for _, argument in ipairs(plan.arguments) do
        if test(argument) then
          return true
        end
      end
    end
  end
  return false
end

---@param draft hmem.Draft
---@return integer[] values of the axis n
---@return boolean is_shared every kernel takes them all
local function size_axis(draft)
  local values, sections = {}, draft.sections
  for _, section in ipairs(sections) do
    for _, n in ipairs(draft.sizes[section]) do
      values[#values + 1] = not lists.find(values, n) and n or nil
    end
  end
  table.sort(values)
  return values, draft.fixed ~= nil or #values == #draft.sizes[sections[1]]
end

local ROW_OFFSETS = [[
-- Where each row starts in a sparse matrix with %d entries a row.
local function row_offsets(rows)
  local offsets = {}
  for row = 0, rows do
    offsets[row + 1] = %d * row
  end
  return offsets
end
]]

---@param draft hmem.Draft
---@return string
function script.render(draft)
  local out, job = Writer.new(draft.job.directory), draft.job
  local sections, kernels = draft.sections, {}
  out:wrapped(
    "-- Measures %s. `hmem new` guessed the arguments: change them as you need.",
    text.printable(paths.base(job.file))
  )
  out:line 'local hmem = require "hmem"'
  out:line ""
  if
    any_argument(draft, function(argument)
      return argument.content == "offsets" and not argument.input
    end)
  then
    out:line(ROW_OFFSETS, lengths.PER_ROW, lengths.PER_ROW)
  end
  for i, section in ipairs(sections[2] and sections or {}) do
    local name = section[1].name
    kernels[i] = quote(name)
    if i == 1 then
      out:line "local measure = {}\n"
    end
    out:open(
      lengths.is_identifier(name) and "function measure.%s(case, p, program)"
        or 'measure["%s"] = function(case, p, program)',
      name
    )
    write_case(out, section, draft)
    out:close "end\n"
  end
  local values, is_shared = size_axis(draft)
  if not is_shared then
    local fields = {}
    for i, section in ipairs(sections) do
      fields[i] = ("%s = %d"):format(Writer.key(section[1].name), draft.sizes[section][1])
    end
    out:table("local default_n = ", fields, "\n")
  end
  local has_memory = any_argument(draft, function(argument)
    return argument.kind == "array"
  end)
  out:open "return hmem.scenario {"
  out:line("name = %s,", quote(paths.base(job.file):match "^(.+)%.[^.]*$" or paths.base(job.file)))
  out:open "axes = {"
  if kernels[1] then
    kernels[#kernels + 1] = "choices = true"
    out:table("{ kernel = ", kernels, " },")
  end
  if not draft.fixed then
    out:line("{ n = { %s, min = 1 } },", text.join(values))
  end
  if has_memory then
    out:line "{ memory = hmem.memory_kinds },"
  end
  out:close "},"
  if has_memory then
    out:line 'baseline = { memory = "buffer" },'
  end
  if not is_shared then
    out:open "where = function(p, _, asked)"
    out:line "return asked.n ~= nil or p.n == default_n[p.kernel]"
    out:close "end,"
  end
  out:open "run = function(case, p)"
  write_program(out, job)
  if kernels[1] then
    out:line "measure[p.kernel](case, p, program)"
  else
    write_case(out, sections[1], draft)
  end
  out:close "end,"
  out:close "}"
  return table.concat(out.lines, "\n") .. "\n"
end

return script
