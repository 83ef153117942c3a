-- Chooses the next candidate to try: Bayesian optimisation with a Gaussian process.
--
-- Candidates that share most of their values tend to take similar times. From those tried, the
-- process predicts every other one's speed and how unsure that is, and the next is the one whose
-- optimistic prediction is best. The Cholesky factor grows by a row with each observation, so a step
-- costs (candidates x observations) and never a factorisation.
local stats = require "hmem.stats"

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

---@class hmem.Observation
---@field place number[]
---@field weights number[] its row of the Cholesky factor
---@field pivot number that row's last entry
---@field speed? number nil until the candidate has been measured

---@class hmem.Predictor
---@field places number[][] of every candidate
---@field followed table<integer, hmem.Followed> by candidate, while untried
---@field taken table<integer, hmem.Observation> by candidate
---@field observed hmem.Observation[] those that the model has
---@field order integer[] the candidates, shuffled
---@field fastest number
local Predictor = {}
Predictor.__index = Predictor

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
function Predictor:catch_up(candidate)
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
function Predictor:follow(index)
  self.followed[index] = self.followed[index]
    or { place = self.places[index], weights = {}, variance = 1 }
  return self.followed[index]
end

---@param places number[][]
---@param draw fun(n: integer): integer
---@return hmem.Predictor
function Predictor.new(places, draw)
  local indices = {}
  for index in ipairs(places) do
    indices[index] = index
  end
  local order = stats.shuffled(indices, draw)
  return setmetatable(
    { places = places, followed = {}, taken = {}, observed = {}, order = order, fastest = 0 },
    Predictor
  )
end

---@param centre number[]
function Predictor:follow_neighbours(centre)
  for index, place in ipairs(self.places) do
    local differences = 0
    for i, position in ipairs(place) do
      differences = differences + (position == centre[i] and 0 or 1)
    end
    if differences == 1 and not self.taken[index] then
      self:follow(index)
    end
  end
end

---Marks a candidate as chosen. While it waits for its build, the model takes its own prediction of it
---for the truth. That makes the model surer of its neighbours, so the next choice lies elsewhere.
---@param index integer
---@return hmem.Observation
function Predictor:take(index)
  if not self.taken[index] then
    local candidate = self:follow(index)
    self:catch_up(candidate)
    local pivot = math.sqrt(candidate.variance + NOISE)
    self.taken[index] = { place = candidate.place, weights = candidate.weights, pivot = pivot }
    self.followed[index] = nil
    if #self.observed < MAX_OBSERVATIONS then
      table.insert(self.observed, self.taken[index])
    end
  end
  return self.taken[index]
end

---@param index integer
---@param time? number nil if it failed
function Predictor:observe(index, time)
  local observation = self:take(index)
  -- Speeds, not times: how slow the hopeless are must not shape the model.
  observation.speed = time and 1 / time or 0
  if observation.speed > self.fastest then
    self.fastest = observation.speed
    self:follow_neighbours(observation.place)
  end
end

---The observed speeds, standardised, through the inverse factor.
---@return number[]
function Predictor:residuals()
  local speeds, residuals = {}, {}
  for _, seen in ipairs(self.observed) do
    speeds[#speeds + 1] = seen.speed
  end
  speeds[1], speeds[2] = speeds[1] or 0, speeds[2] or 0 -- a variance needs two
  local mean, variance = stats.mean_variance(speeds)
  for n, seen in ipairs(self.observed) do
    local standard = seen.speed
      and (variance > 0 and (seen.speed - mean) / math.sqrt(variance) or 0)
    residuals[n] = standard and (standard - dot(residuals, seen.weights, n - 1)) / seen.pivot or 0
  end
  return residuals
end

---Takes the most promising candidate.
---@return integer? index nil once all are taken
function Predictor:next()
  local residuals, best, best_score, untried = self:residuals(), nil, -math.huge, 0
  for _, index in ipairs(self.order) do
    untried = untried + (self.taken[index] and 0 or 1)
    local candidate = not self.taken[index]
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
  if best then
    self:take(best)
  end
  return best
end

return Predictor
