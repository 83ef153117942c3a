-- `tuned` and `tensor` beside the libraries that are installed. Every row multiplies the same
-- matrices, already on the device, several times in a row and then waits; the wall clock times it.
local gemm = require "hmem.gemm"
local hmem = require "hmem"

local PEERS = {
  cublas = { module = "gemm_cublas" },
  cublas_graph = { module = "gemm_cublas", mode = "graph", up_to = 1024 },
  cublas_tf32 = { module = "gemm_cublas", mode = "tf32", up_to = 4096, tolerance = 2 ^ -9 },
  clblast = { module = "gemm_clblast", up_to = 4096 },
  openblas = { module = "gemm_openblas" },
}
local BATCH_SECONDS, MAX_BATCH = 0.01, 200
local THOROUGH_WORK = 1 << 28 -- multiplications that the reference may spend on a row's error

local device = hmem.device()
local contenders = device.type == "cpu" and { "openblas", "clblast", "tuned" }
  or device.compute_capability and {
    "cublas",
    "cublas_graph",
    "cublas_tf32",
    "clblast",
    "tuned",
    "tensor",
  }
  or { "clblast", "tuned" }

-- Every row of a size and input multiplies the same bytes, so they are drawn once.
local drawn = {}
local function draw(case, p)
  if drawn.n ~= p.n or drawn.input ~= p.input then
    local c, a, b = gemm.operands(case, { n = p.n, input = p.input, memory = "host" })
    drawn = { n = p.n, input = p.input, a = a:tobytes(), b = b:tobytes() }
    drawn.sides = { c.shape[1], c.shape[2], a.shape[2] }
  end
  return table.unpack(drawn.sides)
end

local function matrices(memory, m, n, k)
  return device:array("float", { m, n }, memory),
    device:array("float", { m, k }, memory):write(drawn.a),
    device:array("float", { k, n }, memory):write(drawn.b)
end

local function open_peer(case, peer, m, n, k)
  if not package.searchpath(peer.module, package.cpath) then
    case:skip "the library is not installed"
  end
  local library = require(peer.module)(m, n, k, drawn.a, drawn.b, device.name, peer.mode)
  library:multiply(1) -- its first call may compile
  return library
end

return hmem.scenario {
  name = "gemm_peers",
  summary = "hmem's GEMM beside cuBLAS, CLBlast and OpenBLAS",
  axes = {
    {
      n = {
        default = { 256, 512, 1024, 2048, 4095, 4096, 4097, 8192 },
        cpu = { 512, 1024, 2048 },
        accept = gemm.axes.n.accept,
      },
    },
    { input = gemm.axes.input },
    { by = { default = contenders, choices = true } },
  },
  options = { { thorough = "any value: take the error over more rows" } },
  -- The lesser peers sit out the odd and the largest sizes, to keep the run short.
  where = function(p)
    local limit = PEERS[p.by] and PEERS[p.by].up_to
    return not limit or type(p.n) == "string" or p.n <= limit and p.n % 2 == 0
  end,
  baseline = { by = contenders[1] },
  columns = { { error = "%.1e" } },
  clock = "wall",
  time = device.type == "cpu" and 2 or 0.15,
  run = function(case, p)
    local peer, m, n, k = PEERS[p.by], draw(case, p)
    local library <close> = peer and open_peer(case, peer, m, n, k)
    local c, a, b, plan
    if not peer then
      c, a, b = matrices("buffer", m, n, k)
      plan = gemm.plan(p.by, c, a, b, case)
    end
    local flops = 2.0 * m * n * k
    local expected_rate = device.type == "cpu" and 1e11 or 5e13
    local count = math.min(math.ceil(BATCH_SECONDS * expected_rate / flops), MAX_BATCH)
    local function multiply(times)
      if library then
        library:multiply(times)
      else
        plan:launch(times)
      end
    end
    case:measure {
      flops = count * flops,
      items = count,
      per = "product",
      outputs = plan and { c } or nil,
      -- So that no sample pays for waking threads or switching the GPU to another context.
      reset = function()
        multiply(1)
      end,
      launch = function()
        multiply(count)
      end,
      verify = function()
        if library then
          c, a, b = matrices("host", m, n, k)
          c:write(library:read())
        elseif plan:path() then
          case:note(plan:path())
        end
        local right, why, error = gemm.check(c, a, b, {
          rows = case.set.thorough and math.ceil(THOROUGH_WORK / #b),
          tolerance = peer and peer.tolerance,
        })
        if right then
          case:record("error", error)
        end
        return right, why
      end,
    }
  end,
}
