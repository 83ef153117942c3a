-- What `hmem new` guessed, in words, so that a wrong guess is seen before it is measured.
local text = require "hmem.base.text"

local WIDTH = 100

local ADVICE = [[

Correct the guesses with --value, --shape, --range or --global, and add --force.
Or let `hmem capture -- APP` take the launch from your application, which needs no guess.
]]

---@param argument hmem.Argument
---@param writer? string an earlier kernel of the chain that writes it
---@return string use
---@return string what
local function describe(argument, writer)
  if argument.kind == "scratch" then
    return "local", argument.value .. " bytes"
  elseif not argument.content then
    return "value",
      argument.stated or argument.value == "false" and "NULL" or argument.value or "a sampler"
  end
  local file = argument.input or argument.expect
  local range = ("random from %s to %s"):format(argument.min or 0, argument.max)
  local start = writer and argument.read and ("as %s left it"):format(writer)
    or argument.input and "from " .. argument.input.path
    or argument.given == "--value" and "all " .. argument.value
    or argument.given and range
    or argument.read
      and (argument.expect and "zeros" or argument.content == "random" and range or argument.content)
  local parts = { ("%s[%s]"):format(argument.element.name, file and file.count or argument.length) }
  parts[#parts + 1] = start or nil
  parts[#parts + 1] = argument.expect and "checked against " .. argument.expect.path
  return not argument.written and "input" or argument.read and "in place" or "output",
    text.join(parts)
end

---@param sections hmem.Section[]
---@return string
return function(sections)
  local lines, advice = {}, ""
  for _, section in ipairs(sections) do
    local writers = {}
    for _, plan in ipairs(section.plans) do
      local width, guessed = 0, {}
      lines[#lines + 1] = ("%s, over %s work-items; n = %s"):format(
        plan.name,
        text.join(plan.fixed_global or plan.global, " x "),
        section.fixed and section.fixed.n or text.join(section.sizes)
      )
      for _, argument in ipairs(plan.arguments) do
        width = math.max(width, #argument.name)
      end
      for _, argument in ipairs(plan.arguments) do
        local use, what = describe(argument, writers[argument.name])
        writers[argument.name] = argument.written and plan.name or writers[argument.name]
        lines[#lines + 1] = text.printable(
          ("  %s  %s  %s"):format(text.pad(argument.name, width), text.pad(use, #"in place"), what)
        )
        guessed[#guessed + 1] = argument.kind == "value"
            and not argument.given
            and ("%s = %s"):format(argument.name, what)
          or nil
      end
      advice = plan.doubt and ADVICE or advice
      local question = guessed[1] and (". Are these right: %s?"):format(text.join(guessed)) or ""
      lines[#lines + 1] = plan.doubt
        and text.wrap("  ! " .. text.printable(plan.doubt .. question), WIDTH, "    ")
    end
  end
  return table.concat(lines, "\n") .. "\n" .. advice
end
