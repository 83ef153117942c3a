-- Result files with chosen figures, for the specs of the commands that read them.
local json = require "hmem.base.json"
local support = require "tests.support"

local fixtures = {}

---Text that means something in HTML, Markdown, CSV, a shell, a format string or gnuplot.
fixtures.AWKWARD = "=<b>'a\"|`echo ran`\n@x $y 9%s \\{z}_1"

local function with(base, fields)
  for key, value in pairs(fields or {}) do
    base[key] = value
  end
  return base
end

---A verified row of the scenario "demo", at size n.
function fixtures.row(n, time, fields)
  local row = with({ params = { n = n }, scenario = "demo", device = "Card" }, fields)
  local name = row.scenario
  for _, axis in ipairs(require("hmem.base.lists").sorted_keys(row.params)) do
    name = ("%s/%s:%s"):format(name, axis, row.params[axis])
  end
  return with({
    name = name,
    verified = true,
    iterations = 90,
    real_time = time,
    cpu_time = time + 5000,
    time_unit = "ns",
    clock = "device",
    spread = 0.001,
    samples = { 0.99 * time, time, 1.01 * time },
  }, row)
end

---@param fields? table of the document; `device` and `context` add to those parts
function fixtures.document(rows, fields)
  fields = with({}, fields)
  local device = with({ name = "Card", type = "gpu", driver = "1", index = 0 }, fields.device)
  local context = { hmem_format = 1, seed = 1, host_name = "one", devices = { device } }
  for _, row in ipairs(rows) do
    row.device = device.name
  end
  fields.context, fields.device = with(context, fields.context), nil
  return with({ benchmarks = rows, skipped = {}, failed = {}, findings = {} }, fields)
end

function fixtures.file(rows, fields)
  return support.file("results.json", json.encode(fixtures.document(rows, fields)))
end

---`it`, or `pending` with the reason if a program is not installed.
function fixtures.needs(program, it, pending)
  return support.shell("command -v " .. program).status == 0 and it
    or function(name)
      pending(name .. ": needs " .. program)
    end
end

return fixtures
