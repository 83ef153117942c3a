-- The whole of `hmem optimize`, on the example. .ci/checks/optimize runs this.
local dkjson = require "dkjson"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

describe("hmem optimize, on the example,", function()
  local directory, report, run
  local function ripple(arguments)
    return ("%s examples/optimize/ripple.cl %s"):format(quote(support.built "ripple"), arguments)
  end
  lazy_setup(function()
    directory = support.directory() .. "/capture"
    local hmem = support.command(
      "optimize",
      "-o",
      directory,
      "--time",
      8,
      "--rounds",
      7,
      "--html",
      directory .. ".html"
    )
    run = support.shell(hmem .. " -- " .. ripple "1024 10")
    assert.equal(0, run.status, run.stderr)
    report = dkjson.decode(support.read(directory .. "/optimize.json"))
  end)

  it("finds and confirms a gain, and shows the program's output once", function()
    assert.same(
      { "blur", "faster", "faster" },
      { report.kernels[1].name, report.kernels[1].verdict, report.kernel_time.verdict },
      run.stderr
    )
    assert.equal(support.shell(ripple "1024 10").stdout, run.stdout)
    assert.matches("hmem apply ", run.stderr)
    assert.matches("Kernel time: ", support.read(directory .. ".html"))
  end)

  it("exports changes that keep the results at any size", function()
    local export = directory .. "-export"
    assert.equal(0, support.hmem("apply", directory, "--export", export).status)
    for _, arguments in ipairs { "1024 3", "301 3", "1 2" } do
      local changed = support.shell(quote(export .. "/run") .. " " .. ripple(arguments))
      assert.equal(support.shell(ripple(arguments)).stdout, changed.stdout)
    end
  end)

  it("writes a patch that applies to the captured source", function()
    local patched = support.shell(("cd %s && patch -p1 <changes.diff"):format(quote(directory)))
    assert.equal(0, patched.status, patched.stdout)
  end)
end)
