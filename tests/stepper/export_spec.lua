local exported = require "tests.support.step_export"
local hmem = require "hmem"
local paths = require "hmem.base.paths"
local steps = require "tests.support.steps"
local support = require "tests.support"

describe("stepper:export", function()
  local dev = support.device()
  local SOLID = { axes = 3, radius = 1, stages = 3, boundary = { "periodic", "fixed", "zero" } }

  it("gives a host loop's bits from C and C++", function()
    for _, how in ipairs {
      { options = { fold = 2 } },
      { options = { strategy = "in_order" }, language = "c++", out_of_order = true },
    } do
      local model = steps.seeded(4, SOLID, steps.CPU)
      local run = exported.check(model, { 17, 11, 13 }, math.random(1000), 7, how)
      assert.equal(0, run.status, run.stderr)
    end
  end)

  it("takes single steps on a device that cannot hold the tiling", function()
    local too_much_memory = { "(my_model_source_1, [^\n]*, )%d+},", "%1999999999}," }
    local refused_at_launch = { "(my_model_source_1, [^\n]-}, ){1, 1, 1}", "%1{1, 1, 99999}" }
    for _, edit in ipairs { too_much_memory, refused_at_launch } do
      local run = exported.check(steps.seeded(4, SOLID, steps.CPU), { 17, 11, 13 }, 5, 3, {
        options = { fold = 2 },
        edit = function(header)
          return header:gsub(table.unpack(edit))
        end,
      })
      assert.equal(0, run.status, run.stderr)
      assert.matches("my_model: this device cannot hold the exported tiling", run.stderr)
    end
  end)

  it("keeps the step's text as text, and types each parameter", function()
    local stepper = hmem.stepper {
      radius = 0,
      declarations = 'typedef struct { int a; } Pair; typedef short Small; // "é" ??/ $name %d */ \\\n\n',
      parameters = { "float2 self", "Pair class", "Small steps", "constant int *grid" },
      step = "return at(0,0) + class.a; /*" .. ("x"):rep(5000) .. "*/",
    }
    local header = support.directory() .. "/heat.h"
    stepper:export(dev:array("int", 3), header)
    local text = support.read(header)
    assert.matches(
      "long steps, cl_float2 given_self, const void %*given_class.-, cl_short given_steps, cl_mem given_grid%)",
      text
    )
    assert.matches('\\"\\303\\251\\" \\?\\?/ $name %d */ \\\\\\n', text, 1, true)
    assert.is_nil(text:find(paths.kernels, 1, true))
    local main =
      support.file("main.c", '#include "heat.h"\nint main(void) { return HEAT_WIDTH; }\n')
    assert.equal(3, support.shell(("'%s'"):format(exported.compile(header, main, "c"))).status)
  end)

  it("names the cause of each misuse, and writes nothing", function()
    local stepper, directory = hmem.stepper { radius = 0, step = "return b;" }, support.directory()
    for cause, call in pairs {
      ['"3d" cannot name a type'] = { "3d.h" },
      ['"double" cannot name a type'] = { "double.h" },
      ["and not command_buffer"] = { "heat.h", { strategy = "command_buffer" } },
      ["step:1:"] = { "heat.h" },
    } do
      support.raises(cause, function()
        stepper:export(dev:array("int", 3), directory .. "/" .. call[1], call[2])
      end)
    end
    assert.same({}, paths.glob(directory, "*"))
  end)
end)
