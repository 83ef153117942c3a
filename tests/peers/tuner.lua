-- The guided search beside the exhaustive one, on the space of gemm_sweep's `tuned`. Each guided
-- search gets a fifth of the exhaustive one's time, and then all the winners are compared.
-- Usage: hmem tests/peers/tuner.lua -- HMEM DIRECTORY N
local dkjson = require "dkjson"
local gemm = require "hmem.gemm"
local hmem = require "hmem"
local quote = require("hmem.base.text").shell_quote

local executable, directory, n = arg[1], arg[2], tonumber(arg[3])
local device, SEEDS = hmem.device(), 3

local function tune(name, options)
  local log, winners = ("%s/tune-%s.json"):format(directory, name), directory .. "/winners.json"
  assert(os.execute(table.concat({
    quote(executable),
    ("tune gemm_sweep -a kernel=tuned -a memory=buffer -a n=%d -d %d"):format(n, device.index),
    ("--json %s --tuning %s"):format(quote(log), quote(winners)),
    options,
  }, " ")))
  local file <close> = assert(io.open(log))
  return dkjson.decode(file:read "a").problems[1]
end

local names, outcomes = { "exhaustive" }, { exhaustive = tune("exhaustive", "--exhaustive") }
for seed = 1, SEEDS do
  local name = "guided" .. seed
  names[#names + 1] = name
  outcomes[name] = tune(name, ("--seed %d --time %f"):format(seed, outcomes.exhaustive.seconds / 5))
end

return hmem.scenario {
  name = "tuner",
  axes = { { search = names } },
  baseline = { search = "exhaustive" },
  columns = { { tried = "%d" }, { seconds = "%.1f" } },
  time = device.type == "cpu" and 3 or 0.3,
  run = function(case, p)
    local outcome = outcomes[p.search]
    local c, a, b = gemm.operands(case, { n = n, input = "uniform", memory = "buffer" })
    local plan = gemm.plan("tuned", c, a, b, {
      tuned = function()
        return outcome.values
      end,
    })
    case:record("tried", #outcome.attempts)
    case:record("seconds", outcome.seconds)
    case:measure {
      flops = plan.flops,
      outputs = { c },
      launch = function()
        plan:launch()
      end,
      verify = function()
        return gemm.check(c, a, b)
      end,
    }
  end,
}
