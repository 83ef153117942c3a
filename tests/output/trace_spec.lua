local Trace = require "hmem.output.trace"
local dkjson = require "dkjson"
local support = require "tests.support"

---The spans of a trace, each with the name of its `track`. No two on a track may half overlap.
local function spans_of(source)
  local spans, tracks = {}, {}
  for _, event in ipairs(dkjson.decode(source).traceEvents) do
    if event.name == "thread_name" and event.ph == "M" then
      tracks[event.tid] = event.args.name
    elseif event.ph == "X" then
      event.track, event.finish = tracks[event.tid], event.ts + event.dur
      spans[#spans + 1] = event
    end
  end
  for _, a in ipairs(spans) do
    for _, b in ipairs(spans) do
      local straddles = a.ts < b.ts and b.ts + 1e-4 < a.finish and a.finish + 1e-4 < b.finish
      assert.is_false(a.tid == b.tid and straddles)
    end
  end
  return spans
end

describe("--trace", function()
  it("shows host spans, launches and transfers on one clock", function()
    local run = support.hmem(
      "saxpy",
      "-a",
      "n=65536",
      "-a",
      "memory=buffer",
      "--samples",
      3,
      "--warmup",
      0,
      "--trace",
      "-"
    )
    assert.equal(0, run.status, run.stderr)
    local by_name, categories = {}, {}
    for _, span in ipairs(spans_of(run.stdout)) do
      by_name[span.name] = by_name[span.name] or {}
      table.insert(by_name[span.name], span)
      categories[span.cat] = span.track
    end
    assert.same({ "cases", "cases" }, { categories.case, categories.host })
    assert.matches("^queue %d", categories.kernel)
    assert.matches("^queue %d", categories.upload)
    assert.equal(5, #by_name.saxpy) -- the checked run, the first run, and the samples
    local sampling, launch = by_name.sample[1], by_name.saxpy[4]
    assert.is_true(sampling.ts < launch.ts and launch.ts < sampling.finish)
  end)

  it("gives commands that overlap their own lanes, and moves them to the host's clock", function()
    local function command(queue, start, finish)
      local times = { queued = 1000, host_queued = 1000000000, start = start, finish = finish }
      times.name, times.activity, times.queue, times.bytes = '"\n', "kernel", queue, 0
      return times
    end
    local trace = Trace.new()
    local commands = { command(0, 3000, 9000), command(0, 2000, 5000), command(1, 4000, 5000) }
    trace:add { kind = "trace", device = "Card", at = 1, dropped = 0, commands = commands }
    local seen = {}
    for i, span in ipairs(spans_of(trace:render())) do
      seen[i] = { span.name, span.track, span.ts, span.dur }
    end
    assert.same({
      { '"\n', "queue 0", 1, 3 },
      { '"\n', "queue 0, lane 2", 2, 6 },
      { '"\n', "queue 1", 3, 1 },
    }, seen)
  end)
end)
