-- Rows whose times and intervals a spec chooses, for the findings and the advice.
local plans = require "hmem.run.plan"
local stats = require "hmem.stats"

local made_up = {}

---A row that moves 100 bytes in `time` ns, give or take 0.2%.
---@param axes table[] such as `{ { "n", 8 } }`
function made_up.row(axes, time)
  local row = { name = "s", params = {}, verified = true, clock = "device" }
  for _, axis in ipairs(axes) do
    row.name, row.params[axis[1]] = ("%s/%s:%s"):format(row.name, axis[1], axis[2]), axis[2]
  end
  row.real_time, row.cpu_time, row.transfer_time = time, 1.5 * time, 10 * time
  row.bytes, row.bytes_per_second = 100, 1e11 / time
  row.samples, row.wall_samples = {}, {}
  for i = 1, 10 do
    row.samples[i] = time * (1 + 0.0012 * (-1) ^ i)
    row.wall_samples[i] = 1.5 * row.samples[i]
  end
  return row
end

---Makes `row` one that was compared with `baseline`, with an interval of ±`reach` on the ratio.
function made_up.compare(row, baseline, reach)
  local ratio = row.real_time / baseline.real_time
  local low, high = ratio - reach, ratio + reach
  baseline.is_baseline = true
  row.vs_baseline = {
    baseline = baseline.name,
    ratio = ratio,
    low = low,
    high = high,
    rounds = 9,
    margin = 0.01,
    verdict = stats.verdict(low, high, 0.01),
  }
  return row
end

---A baseline that takes `time` or 100 ns, and a row for each `{ value, ratio, reach }` of its axis.
---@param setting table[] the other axes
function made_up.comparison(setting, axis, base, others, time)
  local function row(value, ratio)
    local axes = table.move(setting, 1, #setting, 1, {})
    axes[#axes + 1] = { axis, value }
    return made_up.row(axes, (time or 100) * ratio)
  end
  local rows = { row(base, 1) }
  for i, other in ipairs(others) do
    rows[i + 1] = made_up.compare(row(other[1], other[2]), rows[1], other[3] or 0.1)
  end
  return rows
end

---Leaves each row one sample, and so no interval.
function made_up.starve(rows)
  for _, row in ipairs(rows) do
    row.samples, row.wall_samples = { row.real_time }, { row.cpu_time }
    local versus = row.vs_baseline or {}
    versus.rounds, versus.verdict, versus.low, versus.high = 1, "unclear", nil, nil
  end
  return rows
end

---Random rows for some of a scenario's default cases, as skips and failures would leave them.
function made_up.part_of_sweep(scenario, device)
  local plan, kept, rows = plans.new(scenario, {}, {}, device, ""), math.random(), {}
  for _, group in ipairs(plan.groups) do
    local first, baseline = #rows + 1, nil
    for _, case in ipairs(group) do
      if math.random() < kept or not rows[1] and case == group[#group] then
        local row = made_up.row({}, 100 * 1.05 ^ math.random(0, 6))
        row.name, row.params, row.figures =
          case.name, case.params, { links = "indices", folded = 8 }
        row.time_per_item, row.flops_per_second = row.real_time, row.bytes_per_second
        rows[#rows + 1], baseline = row, case.is_baseline and row or baseline
      end
    end
    for i = first, #rows do
      if baseline and rows[i] ~= baseline then
        made_up.compare(rows[i], baseline, 0.1 * math.random())
      end
    end
    if math.random() < 0.2 then
      made_up.starve(table.move(rows, first, #rows, 1, {}))
    end
  end
  return rows
end

return made_up
