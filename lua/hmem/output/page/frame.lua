-- What every page has around its sections: the styles, the heading, the links and the sorting.
local escape = require("hmem.base.escape").html
local files = require "hmem.base.files"
local paths = require "hmem.base.paths"

local frame = {}

---@param title string
---@param summary string
---@param sections { name: string, markup: string }[]
---@return string
function frame.render(title, summary, sections)
  local links, parts = {}, {}
  for i, section in ipairs(sections) do
    local id = section.name:lower()
    links[i] = ('<a href="#%s">%s</a>'):format(id, section.name)
    parts[i] = ('<section id="%s"><h2>%s</h2>\n%s\n</section>'):format(
      id,
      section.name,
      section.markup
    )
  end
  local template = files.read_text(paths.library .. "/output/page.html", 1 << 20)
  local fields = {
    title = escape(title),
    summary = escape(summary),
    links = table.concat(links),
    body = table.concat(parts, "\n"),
  }
  return (template:gsub("{{(%a+)}}", fields))
end

return frame
