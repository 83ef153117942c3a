-- The fenced blocks of the manual's pages.
local core = require "hmem.core"
local support = require "tests.support"
local text = require "hmem.base.text"

local pages = {}

---Every page, or only those that $PAGES names.
function pages.list()
  local list = {}
  for pattern in (os.getenv "PAGES" or "README.md docs/*.md docs/guides/*.md"):gmatch "%S+" do
    local found = core.glob(pattern)
    assert(found[1] or not os.getenv "PAGES", "there is no page " .. pattern)
    table.move(found, 1, #found, #list + 1, list)
  end
  return list
end

---Each block's `language`, `text` and first `line`. A fence such as "```c file=a.cl" adds `file`.
function pages.blocks(page)
  local blocks, number, open, margin, closer = {}, 0, nil, nil, nil
  for line in io.lines(page) do
    number = number + 1
    local indent, fence, info = line:match "^( *)(```+)%s*(.*)$"
    if open and fence and #fence >= #closer and info == "" then
      open = nil
    elseif open then
      open.text = open.text .. line:gsub("^" .. margin, "") .. "\n"
    elseif fence then
      open =
        { language = info:match "^%S*", file = info:match "file=(%S+)", line = number, text = "" }
      blocks[#blocks + 1], margin, closer = open, indent, fence
    end
  end
  assert(not open, page .. " leaves a block open")
  return blocks
end

---A new directory that holds the named files among the first `count` blocks.
function pages.directory(blocks, count)
  local directory = support.directory()
  for i = 1, count do
    if blocks[i].file then
      support.write(directory .. "/" .. blocks[i].file, blocks[i].text)
    end
  end
  return directory
end

---Runs a command there, with `hmem` on the path. The user's tunings are left alone, but the
---driver's cache stays warm.
function pages.shell(directory, command)
  local setup = [[
    export POCL_CACHE_DIR="${POCL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/pocl/kcache}"
    cd %s && export XDG_CACHE_HOME="$PWD/cache" PATH=%s:"$PATH" && %s
  ]]
  local programs = core.real_path(support.executable):match "(.*)/"
  return support.shell(
    setup:format(text.shell_quote(directory), text.shell_quote(programs), command)
  )
end

return pages
