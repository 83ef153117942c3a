local Predictor = require "hmem.cli.tune.predictor"
local dkjson = require "dkjson"
local stats = require "hmem.results.stats"
local support = require "tests.support"

-- `work` sets the time. One `fault` is wrong and quickest, and the others end each in its own way.
local SCENARIO = [[
local hmem = require "hmem"
return hmem.scenario {
  name = "knobs",
  axes = { { n = { 1 } }, { memory = { "buffer", "pinned" } } },
  options = { { stop = "a file: while it exists, one candidate interrupts the tuner" } },
  run = function(case, p)
    local t = case:tuned {
      file = "spin.cl",
      size = p.n,
      space = { { work = { 100, 30, 1, 0 } }, { fault = { "none", "wrong", "launch", "crash", "stop" } } },
      where = function(t) return (t.work == 0) == (t.fault ~= "none") and (t.fault ~= "stop" or case.set.stop) end,
    }
    if t.fault == "crash" then os.exit(3) end
    local out = case.device:array("uint", 2, p.memory)
    local spin = case.device:program({ file = "spin.cl" }):kernel("spin"):bind(out, t.work * 10000)
    if t.fault == "stop" and os.remove(case.set.stop) then
      os.execute "kill -INT $(cut -d' ' -f4 /proc/$PPID/stat); sleep 1" -- the supervisor
    end
    case:measure {
      outputs = { out },
      launch = function() spin:launch { global = 1, group = t.fault == "launch" and 2 or 1 } end,
      verify = function() return out:read()[2] == 1, "it did no work" end,
    }
  end,
}
]]

local KERNEL = [[
kernel void spin(global uint *out, uint steps) {
    uint x = 1;
    for (uint i = 0; i < steps; i++) x = x * x + i;
    out[0] = x, out[1] = steps > 0;
}
]]

describe("hmem tune", function()
  local directory, script
  before_each(function()
    directory = support.directory()
    script = support.write(directory .. "/knobs.lua", SCENARIO)
    support.write(directory .. "/spin.cl", KERNEL)
  end)

  local function hmem(...)
    -- Drivers keep their own caches under XDG_CACHE_HOME too, and those should stay warm.
    local pocl = 'POCL_CACHE_DIR="${POCL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/pocl/kcache}"'
    local run = support.shell(
      ("%s XDG_CACHE_HOME='%s/cache' %s"):format(pocl, directory, support.command(...))
    )
    run.json = dkjson.decode(run.stdout)
    return run
  end

  local function tuning_used(...)
    return hmem(script, "-q", "--samples", 1, "--json", "-", ...).json.benchmarks[2].tuning
  end

  it("keeps the fastest right candidate for that kernel and size, past those that fail", function()
    local run = hmem("tune", script, "--samples", 5, "--json", "-")
    assert.equal(0, run.status, run.stderr)
    assert.equal(1, #run.json.problems)
    local reasons = {}
    for _, attempt in ipairs(run.json.problems[1].attempts) do
      reasons[attempt.label] = attempt.reason
    end
    assert.matches("it did no work", reasons["work=0 fault=wrong"])
    assert.matches("no multiple", reasons["work=0 fault=launch"])
    assert.matches("crashed", reasons["work=0 fault=crash"])

    assert.same({ work = 1, fault = "none" }, tuning_used())
    assert.equal(100, tuning_used("-a", "n=2").work)
    support.write(directory .. "/spin.cl", "\u{feff}" .. KERNEL:gsub("\n", "\r\n"))
    assert.equal(1, tuning_used().work)
    support.write(directory .. "/spin.cl", KERNEL .. "// changed")
    assert.equal(100, tuning_used().work)
  end)

  it("goes on after an interruption, into a file that can be moved", function()
    local stop, file = support.file("stop", ""), directory .. "/team.json"
    local arguments = { "tune", script, "--samples", 5, "--set", "stop=" .. stop, "--tuning", file }
    assert.equal(130, hmem(table.unpack(arguments)).status)
    local run = hmem(table.unpack(arguments))
    assert.equal(0, run.status, run.stderr)
    assert.matches("7 candidates, going on after [1-6]", run.stdout)

    assert.equal(100, tuning_used().work)
    script = support.file("knobs.lua", support.read(script))
    support.write(script:gsub("knobs.lua$", "spin.cl"), KERNEL)
    assert.equal(1, tuning_used("--tuning", file).work)
  end)

  it("leaves alone a file that it cannot read, and says when there is nothing to tune", function()
    for content, cause in pairs {
      ["{"] = "not a tuning file",
      ['{"hmem_tuning_format":2}'] = "upgrade hmem",
    } do
      local file = support.file("tuning.json", content)
      local run = hmem("tune", script, "--tuning", file)
      assert.same({ 2, content }, { run.status, support.read(file) })
      assert.matches(cause, run.stderr)
    end
    assert.matches("nothing to tune", hmem("tune", "saxpy", "-a", "n=8").stderr)
  end)
end)

describe("the predictor", function()
  it("finds the best of 625 candidates in a tenth of the tries, though many fail", function()
    local places = {}
    for i = 0, 624 do
      places[i + 1] = { i % 5 / 4, i // 5 % 5 / 4, i // 25 % 5 / 4, i // 125 / 4 }
    end
    for seed = 1, 5 do
      local draw = stats.generator(seed)
      local goal = { (draw(3) - 1) / 4, (draw(3) - 1) / 4, (draw(5) - 1) / 4, (draw(5) - 1) / 4 }
      local predictor, best = Predictor.new(places, draw), math.huge
      for _ = 1, 62 do
        local index = predictor:next()
        local place, time = places[index], 1
        for i, position in ipairs(place) do
          time = time * (1 + i * (position - goal[i]) ^ 2)
        end
        time = place[1] + place[2] <= 1.25 and time or nil
        predictor:observe(index, time)
        best = math.min(best, time or best)
      end
      assert.equal(1, best, "seed " .. seed)
    end
  end)
end)
