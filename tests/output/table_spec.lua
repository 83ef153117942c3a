local Table = require "hmem.output.run_table"
local fixtures = require "tests.support.fixtures"
local results = require "hmem.results"
local support = require "tests.support"
local text = require "hmem.base.text"

local KINDS = { "buffer", "accessor", "usm_device" }

---What the terminal shows of these records, as lines.
local function shown(records, wide_value)
  local path = support.directory() .. "/table"
  local file <close> = assert(io.open(path, "w"))
  local view, collector = Table.new(file), results.collector { command = "" }
  local axes =
    { { name = "n", values = { 1, wide_value or 2 } }, { name = "memory", values = KINDS } }
  table.insert(records, 1, {
    kind = "start",
    devices = { { name = "Card", index = 0 } },
    scenario = { name = "demo", axes = axes, baseline = { memory = "buffer" } },
  })
  for _, record in ipairs(records) do
    view:add(record)
    collector:add(record)
  end
  view:finish(collector.results)
  local lines = {}
  for line in io.lines(path) do
    assert.is_true(text.width(line) <= 100, line)
    lines[#lines + 1] = line
  end
  return lines
end

local function row(fields)
  fields.params, fields.transfer_time = { n = 1, memory = "accessor" }, 7000
  return { kind = "row", case = fixtures.row(1, 1000, fields) }
end

local function compared(rounds)
  return { ratio = 1.5, low = 1.4, high = 1.6, rounds = rounds, verdict = "slower" }
end

describe("the table", function()
  it("lines up a rate of any unit under its title", function()
    local lines = shown { row { per = "dependent load", time_per_item = 20, items = 50 } }
    local function edge(line, word)
      return text.width(line:match("^.*" .. word))
    end
    assert.equal(edge(lines[4], "rate"), edge(lines[5], "load"))
  end)

  it("starts units one above the other", function()
    local function at(line, word)
      return text.width(line:sub(1, line:find(word, 1, true)))
    end
    local function slow()
      return { kind = "row", case = fixtures.row(2, 2e9, { bytes_per_second = 5 }) }
    end
    local lines = shown { row { bytes_per_second = 5e9 }, slow() }
    assert.equal(at(lines[5], "µs"), at(lines[6], "s "))
    assert.equal(at(lines[5], "GB/s"), at(lines[6], "B/s"))
  end)

  it("keeps the columns of its first rows, whatever comes later", function()
    local later = { bytes_per_second = 5e9, vs_baseline = compared(9), real_time = 123456e9 }
    local lines = shown { row {}, { kind = "tick" }, row(later) }
    assert.matches(
      "^n +memory +device +wall +spread +runs +transfer +ratio +99%% +verdict$",
      lines[4]
    )
    assert.matches("123456 s", lines[6])
    assert.equal(text.width(lines[4]:match "^.*verdict") - 1, text.width(lines[6]))
    assert.same({ "    rate 5.00 GB/s", "" }, { lines[7], lines[8] })
  end)

  it("gives a note that every row has once, and letters to the others", function()
    local lines = shown {
      row { notes = { "all", "early" } },
      { kind = "tick" },
      row { notes = { "all", "late" } },
    }
    assert.matches("µs$", lines[5])
    assert.equal("    every row above: a", lines[6])
    assert.matches(" b$", lines[7])
    assert.same({ "", "every row: all", "a: early", "b: late" }, { table.unpack(lines, 8, 11) })
  end)

  it("ends with the findings, one to a bullet", function()
    local function finding(words)
      return { kind = "finding", finding = { scenario = "demo", device = "Card", text = words } }
    end
    local lines = shown { row {}, finding "Use svm.", finding(("word "):rep(25)) }
    assert.same({ "", "Findings", "- Use svm." }, { table.unpack(lines, #lines - 4, #lines - 2) })
    assert.matches("^  word", lines[#lines])
  end)

  it("shortens the interval before it gives up the transfers of a memory sweep", function()
    local function line(wide_value)
      return shown({ row { vs_baseline = compared(9), bytes_per_second = 1 } }, wide_value)[5]
    end
    assert.matches("7%.00 µs +1%.50× +1%.40–1%.60 +slower", line())
    assert.matches("7%.00 µs +1%.50× +±8%% +slower", line(1 << 50))
  end)

  it("gives a tenth of a per cent where an interval is that narrow", function()
    local narrow = { ratio = 1, low = 0.9975, high = 1.002, rounds = 9, verdict = "same" }
    local lines = shown({ row { vs_baseline = narrow, bytes_per_second = 1 } }, 1 << 50)
    assert.matches("±0%.3%% +same", lines[5])
  end)

  it("never lets an interval seem to hold 1 beside a verdict that it does not", function()
    local barely = { ratio = 1.03, low = 1.0004, high = 1.06, verdict = "slower" }
    local records = { row { vs_baseline = barely, bytes_per_second = 1 } }
    assert.matches("1%.0004–1%.06 +slower", shown({ row { vs_baseline = barely } })[5])
    barely.high = 1.2
    assert.matches("≥1%.0004 +slower", shown(records, 1 << 50)[5])
  end)

  it("leaves the interval blank where a comparison has none", function()
    local lone = { ratio = 1.5, rounds = 1, verdict = "unclear" }
    assert.matches("1%.50× +unclear", shown({ row { vs_baseline = lone } })[5])
  end)

  it("gives a reason for skipping once, and counts the other cases", function()
    local records = {}
    for n = 1, 3 do
      local case = fixtures.row(n, 0, { reason = "no room" })
      records[n] = { kind = "skipped", case = case }
    end
    local lines = shown(records)
    assert.matches("^1 +skipped: no room$", lines[5])
    assert.same(
      { "", "2 more skipped: no room", "0 verified, 3 skipped" },
      { table.unpack(lines, 6) }
    )
  end)
end)
