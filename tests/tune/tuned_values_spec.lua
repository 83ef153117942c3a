local Candidates = require "hmem.tune.candidates"
local Space = require "hmem.run.search_space"
local TuningFile = require "hmem.run.tuning_file"
local hmem = require "hmem"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local stats = require "hmem.stats"
local support = require "tests.support"
local text = require "hmem.base.text"
local tuning = require "hmem.run.tuned_values"

local function digits(count)
  local space = {}
  for i = 1, count do
    space[i] = { ["d" .. i] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 } }
  end
  return space
end

local function candidates_of(space, shard)
  return Candidates.new(space, stats.generator(1), shard)
end

local function save(path, key, values)
  key.values, key.time = values, 1
  TuningFile.open(path, true):save(key)
end

describe("a search space", function()
  it("has just the combinations that `where` allows, whichever tunables that reads", function()
    for seed = 1, 30 do
      local draw = stats.generator(seed)
      local a, b, c, bound = "d" .. draw(3), "d" .. draw(3), "d" .. draw(3), draw(12)
      local function where(t)
        if t[a] == 7 then
          local sum = 0
          for _, value in pairs(t) do
            sum = sum + value
          end
          return sum % 2 == 0
        end
        return t[a] % 2 == 0 and t[b] < bound or t[c] + t.extra == bound
      end
      local space = Space.new { space = digits(3), where = where, default = { extra = 1 } }
      local expected, found = {}, {}
      for i = 0, 999 do
        local values = { d1 = i // 100, d2 = i // 10 % 10, d3 = i % 10, extra = 1 }
        expected[#expected + 1] = where(values) and space:label(values) or nil
      end
      local candidates = candidates_of(space)
      found[1] = candidates.default.label
      for candidate in candidates.next_random, candidates do
        table.insert(found, candidate.label)
      end
      table.sort(found)
      assert.same(expected, found, "seed " .. seed)
    end
  end)

  it("counts its limit after `where`", function()
    local function all_equal(t)
      for i = 2, 12 do
        if t["d" .. i] ~= t.d1 then
          return false
        end
      end
      return true
    end
    assert.equal(10, candidates_of(Space.new { space = digits(12), where = all_equal }).total)
    assert.error_matches(function()
      candidates_of(Space.new { space = digits(12) })
    end, "more than 1000000 candidates")
  end)

  it("keeps a million candidates in a few bytes each", function()
    collectgarbage()
    local before = collectgarbage "count"
    local candidates = candidates_of(Space.new { space = digits(6) })
    collectgarbage()
    assert.equal(1000000, candidates.total)
    assert.is_true(collectgarbage "count" - before < 10 * 1024)
    assert.equal(6 * 9, #candidates:neighbours(candidates:next_random()))
  end)

  it("is drawn from as a whole if the time to list it runs out", function()
    local space = Space.new {
      space = digits(5),
      where = function(t)
        return t.d1 + t.d2 + t.d3 + t.d4 + t.d5 > 1
      end,
    }
    local candidates, largest = Candidates.new(space, stats.generator(1), nil, 0), 0
    assert.is_true(candidates.is_partial and candidates.total < 10000)
    for _ = 1, 50 do
      largest = math.max(largest, candidates:next_random().values.d1)
    end
    assert.equal(9, largest)
  end)

  it("deals the same shards in whatever order `where` reads the tunables", function()
    local function labels(first, second)
      local space = Space.new {
        space = { { a = { 1, 2, 3, 4, 4 } }, { b = { 1, 2, 3 } } },
        where = function(values)
          return values[first] > 0 and values[second] > 0
        end,
      }
      return candidates_of(space, "1/2"):untried_labels()
    end
    assert.equal(6, #labels("a", "b"))
    assert.same(labels("a", "b"), labels("b", "a"))
  end)

  it("replaces a default that `where` excludes, and keeps what it can of it", function()
    local space = Space.new {
      space = digits(2),
      default = { d1 = 5, d2 = 64 },
      where = function(t)
        return t.d1 * t.d2 > 10 and t.d2 < 10
      end,
    }
    assert.same({ d1 = 5, d2 = 3 }, space:default())
    assert.is_nil(space:admit { d1 = 5, d2 = 64 })
  end)

  it("knows its own values in a file that has rounded or rewritten them", function()
    local space = Space.new { space = { { x = { 2.0, 1 / 3 } }, { group = { { 8, 8 }, false } } } }
    assert.same({ x = 1 / 3, group = false }, space:admit { x = 0.33333333333333, group = false })
    local values = space:admit { x = 2, group = { 8, 8 } }
    assert.equal("x=2.0 group=8x8", space:label(values))
    assert.is_nil(space:admit { x = 0.3333 })
  end)
end)

describe("case:tuned", function()
  local spec, path
  before_each(function()
    spec = { name = "knob", source = "", space = { { x = { 1, 2, 3 } } } }
    path = support.directory() .. "/tuning.json"
  end)

  local function store(size, x)
    save(path, tuning.key(spec, support.device(), nil, size), { x = x })
  end

  local function run(set)
    local scenario = hmem.scenario {
      name = "knobs",
      axes = { { n = { 8 } } },
      options = { { mode = "" }, { out = "" } },
      run = function(case)
        case:tuned(spec)
        case:measure { launch = function() end }
      end,
    }
    return hmem.run(scenario, { set = set, tuning = path, samples = 1, warmup = 0 })
  end

  it("prefers the winner of its --set to one that was stored without", function()
    store("n=8", 2)
    store("n=8, --set mode=b", 3)
    assert.equal(2, run({ mode = "a" }).benchmarks[1].tuning.x)
    assert.equal(3, run({ mode = "b", out = "y.npy" }).benchmarks[1].tuning.x)
    spec.size = "n=8"
    assert.equal(2, run({ mode = "b" }).benchmarks[1].tuning.x)
    assert.same({ x = 2 }, tuning.stored(spec, support.device(), { tuning = path }))
  end)

  it("prefers its own card's winner to one stored under a name that cards share", function()
    store("", 2)
    local device = support.device()
    local card = { name = device.board, board = "one card", driver = device.driver }
    assert.same({ x = 2 }, tuning.stored(spec, card, { tuning = path }))
    save(path, tuning.key(spec, card), { x = 3 })
    assert.same({ x = 3 }, tuning.stored(spec, card, { tuning = path }))
  end)

  it("never gives values that `where` excludes", function()
    store("n=8", 2)
    spec.where = function(t)
      return t.x > 2
    end
    assert.equal(3, run().benchmarks[1].tuning.x)
    spec.where = function() end
    assert.matches("allows no combination of x", run().skipped[1].reason)
  end)

  it("finds a real in the file with every digit", function()
    spec.space = { { x = { 0.3, 0.1 + 0.2, 2 ^ 53 + 2 } } }
    for _, x in ipairs(spec.space[1].x) do
      store("n=8", x)
      assert.equal(x, json.decode(support.read(path)).winners[1].values.x)
      assert.equal(x, run().benchmarks[1].tuning.x)
    end
  end)
end)

describe("a tuning file", function()
  it("keeps the winners of processes that save at once", function()
    local script = support.file(
      "save.lua",
      [[local file = require("hmem.run.tuning_file").open(arg[1], true)
      for size = 1, 10 do
        file:save { device = "", driver = "", name = arg[2], source = "", size = "" .. size, values = {} }
      end]]
    )
    local path, commands = support.directory() .. "/tuning.json", {}
    for i = 1, 4 do
      commands[i] = support.command(script, "--", path, i) .. " &"
    end
    assert.equal("", support.shell(table.concat(commands) .. " wait").stderr)
    assert.equal(40, #lists.sorted_keys(TuningFile.open(path).winners))
  end)
end)

describe("a home directory that cannot be written", function()
  it("does not stop a run", function()
    local environment = ("env -u XDG_CACHE_HOME -u POCL_CACHE_DIR HOME=%s TMPDIR=%s "):format(
      text.shell_quote(support.file("not a folder", "")),
      text.shell_quote(support.directory())
    )
    local script = support.file("device.lua", 'require("hmem").device()')
    local run = support.shell(environment .. support.command(script))
    assert.equal(0, run.status, run.stderr)
  end)
end)
