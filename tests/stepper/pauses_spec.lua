local hmem = require "hmem"
local steps = require "tests.support.steps"
local support = require "tests.support"

describe("a stepper's", function()
  local dev = support.device()
  -- Each step moves a cell by half of what is left of it: 2^20, 2^19 and so on.
  local halving = hmem.stepper { radius = 0, step = "return at(0,0) / 2;" }
  local function halves()
    return dev:array("int", 3):write { 4, -1 << 21, 0 }
  end

  describe("`stop`", function()
    it("ends every strategy at the first multiple whose last step moved little enough", function()
      local jacobi = hmem.stepper {
        radius = 1,
        boundary = "fixed",
        stages = {
          "return (x + y) % 2 ? at(0,0) : (at(-1,0) + at(1,0) + at(0,-1) + at(0,1)) / 4;",
          "return (x + y) % 2 ? (at(-1,0) + at(1,0) + at(0,-1) + at(0,1)) / 4 : at(0,0);",
        },
      }
      local grid, t = dev:array("int", { 9, 11 }):random(1, { min = 0, max = 1e8 }), 0
      local change
      local start = grid:tobytes()
      repeat
        jacobi:run(grid, 6)
        local before = grid:read()
        jacobi:run(grid, 1)
        t, change = t + 7, 0
        for i, value in ipairs(grid:read()) do
          change = math.max(change, math.abs(value - before[i]))
        end
      until change <= 50
      local settled = grid:tobytes()
      for _, strategy in ipairs(steps.strategies()) do
        local options = { strategy = strategy, stop = { change = 50, every = 7 } }
        local report = jacobi:run(grid:write(start), 1e9, options)
        assert.same({ t, change, true }, { report.steps, report.change, report.converged })
        assert.equal(settled, grid:tobytes())
      end
      assert.is_true(t > 14)
    end)

    it(
      "counts multiples from t = 0, and reports the last step of a run that does not settle",
      function()
        local report =
          halving:run(halves(), 99, { start = 3, stop = { change = 1 << 14, every = 5 } })
        assert.same({ 7, 1 << 14 }, { report.steps, report.change })
        report = halving:run(halves(), 3, { stop = { change = 1 } })
        assert.same({ 3, 1 << 18, false }, { report.steps, report.change, report.converged })
      end
    )

    it("sees every number of a struct, and no padding", function()
      local declarations = [[
        typedef struct __attribute__((packed)) { char flag; long count; } Tally;
        typedef struct { float3 speed; Tally tally; ushort marks[3]; } Cell;]]
      local stepper = hmem.stepper {
        radius = 0,
        declarations = declarations,
        parameters = { "int which" },
        step = [[
          Cell c = at(0,0);
          if (x == 4100 && which == 1) c.speed.z -= 0.25f;
          if (x == 4100 && which == 2) c.tally.count = LONG_MIN;
          if (x == 4100 && which == 3) c.marks[2] -= 1;
          return c;]],
      }
      local grid = dev:array(dev:program({ source = declarations }):type "Cell", 4101)
      for which, moved in pairs { [0] = 0, 0.25, 2 ^ 63, 65535 } do
        local options = { arguments = { which = which }, stop = { change = 0 } }
        assert.equal(moved, stepper:run(grid:fill(0), 1, options).change)
      end
    end)

    it("does not call a grid that has overflowed converged", function()
      local doubling = hmem.stepper { radius = 0, step = "return 2 * at(0,0);" }
      support.raises("diverged to infinity by step 200", function()
        doubling:run(dev:array("float", 300):fill(1), 1000, { stop = { change = 0 } })
      end)
      local walls = dev:array("float", 2):write(string.pack("ff", math.huge, 0))
      assert.is_true(doubling:run(walls, 1000, { stop = { change = 0 } }).converged)
    end)

    it("raises at a NaN, with the step, but lets an infinity stay", function()
      local stepper =
        hmem.stepper { radius = 0, step = "return t == 24 && x == 1 ? NAN : at(0,0) + 1;" }
      local grid = dev:array("float", 2):write(string.pack("ff", math.huge, 0))
      assert.equal(1, stepper:run(grid, 20, { stop = { change = 0, every = 10 } }).change)
      support.raises("NaN at step 30", function()
        stepper:run(grid, 1000, { start = 20, stop = { change = 0, every = 10 } })
      end)
    end)
  end)

  describe("`watch`", function()
    it("shows the grid at each multiple, by every strategy", function()
      local wishes =
        { axes = 3, radius = 1, stages = 3, boundary = { "periodic", "fixed", "zero" } }
      local model, shape = steps.seeded(4, wishes, steps.CPU), { 3, 4, 5 }
      local grid, arguments = dev:array(model.type, shape), steps.arguments(shape)
      for _, strategy in ipairs(steps.strategies()) do
        local start, seen = grid:random(1):read(), {}
        local function call(t)
          assert.same(steps.expected(model, start, shape, 2, t - 2), grid:read())
          table.insert(seen, t)
        end
        local watch = { every = 3, call = call }
        model.stepper:run(
          grid,
          8,
          { strategy = strategy, start = 2, arguments = arguments, watch = watch }
        )
        assert.same({ 3, 6, 9 }, seen)
        assert.same(steps.expected(model, start, shape, 2, 8), grid:read())
      end
    end)

    it("may change the grid, works beside `stop`, and passes on an error", function()
      local grid, seen = halves(), {}
      local function call(t)
        table.insert(seen, t)
        grid:write({ 0 }, 2)
      end
      local options = { watch = { every = 3, call = call }, stop = { change = 0, every = 2 } }
      assert.equal(4, halving:run(grid, 99, options).steps)
      assert.same({ 3 }, seen)
      support.raises("enough", function()
        halving:run(halves(), 9, {
          watch = {
            every = 1,
            call = function()
              error "enough"
            end,
          },
        })
      end)
    end)
  end)
end)
