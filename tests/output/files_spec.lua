local dkjson = require "dkjson"
local support = require "tests.support"
local text = require "hmem.base.text"

-- Says that it has started, and measures once the file "go" is there.
local WAITING = [[
io.open("started", "w"):close()
while not io.open "go" do os.execute "sleep 0.02" end
return require("hmem").scenario {
  name = arg[1], run = function(case) case:measure { launch = function() end } end,
}]]

describe("an output file that a live run has", function()
  local directory

  ---Starts a run on out.json, then runs `commands` beside it.
  local function beside_a_run(commands)
    directory = support.directory()
    support.write(directory .. "/waiting.lua", WAITING)
    local script = [[
      cd %s; hmem() { %s waiting.lua -q --samples 1 --timeout 60 "$@"; }
      %s waiting.lua -q --samples 1 --timeout 60 --json out.json -- first & first=$!
      until [ -e started ] || ! kill -0 $first; do sleep 0.02; done
      %s]]
    local command = support.command()
    return support.shell(script:format(text.shell_quote(directory), command, command, commands))
  end

  local function scenario_saved()
    return dkjson.decode(support.read(directory .. "/out.json")).benchmarks[1].scenario
  end

  it("is refused to a second run, under any name and in any format", function()
    local run = beside_a_run [[
      ln -s . link
      hmem --json out.json -- second; echo $?
      hmem --json out.json --resume -- second; echo $?
      hmem --csv link/out.json -- second; echo $?
      touch go; wait $first; echo $?; ls -A]]
    assert.equal("2 2 2 0 go link out.json started waiting.lua ", (run.stdout:gsub("\n", " ")))
    assert.matches("another hmem is still writing out.json", run.stderr, 1, true)
    assert.equal("first", scenario_saved())
  end)

  it("is free again once that run is killed", function()
    local run = beside_a_run [[
      kill -9 $first; wait $first; touch go
      hmem --json out.json -- second; echo $?; ls -A]]
    assert.equal("0 go out.json started waiting.lua ", (run.stdout:gsub("\n", " ")))
    assert.equal("second", scenario_saved())
  end)
end)
