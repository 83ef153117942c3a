local dkjson = require "dkjson"
local fixtures = require "tests.support.fixtures"
local paths = require "hmem.base.paths"
local support = require "tests.support"
local text = require "hmem.base.text"

local FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
  .. "--disable-background-networking --disable-component-update --allow-file-access-from-files"

---What tests/support/browser.html sees of these files' report: on a phone, on a desktop, in print.
local function browse(...)
  local directory = support.directory()
  local made = support.hmem("report", "-o", directory .. "/report.html", ...)
  assert.equal(0, made.status, made.stderr)
  local harness = support.read "tests/support/browser.html"
  local run = support.shell(
    ("timeout 120 chromium %s %s --user-data-dir=%s --dump-dom %s"):format(
      FLAGS,
      support.shell("id -u").stdout == "0\n" and "--no-sandbox" or "",
      text.shell_quote(support.directory()),
      text.shell_quote(support.write(directory .. "/harness.html", harness))
    )
  )
  local printed = assert(run.stdout:match "<pre>([^<]+)</pre>", run.stderr)
  return dkjson.decode((printed:gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end)))
end

local function assert_readable(views)
  assert.equal(3, #views)
  for _, view in ipairs(views) do
    assert.is_true(view.verdicts > 0 and view.sorted_columns > 5)
    assert.same(
      { view.name, {}, {}, false },
      { view.name, view.misordered, view.hidden, view.overflows }
    )
  end
end

describe("the report in Chromium", function()
  local it = fixtures.needs("chromium", fixtures.needs("gnuplot", it, pending), pending)

  it("shows its pictures, sorts its tables, and keeps names as text", function()
    local awkward = fixtures.AWKWARD
    local results = fixtures.file(
      { fixtures.row(1, 2e6), fixtures.row(2, 900), fixtures.row(4, 30e3, { notes = { awkward } }) },
      {
        device = { name = awkward },
        findings = { { scenario = "demo", device = awkward, text = awkward } },
      }
    )
    local expected = {
      title = "demo on " .. awkward:gsub("\n", " "),
      finding = awkward,
      sections = { "Findings", "Plots", "Tables", "Machines" },
      overflows = false,
      pictures = { true },
      outside = 0,
      injected = 0,
      times = { "900 ns", "30.0 µs", "2.00 ms" },
    }
    for _, view in ipairs(browse(results)) do
      for key, value in pairs(expected) do
        assert.same(value, view[key], key)
      end
    end
  end)

  it("sorts by what it shows, and keeps each case in view with its verdict", function()
    local files = {}
    for i, device in ipairs { "NVIDIA H100 80GB HBM3", "pthread-haswell-AMD EPYC 7B13" } do
      local rows = {}
      for _, type in ipairs { "float", "double", "uchar" } do
        for n = 1, 4 do
          local params =
            { n = n << 24, type = type, memory = n % 2 == 0 and "usm_shared" or "buffer" }
          params.kernel, params.input = n > 2 and "tuned" or "scalar", "uniform"
          local ratio = 0.6 + #type / 10
          rows[#rows + 1] = fixtures.row(n, (1e5 * n) ^ i, {
            params = params,
            bytes_per_second = 1e10 * n * #type,
            flops_per_second = (n == 4 and 1e13 or 1e9) / #type,
            is_baseline = n % 2 == 1 or nil,
            vs_baseline = n % 2 == 0
                and { ratio = ratio, low = ratio / 2, high = ratio * 2, verdict = "unclear" }
              or nil,
          })
        end
      end
      local scenario = { name = "demo", axes = {}, baseline = { memory = "buffer" } }
      files[i] =
        fixtures.file(rows, { device = { name = device }, context = { scenarios = { scenario } } })
    end
    assert_readable(browse(table.unpack(files)))
  end)

  for _, file in ipairs(paths.glob("tests/results", "*.json")) do
    it("does the same for what a GPU measured: " .. paths.base(file), function()
      assert_readable(browse(file))
    end)
  end
end)
