-- A profile for people: the same few tables, on the terminal or as a page.
local escape = require("hmem.base.escape").html
local findings = require "hmem.capture.findings"
local page = require "hmem.output.page.frame"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local view = {}

local WIDTH, MAX_NAME = 100, 48

---@class hmem.ProfileCell
---@field words string
---@field value? number its column is of numbers, and sorts by this

---@class hmem.ProfileTable
---@field titles string[]
---@field [integer] hmem.ProfileCell[]

---@param value integer
---@return hmem.ProfileCell
local function count_cell(value)
  return { words = tostring(value), value = value }
end

---@param nanoseconds number
---@return hmem.ProfileCell
local function time_cell(nanoseconds)
  return { words = units.time(nanoseconds), value = nanoseconds }
end

---@param share number
---@return hmem.ProfileCell
local function share_cell(share)
  return { words = ("%.1f%%"):format(100 * math.min(share, 1)), value = share }
end

---@param profile hmem.Profile
---@return hmem.ProfileTable
local function kernel_table(profile)
  local rows =
    { titles = { "kernel", "launches", "device time", "each", "of kernels", "scenario" } }
  for i, kernel in ipairs(profile.kernels) do
    rows[i] = {
      { words = kernel.name },
      count_cell(kernel.launches),
      time_cell(kernel.device_time),
      kernel.timed_launches > 0 and time_cell(kernel.device_time / kernel.timed_launches)
        or { words = "", value = 0 },
      share_cell(kernel.device_time / math.max(findings.kernel_time(profile), 1)),
      { words = kernel.scenario or "none" },
    }
  end
  return rows
end

---@param profile hmem.Profile
---@return hmem.ProfileTable
local function activity_table(profile)
  local rows, launches = { titles = { "activity", "count", "size", "time", "of the run" } }, 0
  local function add(name, count, bytes, time)
    local size = { words = bytes and units.bytes(bytes) or "", value = bytes or 0 }
    local row = {
      { words = name },
      count_cell(count),
      size,
      time_cell(time),
      share_cell(time / profile.wall_time),
    }
    rows[#rows + 1] = count > 0 and row or nil
  end
  for _, kernel in ipairs(profile.kernels) do
    launches = launches + kernel.launches
  end
  add("kernels", launches, nil, findings.kernel_time(profile))
  for _, names in ipairs {
    { "upload", "uploads" },
    { "download", "downloads" },
    { "copy", "copies and fills" },
  } do
    local total = profile.transfers[names[1]]
    add(names[2], total.count, total.bytes, total.time)
  end
  add("builds", profile.builds, nil, profile.build_time)
  return rows
end

---@param profile hmem.Profile
---@return string
local function summary(profile)
  local words = { ("The program ran for %s"):format(units.time(profile.wall_time)) }
  words[2] = profile.snapshot_time > 0
      and (", not counting %s of snapshots."):format(units.time(profile.snapshot_time))
    or "."
  for _, device in ipairs(profile.devices) do
    words[#words + 1] = (" %s was idle for %.0f%% of it."):format(
      device.name,
      100 * device.idle_share
    )
  end
  return table.concat(words)
end

---A sentence for each reason why kernels have no scenario, and the profile's notes.
---@param profile hmem.Profile
---@return string[]
local function remarks(profile)
  local reasons, names = {}, {}
  for _, kernel in ipairs(profile.kernels) do
    if kernel.reason then
      reasons[#reasons + 1] = not names[kernel.reason] and kernel.reason or nil
      names[kernel.reason] = names[kernel.reason] or {}
      table.insert(names[kernel.reason], kernel.name)
    end
  end
  local sentences = {}
  for i, reason in ipairs(reasons) do
    local these = names[reason]
    sentences[i] = ("No scenario for %s: %s."):format(
      these[6] and #these .. " kernels" or text.join(these),
      reason
    )
  end
  return table.move(profile.notes, 1, #profile.notes, #sentences + 1, sentences)
end

---@param rows hmem.ProfileTable
---@return string
local function plain_table(rows)
  local lines = {}
  for column, title in ipairs(rows.titles) do
    local cells, width = { title }, #title
    for i, row in ipairs(rows) do
      local words = text.printable(row[column].words)
      local cut = column == 1 and text.width(words) > MAX_NAME and utf8.offset(words, MAX_NAME)
      cells[i + 1] = cut and words:sub(1, cut - 1) .. "…" or words
      width = math.max(width, text.width(cells[i + 1]))
    end
    for i, cell in ipairs(cells) do
      lines[i] = (lines[i] and lines[i] .. "  " or "")
        .. text.pad(cell, width, rows[1][column].value ~= nil)
    end
  end
  return (table.concat(lines, "\n"):gsub(" +\n", "\n"):gsub(" +$", ""))
end

---@param profile hmem.Profile
---@return string
function view.terminal(profile)
  local parts = { text.wrap(text.printable(summary(profile)), WIDTH) }
  for _, rows in ipairs { kernel_table(profile), activity_table(profile) } do
    parts[#parts + 1] = rows[1] and plain_table(rows)
  end
  for _, finding in ipairs(profile.findings) do
    parts[#parts + 1] = text.wrap(text.printable(finding.text), WIDTH)
  end
  local lines = {}
  for i, remark in ipairs(remarks(profile)) do
    lines[i] = text.wrap(text.printable(remark), WIDTH, "  ")
  end
  parts[#parts + 1] = lines[1] and table.concat(lines, "\n")
  return table.concat(parts, "\n\n") .. "\n"
end

---@param rows hmem.ProfileTable
---@return string
local function html_table(rows)
  local head, body = {}, {}
  for column, title in ipairs(rows.titles) do
    local class = rows[1] and rows[1][column].value and ' class="number"' or ""
    head[column] = ("<th%s><button>%s</button></th>"):format(class, title)
    for i, row in ipairs(rows) do
      local cell = row[column]
      local sorting = cell.value and (' data-sort="%.15g"'):format(cell.value) or ""
      local bar = cell.words:find "%%$"
          and cell.value
          and (' <meter value="%.4f"></meter>'):format(cell.value)
        or ""
      body[i] = (body[i] or "<tr>")
        .. ("<td%s%s>%s%s</td>"):format(class, sorting, escape(cell.words), bar)
    end
  end
  return ('<div class="scroll"><table><thead><tr>%s</tr></thead><tbody>\n%s</tbody></table></div>'):format(
    table.concat(head),
    table.concat(body, "</tr>\n") .. (body[1] and "</tr>\n" or "")
  )
end

---@param profile hmem.Profile
---@return string
function view.page(profile)
  local items = {}
  for _, finding in ipairs(profile.findings) do
    items[#items + 1] = ('<li class="finding">%s</li>'):format(
      (escape(finding.text):gsub("`(.-)`", "<code>%1</code>"))
    )
  end
  items[1] = items[1] or "<li>Neither waiting, transfers nor builds stand out.</li>"
  for _, remark in ipairs(remarks(profile)) do
    items[#items + 1] = ('<li class="quiet">%s</li>'):format(escape(remark))
  end
  return page.render("Profile of " .. profile.command[1], summary(profile), {
    { name = "Findings", markup = "<ul>" .. table.concat(items, "\n") .. "</ul>" },
    { name = "Kernels", markup = html_table(kernel_table(profile)) },
    { name = "Activities", markup = html_table(activity_table(profile)) },
  })
end

return view
