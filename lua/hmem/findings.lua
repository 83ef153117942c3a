-- The public name of the functions that close a scenario's table.
return require "hmem.results.findings"
