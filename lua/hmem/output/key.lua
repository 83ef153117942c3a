-- What the tables' titles and verdicts mean, for a reader who did not run hmem.
---@type { term: string, meaning: string }[]
return {
  {
    term = "device, wall",
    meaning = "The median time of a run, by the device's clock and by the host's.",
  },
  { term = "±", meaning = "How much single runs scatter: half the range of their middle half." },
  { term = "ratio", meaning = "The row's time over its baseline's, so lower is faster." },
  { term = "99%", meaning = "The range that holds the true ratio 99 times in 100." },
  { term = "faster, slower", meaning = "All of that range lies on one side of 1." },
  {
    term = "same",
    meaning = "All of that range is too near 1 to matter: by default within 1% on a GPU, 3% on a CPU.",
  },
  {
    term = "unclear",
    meaning = "The range holds 1, but also differences that would matter. A longer --time narrows it.",
  },
}
