-- hmem list
local scenarios = require "hmem.run.scenario"
local scripts = require "hmem.run.script"
local text = require "hmem.base.text"

local list = { summary = "list the bundled scenarios" }

---@return integer status
function list.main()
  local names = scripts.bundled()
  local width = text.max_width(names)
  for _, name in ipairs(names) do
    local line = ("%s  %s"):format(text.pad(name, width), scenarios.load(name).summary or "")
    print(text.wrap(line, 100, (" "):rep(width + 2)))
  end
  return 0
end

return list
