-- Exports a model of steps.lua, and runs it in tests/stepper/application.c.in.
local hmem = require "hmem"
local quote = require("hmem.base.text").shell_quote
local steps = require "tests.support.steps"
local support = require "tests.support"

local exported = {}

local COMPILERS = { c = "cc -std=c99", ["c++"] = "c++ -std=c++11" }

---Compiles a source file beside a header, as strictly as a user might.
function exported.compile(header, source, language)
  local directory = header:match "(.*)/"
  local command =
    "%s -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -I%s -x %s %s -lOpenCL -o %s"
  local program = directory .. "/application"
  local run = support.shell(
    command:format(COMPILERS[language], quote(directory), language, quote(source), quote(program))
  )
  assert(run.status == 0, run.stderr)
  return program
end

---Gives the application's `status` and `stderr`, and if it succeeds checks its grid against the
---host loop's. `how` has export's `options`, a `language`, `out_of_order`, and `edit` for the text.
function exported.check(model, shape, start, count, how)
  local dev, header = hmem.device(), support.directory() .. "/my model.h"
  local grid <close> = dev:array(model.type, shape):random(count)
  local bias <close> = steps.arguments(shape).bias
  local report = model.stepper:export(grid, header, how.options)
  if how.edit then
    support.write(header, (how.edit(support.read(header))))
  end
  local program = exported.compile(header, "tests/stepper/application.c.in", how.language or "c")
  local input = support.file("input", grid:tobytes() .. bias:tobytes())
  local out_of_order = how.out_of_order and dev:supports "out_of_order" and 1 or 0
  local command = "%s %s %d %d %d < %s"
  local run = support.shell(
    command:format(quote(program), quote(dev.name), start, count, out_of_order, quote(input))
  )
  if run.status == 0 then
    local wanted = steps.expected(model, grid:read(), shape, start, count)
    steps.compare(model, grid:write(run.stdout), wanted, report)
  end
  return run
end

return exported
