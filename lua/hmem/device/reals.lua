-- The scalar types that are no integers.
---@type table<string, true>
return { half = true, float = true, double = true }
