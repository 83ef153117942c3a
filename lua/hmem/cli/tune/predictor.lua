-- Chooses the next candidate to try: Bayesian optimisation with a Gaussian process.
--
-- Candidates that share most of their values tend to take similar times. From those tried, the
-- process predicts every other one's speed and how unsure that is, and the next is the one whose
-- optimistic prediction is best. The Cholesky factor grows by a row with each observation, so a step
-- costs (candidates x observations) and never a factorisation.
local stats = require "hmem.results.stats"

-- Changing one tunable from its first value to its last leaves a correlation of exp(-DECAY).
local DECAY, NOISE, OPTIMISM = 0.6, 0.02, 1.0
-- Past this many observations the model stops learning, and goes on by what it knows.
local MAX_OBSERVATIONS = 400
-- Of a larger space the model follows a random part, and the neighbours of each new best.
local MAX_FOLLOWED = 3000

---@class hmem.Followed
---@field place number[] each tunable's position in its list, from 0 to 1
---@field weights number[] its covariances with the observations, through the inverse factor
---@field variance number

---@class hmem.Guide
---@field places number[][] of every candidate
---@field followed table<integer, hmem.Followed> by candidate, while untried
---@field tried table<integer, boolean>
---@field observed { place: number[], weights: number[], pivot: number, speed: number }[]
---@field order integer[] the candidates, shuffled
---@field fastest number
local Guide = {}
Guide.__index = Guide

---@param a number[]
---@param b number[]
---@return number
local function correlation(a, b)
  local distance = 0
  for i, position in ipairs(a) do
    -- Any change counts for something, as some tunables have no order.
    distance = distance + (position == b[i] and 0 or 0.4 + 0.6 * math.abs(position - b[i]))
  end
  return math.exp(-DECAY * distance)
end

---@param a number[]
---@param b number[]
---@param count integer
---@return number
local function dot(a, b, count)
  local sum = 0
  for i = 1, count do
    sum = sum + a[i] * b[i]
  end
  return sum
end

---@param candidate hmem.Followed
function Guide:catch_up(candidate)
  local weights = candidate.weights
  for n = #weights + 1, #self.observed do
    local seen = self.observed[n]
    weights[n] = (correlation(candidate.place, seen.place) - dot(weights, seen.weights, n - 1))
      / seen.pivot
    candidate.variance = math.max(candidate.variance - weights[n] ^ 2, 0)
  end
end

---@param index integer
---@return hmem.Followed
function Guide:follow(index)
  self.followed[index] = self.followed[index]
    or { place = self.places[index], weights = {}, variance = 1 }
  return self.followed[index]
end

---@param places number[][]
---@param draw fun(n: integer): integer
---@return hmem.Guide
function Guide.new(places, draw)
  local indices = {}
  for index in ipairs(places) do
    indices[index] = index
  end
  local order = stats.shuffled(indices, draw)
  return setmetatable(
    { places = places, followed = {}, tried = {}, observed = {}, order = order, fastest = 0 },
    Guide
  )
end

---@param centre number[]
function Guide:follow_neighbours(centre)
  for index, place in ipairs(self.places) do
    local differences = 0
    for i, position in ipairs(place) do
      differences = differences + (position == centre[i] and 0 or 1)
    end
    if differences == 1 and not self.tried[index] then
      self:follow(index)
    end
  end
end

---@param index integer
---@param time? number nil if it failed
function Guide:observe(index, time)
  local candidate = self:follow(index)
  self.followed[index], self.tried[index] = nil, true
  -- Speeds, not times: how slow the hopeless are must not shape the model.
  local speed = time and 1 / time or 0
  if #self.observed < MAX_OBSERVATIONS then
    self:catch_up(candidate)
    table.insert(self.observed, {
      place = candidate.place,
      weights = candidate.weights,
      pivot = math.sqrt(candidate.variance + NOISE),
      speed = speed,
    })
  end
  if speed > self.fastest then
    self.fastest = speed
    self:follow_neighbours(candidate.place)
  end
end

---The observed speeds, standardised, through the inverse factor.
---@return number[]
function Guide:residuals()
  local speeds, residuals = { 0, 0 }, {}
  for n, seen in ipairs(self.observed) do
    speeds[n] = seen.speed
  end
  local mean, variance = stats.mean_variance(speeds)
  for n, seen in ipairs(self.observed) do
    local standard = variance > 0 and (seen.speed - mean) / math.sqrt(variance) or 0
    residuals[n] = (standard - dot(residuals, seen.weights, n - 1)) / seen.pivot
  end
  return residuals
end

---@return integer? index nil once all are tried
function Guide:next()
  local residuals, best, best_score, untried = self:residuals(), nil, -math.huge, 0
  for _, index in ipairs(self.order) do
    untried = untried + (self.tried[index] and 0 or 1)
    local candidate = not self.tried[index]
      and (untried <= MAX_FOLLOWED and self:follow(index) or self.followed[index])
    if candidate then
      self:catch_up(candidate)
      local score = dot(candidate.weights, residuals, #residuals)
        + OPTIMISM * math.sqrt(candidate.variance)
      if score > best_score then
        best, best_score = index, score
      end
    end
  end
  return best
end

return Guide
