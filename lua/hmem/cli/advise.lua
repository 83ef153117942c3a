-- hmem advise
local Progress = require "hmem.output.progress"
local advise = require "hmem.advise.run_battery"
local battery = require "hmem.advise.battery"
local decide = require "hmem.advise.decide"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local merge = require "hmem.results.merge"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local results = require "hmem.results"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"

local command = { summary = "measure this device briefly, and say what to use for what" }

local WIDTH, INDENT = 100, "    "
local STYLES = { speed = "green", ease = "yellow", none = "dim" }
-- A case that hangs costs only its own answer.
local TIMEOUT_SECONDS = 60

---@param parser table
function command.configure(parser)
  options.device(parser)
  parser:option("--only", "run only these scenarios of the battery"):argname "A,B"
  parser:flag("-q --quiet", "print no advice and no progress")
  options.outputs(parser, { "json", "html" })
end

---@param only? string
---@return hmem.BatteryExperiment[]
local function choose_experiments(only)
  local names, wanted, chosen = {}, {}, {}
  for i, group in
    ipairs(results.group(battery, function(experiment)
      return experiment.scenario
    end))
  do
    names[i] = group.key
  end
  for word in (only or ""):gmatch "[^,%s]+" do
    if not lists.find(names, word:lower()) then
      errors.input('the battery has no "%s"%s', word, text.suggest(word, names))
    end
    wanted[word:lower()] = true
  end
  for _, experiment in ipairs(battery) do
    chosen[#chosen + 1] = (wanted[experiment.scenario] or not next(wanted)) and experiment or nil
  end
  return chosen
end

---@param file file*
---@param facts hmem.DeviceFacts
---@param document hmem.Results
local function show(file, facts, document)
  local paint = terminal.painter(file)
  local function paragraph(words, indent)
    return text.wrap(indent .. text.printable(words), WIDTH, indent) .. "\n"
  end
  file:write(paragraph("Advice for " .. facts.name, ""))
  file:write(paint("dim", "Ratios are of times, so lower is faster; intervals are 99%."), "\n\n")
  for _, advice in ipairs(document.advice) do
    file:write(
      paint("bold", advice.question .. ": "),
      paint(STYLES[advice.basis], advice.choice or "no advice"),
      advice.basis == "ease" and ", for ease" or "",
      advice.tie and (" (%s)\n"):format(decide.TIES[advice.tie]) or "\n",
      paragraph(advice.text, INDENT),
      paint("dim", INDENT .. advice.command),
      "\n\n"
    )
  end
  for _, group in
    ipairs(results.group(document.skipped, function(case)
      return case.reason
    end))
  do
    file:write(paragraph("Skipped: " .. group.key, ""))
  end
end

---@param facts hmem.DeviceFacts
---@param experiments hmem.BatteryExperiment[]
---@param command_line string
---@param quiet? boolean
---@return hmem.Results
---@return integer status
local function advise_on(facts, experiments, command_line, quiet)
  local progress <close> = Progress.new(quiet)
  local whole, worst = results.collector { command = command_line }, 0
  local attempts = advise.measure(experiments, facts, function(scenario, run_options)
    local part = results.collector { command = command_line }
    run_options.timeout = TIMEOUT_SECONDS
    local job = { script = scripts.locate(scenario), options = run_options }
    local status, message = supervisor.run(job, function(record)
      progress:add(record)
      part:add(record)
      -- The advice takes the place of the scenario's own findings.
      if record.kind ~= "finding" then
        whole:add(record)
      end
    end, true)
    progress:clear()
    if message then
      io.stderr:write(("hmem: %s: %s\n"):format(scenario, message))
    end
    worst = math.max(
      worst,
      status == 130 and status or (status ~= 0 or part.results.failed[1]) and 1 or 0
    )
    return status ~= 130 and part.results or nil
  end)
  local name_device, advice = facts.index ~= devices.select("")[1].index, {}
  for _, attempt in ipairs(attempts) do
    local answers = advise.answer(attempt, facts, name_device)
    table.move(answers, 1, #answers, #advice + 1, advice)
  end
  whole.results.advice = advice
  return whole.results, worst
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function command.main(arguments, invocation)
  local experiments, outputs = choose_experiments(arguments.only), output.open(arguments)
  local documents, status = {}, 0
  for i, facts in ipairs(devices.select(arguments.device)) do
    local document, own = advise_on(facts, experiments, invocation.command_line, arguments.quiet)
    documents[i], status = document, math.max(status, own)
    if not arguments.quiet and document.advice[1] then
      show(outputs.takes_stdout and io.stderr or io.stdout, facts, document)
    end
    if status == 130 then
      break
    end
  end
  local document = merge(documents)
  for _, case in ipairs(document.failed) do
    io.stderr:write(("hmem: %s failed: %s\n"):format(case.name, text.printable(case.reason)))
  end
  local problems = results.is_empty(document) and {} or outputs:write(document)
  return math.max(status, next(problems) and 1 or 0)
end

return command
