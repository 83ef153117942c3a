-- The profile of a captured application, for the terminal and as a page.
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local units = require "hmem.base.units"
local view = require "hmem.output.view"

local profile_view = {}

local MAX_NAME, MAX_SIZES = 40, 5
-- A kernel with less of all kernels' time is not shown by size.
local LEAST_SHARE = 0.01

---A line of a table of times.
---@class hmem.ProfileLine
---@field name string
---@field size? string
---@field count? integer
---@field bytes? integer
---@field time integer
---@field each? number
---@field scenario? string

---@param totals hmem.ProfiledKernel|hmem.ProfiledSize
---@param name string
---@return hmem.ProfileLine
local function launches_line(totals, name)
  local line = { name = name, count = totals.launches, time = totals.device_time }
  if totals.timed_launches > 0 then
    line.each = totals.device_time / totals.timed_launches
  end
  return line
end

---@param size hmem.ProfiledSize
---@return string
local function size_name(size)
  if size.fewest_items == size.most_items then
    return text.join(size.global, "×")
  end
  return ("%d to %d"):format(size.fewest_items, size.most_items)
end

---A line for each of a kernel's main sizes, and one for all the others.
---@param kernel hmem.ProfiledKernel
---@param lines hmem.ProfileLine[] grows
local function add_sizes(kernel, lines)
  local others = { launches = 0, timed_launches = 0, device_time = 0 }
  for i, size in ipairs(kernel.sizes) do
    if i < MAX_SIZES or #kernel.sizes == MAX_SIZES or size.scenario then
      local line = launches_line(size, kernel.name)
      line.size, line.scenario = size_name(size), size.scenario
      table.insert(lines, line)
    else
      for field, sum in pairs(others) do
        others[field] = sum + size[field]
      end
    end
  end
  if others.launches > 0 then
    table.insert(lines, launches_line(others, kernel.name))
    lines[#lines].size = "others"
  end
end

---@param profile hmem.Profile
---@return hmem.Block[]
local function kernel_tables(profile)
  local kernels, sizes = {}, {}
  for i, kernel in ipairs(profile.kernels) do
    kernels[i] = launches_line(kernel, kernel.name)
    kernels[i].scenario = kernel.scenario or "none"
    if kernel.sizes[2] and kernel.device_time >= LEAST_SHARE * profile.time_spent.kernels then
      add_sizes(kernel, sizes)
    end
  end
  local columns = {
    view.name("kernel", "name", { max_width = MAX_NAME }),
    view.words("work-items", "size"),
    view.number("launches", "count"),
    view.number("device time", "time", units.time),
    view.number("each", "each", units.time),
    view.share("of kernels", function(line)
      return line.time / math.max(profile.time_spent.kernels, 1)
    end),
    view.words("scenario", "scenario"),
  }
  return {
    view.table(columns, kernels),
    view.table(columns, sizes, { caption = "By launch size" }),
  }
end

---The lines add up to the program's time.
---@param profile hmem.Profile
---@return hmem.Block
local function activity_table(profile)
  local spent, transfers = profile.time_spent, profile.transfers
  local function transfer_line(name, total)
    return { name = name, count = total.count, bytes = total.bytes, time = total.time }
  end
  local lines = lists.filter({
    { name = "kernels", count = lists.sum(profile.kernels, "launches"), time = spent.kernels },
    transfer_line("uploads", transfers.upload),
    transfer_line("downloads", transfers.download),
    transfer_line("copies and fills", transfers.copy),
    { name = "builds", count = profile.builds - profile.uncached_builds, time = spent.builds },
    { name = "host, starting", time = spent.startup },
    { name = "host, with the device idle", time = spent.host },
    { name = "overlap of the above", time = -spent.overlap },
  }, function(line)
    return (line.count or 0) > 0 or math.abs(line.time) >= profile.program_time / 2000
  end)

  local share = view.share("of the run", function(line)
    return line.time / profile.program_time
  end)
  share.cell = function(line) -- Commands that run side by side may take more than 100%.
    return ("%.1f%%"):format(100 * share.value(line))
  end
  return view.table({
    view.name("activity", "name"),
    view.number("count", "count"),
    view.number("size", "bytes", units.bytes),
    view.number("time", "time", units.time),
    share,
  }, lines)
end

local OWN_COSTS = {
  { "snapshots", "%s for snapshots" },
  { "builds", "%s for builds from source in place of cached binaries" },
  { "hashing", "%s to compare uploads" },
  { "scenarios", "%s after the run" },
}

---@param profile hmem.Profile
---@return string
local function summary(profile)
  local sentences, costs =
    { ("The program ran for %s."):format(units.time(profile.program_time)) }, {}
  for _, device in ipairs(profile.devices) do
    local idle = math.max(1 - device.busy_time / profile.program_time, 0)
    table.insert(sentences, ("%s was idle for %.0f%% of it."):format(device.name, 100 * idle))
  end
  for _, cost in ipairs(OWN_COSTS) do
    local time = profile.hmem_time[cost[1]]
    if time >= profile.program_time / 200 then
      table.insert(costs, cost[2]:format(units.time(time)))
    end
  end
  if costs[1] then
    table.insert(sentences, ("That leaves out hmem's own cost: %s."):format(text.join(costs)))
  end
  return table.concat(sentences, " ")
end

---A sentence for each reason why kernels have no scenario, and the profile's notes.
---@param profile hmem.Profile
---@return hmem.Phrase[]
local function remarks(profile)
  local by_reason = lists.group(lists.filter(profile.kernels, "reason"), "reason")
  local sentences = lists.map(by_reason, function(kernels)
    local subject = text.join_or_count(lists.map(kernels, "name"), 5, "kernels")
    return ("No scenario for %s: %s."):format(subject, kernels.key)
  end)
  return lists.map(lists.append(sentences, profile.notes), function(sentence)
    return { text = sentence, style = "quiet" }
  end)
end

local SUBJECTS = {
  kernel = "The kernel %s takes",
  launch_bound = "Waiting for each launch takes",
  repeated_upload = "Uploading the same data again takes",
  transfers = "Transfers take",
  builds = "Builds, which the driver may have cached by now, take",
  host = "The host's own work, with the driver's, takes",
}

---The end of a sentence on something with that share of the run.
---@param share number
---@return string
local function most_gain(share)
  if share < 0.01 then
    return ", under 1% of the run, so work on it would gain little here"
  elseif share >= 0.99 then
    return ", which is nearly all of the run"
  end
  return (" (%.0f%%): the run could be at most %s as fast"):format(
    100 * share,
    units.ratio(1 / (1 - share))
  )
end

---@param profile hmem.Profile
---@param program string the words that stand for the application's command line
---@return hmem.Block[]
local function advice_blocks(profile, program)
  local blocks = {}
  for _, item in ipairs(profile.advice) do
    local sentence = ("%s %s%s."):format(
      SUBJECTS[item.id]:format(item.kernel),
      units.time(item.time),
      most_gain(item.time / profile.program_time)
    )
    table.insert(blocks, view.paragraph(sentence))
    if item.takes_program then
      table.insert(blocks, view.command(item.command .. " " .. program))
    elseif item.command then
      table.insert(blocks, view.command(item.command))
    end
    if item.explain then
      table.insert(blocks, view.paragraph "If that gains little, this says what limits the kernel:")
      table.insert(blocks, view.command(item.explain))
    end
  end
  return blocks
end

---@param profile hmem.Profile
---@param program string
---@param last_remark? string
---@return hmem.OutputView
local function view_of(profile, program, last_remark)
  local phrases = lists.map(profile.findings, function(finding)
    return { text = finding.text, style = "finding", has_code = true }
  end)
  lists.append(phrases, remarks(profile))
  table.insert(phrases, last_remark and { text = last_remark, style = "quiet" })
  local shown = { title = "Profile of " .. profile.command[1], summary = summary(profile) }
  if profile.kernels[1] then
    table.insert(shown, view.section("Kernels", kernel_tables(profile)))
  end
  table.insert(shown, view.section("Activities", { activity_table(profile) }))
  if phrases[1] then
    table.insert(shown, view.section("Findings", { view.list(phrases) }))
  end
  if profile.advice[1] then
    table.insert(shown, view.section("Worth working on", advice_blocks(profile, program)))
  end
  return shown
end

---A page is passed around, so it has the program's name and none of its arguments.
---@param profile hmem.Profile
---@return hmem.OutputView
function profile_view.page(profile)
  local program = text.shell_quote(profile.command[1])
  if profile.command[2] then
    program = program .. " ARG..."
  end
  return view_of(profile, program)
end

---@param profile hmem.Profile
---@param whereabouts string a sentence that says where the capture is
---@return hmem.OutputView
function profile_view.terminal(profile, whereabouts)
  return view_of(profile, text.shell_command(profile.command), whereabouts)
end

return profile_view
