-- The answers of `hmem advise` on a page: a card for each, and several devices' choices side by side.
local lists = require "hmem.base.lists"
local view = require "hmem.output.view"

local STYLES = { speed = "good", ease = "doubt", none = "doubt" }

---@param advice hmem.Advice
---@return string
local function choice_of(advice)
  if advice.choice and advice.basis == "ease" then
    return advice.choice .. ", for ease"
  end
  return advice.choice or "no advice"
end

---@param advice hmem.Advice
---@return hmem.Block[]
local function card_of(advice)
  return {
    view.heading(advice.question, true),
    view.paragraph(choice_of(advice), STYLES[advice.basis] or "good"),
    view.paragraph(advice.text),
    advice.command and view.command(advice.command),
  }
end

---@param answers hmem.Advice[]
---@param by_device { key: string, [integer]: hmem.Advice }[]
---@return hmem.Block
local function side_by_side(answers, by_device)
  local columns = { view.name("question", "key") }
  for _, device in ipairs(by_device) do
    local choices = {}
    for _, advice in ipairs(device) do
      choices[advice.question] = choice_of(advice)
    end
    table.insert(
      columns,
      view.words(device.key, function(question)
        return choices[question.key]
      end)
    )
  end
  return view.table(columns, lists.group(answers, "question"))
end

---@param answers hmem.Advice[]
---@return hmem.Block[]
return function(answers)
  local blocks =
    { view.paragraph("Ratios are of times, so lower is faster; intervals are 99%.", "quiet") }
  local by_device = lists.group(answers, "device")
  if by_device[2] then
    table.insert(blocks, side_by_side(answers, by_device))
  end
  for _, device in ipairs(by_device) do
    if by_device[2] then
      table.insert(blocks, view.heading("Advice for " .. device.key))
    end
    table.insert(blocks, view.cards(lists.map(device, card_of)))
  end
  return blocks
end
