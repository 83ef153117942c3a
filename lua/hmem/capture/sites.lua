-- Gathers what all the processes recorded of each kernel. As in src/capture/sites.h, a site is a
-- kernel of one name in one program.
local paths = require "hmem.base.paths"

local sites = {}

---@class hmem.Site
---@field name string
---@field program string the hash of its code, headers and options
---@field totals hmem.Tally
---@field process hmem.ProcessRecord the one that `snapshot` is from
---@field snapshot? table as src/capture/snapshot.c describes it
---@field obstacle? { obstacle: string, needed: integer } the last one met

---@param process hmem.ProcessRecord
---@param snapshot table
---@param region integer
---@param moment "before"|"after"
---@return string
function sites.region_file(process, snapshot, region, moment)
  return ("%s/%d-%d.%s"):format(process.folder, snapshot.id, region, moment)
end

---@param records table[]
---@return table<integer, table>
local function last_by_tally(records)
  local last = {}
  for _, record in ipairs(records) do
    last[record.tally] = record
  end
  return last
end

---A snapshot's files are removed when a better launch comes, even if that one cannot be saved.
---@param process hmem.ProcessRecord
---@param snapshot? table
---@return boolean
local function is_whole(process, snapshot)
  return snapshot ~= nil
    and (
      not snapshot.regions[1] or paths.is_file(sites.region_file(process, snapshot, 1, "before"))
    )
end

---@param processes hmem.ProcessRecord[]
---@return hmem.Site[] # in the order of their first launches
function sites.gather(processes)
  local list, by_key, snapshot_weights = {}, {}, {}
  for _, process in ipairs(processes) do
    local snapshots, obstacles =
      last_by_tally(process.records.snapshot), last_by_tally(process.records.obstacle)
    for _, kernel in ipairs(process.records.kernel) do
      local key, tally = kernel.program .. kernel.name, process.tallies[kernel.tally]
      local site = by_key[key]
        or { name = kernel.name, program = kernel.program, totals = {}, process = process }
      if not by_key[key] and tally.count > 0 then
        by_key[key], list[#list + 1] = site, site
      end
      for field, value in pairs(tally) do
        site.totals[field] = (site.totals[field] or 0) + value
      end
      site.obstacle = obstacles[kernel.tally] or site.obstacle
      -- The process in which the kernel ran longest has the most representative launch.
      if
        is_whole(process, snapshots[kernel.tally]) and tally.time > (snapshot_weights[site] or -1)
      then
        site.process, site.snapshot, snapshot_weights[site] =
          process, snapshots[kernel.tally], tally.time
      end
    end
  end
  return list
end

return sites
