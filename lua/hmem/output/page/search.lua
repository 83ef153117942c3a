-- A search's part of the page: its finalists, then every candidate that was tried.
local escape = require("hmem.base.escape").html
local leaderboard = require "hmem.output.leaderboard"
local tables = require "hmem.output.page.tables"

-- A browser sorts a table of this many rows at once. CSV and JSON have them all.
local MAX_ROWS = 2000

local REASON = {
  title = "reason",
  prose = true,
  cell = function(attempt)
    return attempt.reason or ""
  end,
}

---@param search hmem.Search
---@param what string
---@param attempts hmem.Attempt[]
---@return string
local function folded_table(search, what, attempts)
  local list = leaderboard.candidate_columns(search)
  list[#list + 1] = REASON
  return not attempts[1] and ""
    or ("<details><summary>%d %s%s</summary>%s</details>"):format(
      #attempts,
      what,
      attempts[MAX_ROWS + 1] and (", the first %d shown"):format(MAX_ROWS) or "",
      tables.render(list, table.move(attempts, 1, MAX_ROWS, 1, {}))
    )
end

---@param search hmem.Search
---@return string markup
return function(search)
  local parts = { ("<p><b>The search of %s</b></p>"):format(escape(leaderboard.title(search.key))) }
  local legend = ("ratio is %s time over the default's"):format(search.clock or "device")
  parts[2] = search.finalists[1]
    and tables.render(leaderboard.finalist_columns(search), search.finalists, legend)
  for _, sentence in ipairs(leaderboard.remarks(search)) do
    parts[#parts + 1] = "<p>" .. escape(sentence) .. "</p>"
  end
  local timed, wrong, failed = {}, {}, {}
  for _, attempt in ipairs(search.attempts) do
    table.insert(attempt.time and timed or attempt.wrong and wrong or failed, attempt)
  end
  table.sort(timed, function(a, b)
    return a.time < b.time
  end)
  parts[#parts + 1] = folded_table(search, "screened with a few samples each", timed)
  parts[#parts + 1] = folded_table(search, "wrong", wrong)
  parts[#parts + 1] = folded_table(search, "failed", failed)
  return table.concat(parts, "\n")
end
