-- The limits of docs/limits.md, and what fuzzing has found.
local axis = require "hmem.run.axis"
local npy = require "hmem.device.npy"
local support = require "tests.support"

---Runs the command with 4 GiB of address space and a second of processor time.
local function refused(cause, ...)
  -- AddressSanitizer reserves terabytes.
  local caps = os.getenv "ASAN_OPTIONS" and "" or "ulimit -v 4194304; ulimit -t 1; "
  local run = support.shell(caps .. support.command(...))
  assert.matches(cause, run.stderr, 1, true)
  assert.equal(2, run.status)
end

describe("input past a limit is refused at once:", function()
  it("an axis or a sweep that is too long", function()
    refused("at most 100000 values", "saxpy", "-a", "n=1..1e12")
    local script = [[return require "hmem".scenario {
      name = "s", axes = { { a = { 1 } }, { b = { 1 } } }, run = print }]]
    refused(
      "at most 100000 cases",
      support.file("s.lua", script),
      "-a",
      "a=1..999",
      "-a",
      "b=1..999"
    )
  end)

  it("a header that claims a terabyte", function()
    local file = support.file("huge.npy", npy.format_header("float", { 1 << 38 }))
    local script = support.file("load.lua", "require 'hmem'.inspect(...)")
    refused("needs 1099511627776 bytes", script, "--", file)
    support.raises("needs 1099511627776 bytes", function()
      support.device():load(file)
    end)
  end)

  it("a result file that is too large or nested too deeply", function()
    local deep, large = support.file("deep.json", ("["):rep(1e6)), support.file("large.json", "")
    local file <close> = assert(io.open(large, "w"))
    file:seek("set", 1 << 30)
    file:write("x"):flush()
    refused("nested too deeply", "saxpy", "--resume", "--json", deep)
    refused("too large", "saxpy", "--resume", "--json", large)
  end)

  it("an array of a terabyte", function()
    for _, kind in ipairs { "buffer", "host" } do
      support.raises("more than the largest allocation", function()
        support.device():array("float", 1 << 40, kind)
      end)
    end
  end)
end)

describe("JSON", function()
  it("writes a table whose one field is n as an object, not as a list of n nulls", function()
    local json, value = require "hmem.base.json", { rows = { { params = { n = 1 << 40 } } } }
    assert.equal('{"rows":[{"params":{"n":1099511627776}}]}', json.encode(value))
    assert.same(value, json.decode(json.encode_raw(value)))
  end)
end)

describe("fuzzing found that", function()
  it("a power past 2^53 must not be rounded", function()
    assert.same({ 4052555153018976267, 1 << 62, 2.0 ^ 63 }, axis.parse "3^39,2^62,2^63")
  end)
end)
