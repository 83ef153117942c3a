-- Walks through a list or a tree that the host has linked with pointers. Shared memory takes the
-- pointers as they are; a buffer needs the structure flattened to indices.
local core = require "hmem.core"
local hmem = require "hmem"
local stats = require "hmem.results.stats"

local linked = {}

-- A list walk's length, and more than the depth of any tree.
local STEPS = 32
local POINTER_NODE_BYTES = 24
local GROUP = 64

---@class hmem.LinkedParams
---@field n integer nodes
---@field walks integer
---@field structure "list"|"tree"
---@field span "walk"|"handover"
---@field memory string

---@param nodes hmem.Array
---@param structure string
---@return hmem.Array nodes
local function link(nodes, structure)
  local view <close> = nodes:map "discard"
  core.link_nodes(view, structure)
  return nodes
end

---@alias hmem.LinkedSteps { edit?: fun(), publish: fun() }

---The host works on the nodes in place, and has only to let go of them.
---@param nodes hmem.Array
---@param structure string
---@return hmem.LinkedSteps
local function share(nodes, structure)
  local image = nodes.device:array(nodes.element, #nodes, "host"):copy(link(nodes, structure))
  local view
  return {
    edit = function()
      view = nodes:map "discard"
      view:copy(image)
    end,
    publish = function()
      view:close()
    end,
  }
end

---The host has its own nodes, and rewrites them with indices for the device.
---@param nodes hmem.Array
---@param pool hmem.View
---@param times number[] receives the time of each flattening, in nanoseconds
---@return hmem.LinkedSteps
local function flatten(nodes, pool, times)
  local function publish()
    local view <close> = nodes:map "discard"
    local started = hmem.now()
    core.flatten_nodes(pool, view)
    times[#times + 1] = (hmem.now() - started) * 1e9
  end
  publish()
  return { publish = publish }
end

---@class hmem.Linked
---@field measurement hmem.Measurement
---@field by_pointers boolean
---@field flatten_time fun(): number? the median so far in nanoseconds, if it flattens

---@param case hmem.Case
---@param p hmem.LinkedParams
---@return hmem.Linked
function linked.new(case, p)
  local dev, by_pointers = case.device, (p.memory:match "^svm" or p.memory:match "^usm") ~= nil
  dev:require(p.memory)
  local program = dev:program {
    file = "pointers/walk.cl",
    defines = { POINTERS = by_pointers and 1 or 0 },
  }
  local node = program:type "Node"
  if by_pointers and node.size ~= POINTER_NODE_BYTES then
    case:skip "the device's pointers are not 64 bits wide"
  end
  local nodes = dev:array(node, p.n, p.memory)
  local own = dev:array("uchar", { p.n, POINTER_NODE_BYTES }, "host")
  local pool, times = link(own, p.structure):map "r", {}
  local steps = by_pointers and share(nodes, p.structure) or flatten(nodes, pool, times)

  local group = math.min(GROUP, dev.max_group)
  local range = { global = hmem.round_up(p.walks, group), group = group }
  local queries = dev:array("uint", p.walks):random(1, { min = 0, max = p.n - 1 })
  local sums = dev:array("uint", p.walks)
  local walk = program:kernel("walk_" .. p.structure):bind(sums, nodes, queries, p.walks, STEPS)
  return {
    by_pointers = by_pointers,
    flatten_time = function()
      return times[1] and stats.median(times)
    end,
    measurement = {
      items = p.walks,
      outputs = { sums },
      reset = p.span == "handover" and steps.edit or nil,
      launch = function()
        if p.span == "handover" then
          steps.publish()
        end
        walk:launch(range)
      end,
      verify = function()
        local expected <close> = dev:array("uint", p.walks, "host"):copy(queries)
        local view = expected:map "rw"
        core.walk_nodes(pool, p.structure, view, STEPS)
        view:close()
        return sums:matches(expected)
      end,
    },
  }
end

return linked
