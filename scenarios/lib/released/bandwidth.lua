-- hmem.spaces.bandwidth, for copies of the released scenario.
local scenario = require("lib.bundled").scenario "bandwidth"

return {
  sizes = scenario.axes[2].default,
  walk = require "lib.bandwidth_walk",
  findings = scenario.findings,
}
