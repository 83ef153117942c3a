-- Chooses the next candidate to try: Bayesian optimisation with a Gaussian process.
--
-- Candidates that share most of their values tend to take similar times. From those tried, the
-- process predicts every other one's speed and how unsure that is, and the next is the one whose
-- optimistic prediction is best. The Cholesky factor grows by a row with each observation, so a step
-- costs (candidates x observations) and never a factorisation.
local lists = require "hmem.base.lists"
local stats = require "hmem.stats"

-- Changing one tunable from its first value to its last leaves a correlation of exp(-DECAY).
local DECAY, NOISE, OPTIMISM = 0.6, 0.02, 1.0
-- Observations beyond this many are left out of the model, as each makes every step slower.
local MAX_OBSERVATIONS = 400
-- In a larger space, only this many random candidates and the neighbours of each new best are considered.
local MAX_CONSIDERED = 3000

---The model's state for one candidate.
---@class hmem.Prediction
---@field candidate hmem.Candidate
---@field weights number[] its covariances with the observations, through the inverse factor. For an observation, that is its row of the Cholesky factor.
---@field variance number
---@field pivot? number the last entry of an observation's row
---@field speed? number nil until the candidate has been measured

---@class hmem.Predictor
---@field candidates hmem.Candidates
---@field predictions table<hmem.Candidate, hmem.Prediction>
---@field considered hmem.Prediction[] those from which the next candidate is chosen
---@field observed hmem.Prediction[] those from which the model predicts
---@field fastest number a speed
local Predictor = {}
Predictor.__index = Predictor

---@param a number[]
---@param b number[]
---@return number
local function correlation(a, b)
  local distance = 0
  for i, position in ipairs(a) do
    if position ~= b[i] then -- any change counts for something, as some tunables have no order
      distance = distance + 0.4 + 0.6 * math.abs(position - b[i])
    end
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

---Takes in the observations that were made since this prediction was last updated.
---@param prediction hmem.Prediction
function Predictor:update(prediction)
  local weights, place = prediction.weights, prediction.candidate.place
  for n = #weights + 1, #self.observed do
    local seen = self.observed[n]
    weights[n] = (correlation(place, seen.candidate.place) - dot(weights, seen.weights, n - 1))
      / seen.pivot
    prediction.variance = math.max(prediction.variance - weights[n] ^ 2, 0)
  end
end

---@param candidate hmem.Candidate
---@return hmem.Prediction
function Predictor:consider(candidate)
  if not self.predictions[candidate] then
    self.predictions[candidate] = { candidate = candidate, weights = {}, variance = 1 }
    table.insert(self.considered, self.predictions[candidate])
  end
  return self.predictions[candidate]
end

---@param candidates hmem.Candidates
---@return hmem.Predictor
function Predictor.new(candidates)
  return setmetatable(
    { candidates = candidates, predictions = {}, considered = {}, observed = {}, fastest = 0 },
    Predictor
  )
end

---Makes a candidate an observation. Until it is measured, the model assumes that its own prediction
---was right. That makes it surer of the neighbours, so the next choice lies elsewhere.
---@param candidate hmem.Candidate
---@return hmem.Prediction
function Predictor:take(candidate)
  local prediction = self:consider(candidate)
  if not prediction.pivot then
    self:update(prediction)
    prediction.pivot = math.sqrt(prediction.variance + NOISE)
    table.remove(self.considered, lists.find(self.considered, prediction))
    if #self.observed < MAX_OBSERVATIONS then
      table.insert(self.observed, prediction)
    end
  end
  return prediction
end

---@param candidate hmem.Candidate
---@param time? number nil if it failed
function Predictor:observe(candidate, time)
  local observation = self:take(candidate)
  -- The model is of speeds. In a model of times, the very slow candidates would outweigh the rest.
  observation.speed = 1 / (time or math.huge)
  if observation.speed > self.fastest then
    self.fastest = observation.speed
    for _, neighbour in ipairs(self.candidates:neighbours(candidate)) do
      self:consider(neighbour)
    end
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
    residuals[n] = 0
    if seen.speed and variance > 0 then
      local standard = (seen.speed - mean) / math.sqrt(variance)
      residuals[n] = (standard - dot(residuals, seen.weights, n - 1)) / seen.pivot
    end
  end
  return residuals
end

---Takes the most promising candidate.
---@return hmem.Candidate? # nil once all are taken
function Predictor:next()
  while #self.considered < MAX_CONSIDERED do
    local candidate = self.candidates:next_random()
    if not candidate then
      break
    end
    self:consider(candidate)
  end
  local residuals, best, best_score = self:residuals(), nil, -math.huge
  for _, prediction in ipairs(self.considered) do
    self:update(prediction)
    local score = dot(prediction.weights, residuals, #residuals)
      + OPTIMISM * math.sqrt(prediction.variance)
    if score > best_score then
      best, best_score = prediction.candidate, score
    end
  end
  if best then
    self:take(best)
  end
  return best
end

return Predictor
